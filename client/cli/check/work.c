/* Sums over a network's weights. */
#include <math.h>

#include "client/cli/check/check.h"

double check_sparsity(const struct check_report *report, struct layer_work work)
{
    if (!report->has_weights || work.weights == 0)
        return NAN;
    return (double)(work.weights - work.nonzero_weights) / (double)work.weights;
}

struct layer_work check_total_work(const struct net *net)
{
    struct layer_work total = {0};
    for (int layer = 0; layer < net->layer_count; layer++) {
        struct layer_work work = layer_work(net, &net->layers[layer]);
        total.macs += work.macs;
        total.nonzero_macs += work.nonzero_macs;
        total.weights += work.weights;
        total.nonzero_weights += work.nonzero_weights;
    }
    return total;
}
