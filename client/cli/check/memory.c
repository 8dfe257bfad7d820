/* Whether a network fits the memory that a board's cores have. */
#include "base/text.h"
#include "client/cli/check/check.h"

enum { TI_BORDER = 4 };

static uint64_t weight_bytes(const struct layer *layer)
{
    const struct params *all[] = {&layer->weights, &layer->biases, &layer->slopes,
                                  &layer->factors, &layer->knots,  &layer->detection.priors};
    uint64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        bytes += (uint64_t)all[i]->count * (uint64_t)all[i]->width;
    return bytes;
}

/* TI's library puts a border around every plane. */
static uint64_t held_bytes(const struct tensor *tensor, bool has_borders)
{
    struct shape shape = tensor->shape;
    if (!has_borders || shape.h == 1)
        return tensor_bytes(tensor);
    return (uint64_t)shape.c * (uint64_t)(shape.h + 2 * TI_BORDER) *
           (uint64_t)(shape.w + 2 * TI_BORDER);
}

/* The most that a group's tensors take at once, if memory is used again as soon as it can be. */
static uint64_t peak_bytes(const struct check_report *report, int group, bool has_borders)
{
    const struct net *net = report->net;
    const int *group_of = report->placement->group_of;
    int until[NET_MAX_TENSORS] = {0};
    for (int i = 0; i < net->layer_count; i++)
        for (int j = 0; j < net->layers[i].input_count; j++) {
            int tensor = net->layers[i].inputs[j];
            if (group_of[i] == group)
                until[tensor] = MAX(until[tensor], i);
            else if (group_of[net->tensors[tensor].producer] == group)
                until[tensor] = net->layer_count;
        }
    uint64_t most = 0;
    for (int i = 0; i < net->layer_count; i++) {
        uint64_t alive = 0;
        for (int t = 0; group_of[i] == group && t < net->tensor_count; t++)
            if (net->tensors[t].producer <= i && i <= until[t])
                alive += held_bytes(&net->tensors[t], has_borders);
        most = MAX(most, alive);
    }
    return most;
}

static bool require(struct pool *pool, struct check_report *report, const char *what,
                    uint64_t bytes, const char *where, uint64_t room, const char *way_out,
                    struct error *err)
{
    if (bytes <= room)
        return true;
    const char *reason = pool_printf(pool, err, "%s take at least %s, and %s has %s", what,
                                     text_of_size(bytes).text, where, text_of_size(room).text);
    return reason &&
           findings_add(pool, &report->placement->findings,
                        (struct finding){WHOLE_NETWORK, SEVERITY_ERROR, "memory", reason, way_out},
                        err);
}

bool check_memory(struct pool *pool, struct check_report *report, struct error *err)
{
    const struct placement *placement = report->placement;
    bool by_ti = report->target.classes[CORE_DSP].ti_library;
    struct check_memory *memory = &report->memory;
    uint64_t shared_tensors = 0; /* every core holds those of each of its groups */
    for (int i = 0; i < report->net->layer_count; i++) {
        memory->weights += weight_bytes(&report->net->layers[i]);
        memory->wide_weights |= report->net->layers[i].weights.width > 1;
    }
    for (int group = 0; group < placement->group_count; group++) {
        enum core_kind kind = placement->groups[group].kind;
        if (kind == CORE_CPU)
            continue;
        uint64_t weights = 0, tensors = peak_bytes(report, group, by_ti);
        FOR_EACH_LAYER (layer, &placement->groups[group].layers)
            weights += weight_bytes(&report->net->layers[layer]);
        memory->core_weights = MAX(memory->core_weights, weights);
        memory->core_tensors = MAX(memory->core_tensors, tensors);
        shared_tensors += tensors * (uint64_t)report->target.classes[kind].count;
    }
    if (!by_ti)
        return require(pool, report, "the weights and the DSPs' tensors",
                       shared_tensors ? memory->weights + shared_tensors : 0, "the shared region",
                       report->heaps.shared,
                       "use a smaller input or 8-bit weights, or give the firmware a larger region "
                       "and say so with --shared-region",
                       err);
    return require(pool, report, "one core's weights", memory->core_weights, "its parameter heap",
                   report->heaps.param,
                   "raise --ti-param-heap here and in the daemon, or split the layers over more "
                   "groups with --groups",
                   err) &&
           require(pool, report, "one core's tensors", memory->core_tensors, "its network heap",
                   report->heaps.network,
                   "use a smaller input, or raise --ti-network-heap here and in the daemon", err);
}
