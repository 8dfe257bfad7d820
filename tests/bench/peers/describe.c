/* bench-describe NET PARAM: the network as the engine loads it, in JSON, for float_export.py. */
#include <stdio.h>

#include "base/file.h"
#include "engine/model/net_file.h"

static void print_indexes(const char *name, const int *indexes, int count)
{
    printf("\"%s\": [", name);
    for (int i = 0; i < count; i++)
        printf("%s%d", i ? ", " : "", indexes[i]);
    printf("], ");
}

static void print_params(const char *name, const struct params *params, const uint8_t *file)
{
    printf("\"%s\": {\"offset\": %td, \"count\": %zu, \"width\": %d, \"q\": %d, \"zero\": %d}, ",
           name, params->count ? params->data - file : 0, params->count, params->width, params->q,
           params->zero);
}

static void print_layer(const struct layer *layer, const uint8_t *param_file)
{
    const struct window *w = &layer->window;
    printf("{");
    print_indexes("inputs", layer->inputs, layer->input_count);
    print_indexes("outputs", layer->outputs, layer->output_count);
    print_params("weights", &layer->weights, param_file);
    print_params("biases", &layer->biases, param_file);
    printf(
        "\"kernel\": [%d, %d], \"stride\": [%d, %d], \"dilation\": [%d, %d], \"pad\": [%d, %d], ",
        w->kh, w->kw, w->sh, w->sw, w->dh, w->dw, w->ph, w->pw);
    printf("\"type\": \"%s\", \"activation\": %d, \"groups\": %d, \"pooling\": %d, \"op\": %d}",
           layer_type_name(layer->type), layer->activation, layer->channel_groups, layer->pooling,
           layer->op);
}

static void print_net(const struct net *net, const uint8_t *param_file)
{
    printf("{\"tensors\": [");
    for (int i = 0; i < net->tensor_count; i++) {
        const struct tensor *tensor = &net->tensors[i];
        printf("%s{\"shape\": [%d, %d, %d], \"dtype\": \"%s\", \"q\": %d}", i ? ",\n" : "",
               SHAPE_ARGS(tensor->shape), dtype_name(tensor->dtype), tensor->q);
    }
    printf("],\n\"layers\": [");
    for (int i = 0; i < net->layer_count; i++) {
        printf("%s", i ? ",\n" : "");
        print_layer(&net->layers[i], param_file);
    }
    printf("]}\n");
}

int main(int argc, char **argv)
{
    struct pool pool = {0};
    struct error err = {.message = "usage: bench-describe NET PARAM"};
    struct net_files files;
    const struct net *net = NULL;
    if (argc == 3 && file_read(&pool, argv[1], &files.net, &err) &&
        file_read(&pool, argv[2], &files.param, &err))
        net = net_read(&pool, files, &err);
    if (net)
        print_net(net, files.param.data);
    else
        fprintf(stderr, "%s\n", err.message);
    pool_free(&pool);
    return net ? 0 : 1;
}
