/* Caffe's weights, for a network that has every kind of layer that learns. */
#include <string.h>

#include "tests/fuzz/rigs/mutate.h"
#include "tests/fuzz/rigs/protobuf.h"
#include "tests/fuzz/rigs/sources.h"

static const char network[] =
    "input: 'x' input_shape { dim: [1, 2, 2, 2] }"
    "layer { name: 'c' type: 'Convolution' bottom: 'x' top: 'x' convolution_param {"
    "  num_output: 2 kernel_size: 2 } }"
    "layer { name: 'n' type: 'BatchNorm' bottom: 'x' top: 'x' }"
    "layer { name: 's' type: 'Scale' bottom: 'x' top: 'x' scale_param { bias_term: true } }"
    "layer { name: 'p' type: 'PReLU' bottom: 'x' top: 'x' }"
    "layer { name: 'd' type: 'Deconvolution' bottom: 'x' top: 'x' convolution_param {"
    "  num_output: 2 kernel_size: 2 stride: 2 } }"
    "layer { name: 'b' type: 'Bias' bottom: 'x' top: 'x' }"
    "layer { name: 'i' type: 'InnerProduct' bottom: 'x' top: 'x' inner_product_param {"
    "  num_output: 2 } }";

/* The dimensions of each layer's blobs, as digits. */
static const struct {
    const char *name, *blobs[4];
} layers[] = {
    {"c", {"2222", "2"}}, {"n", {"2", "2", "1"}}, {"s", {"2", "2"}},  {"p", {"2"}},
    {"d", {"2222", "2"}}, {"b", {"2"}},           {"i", {"28", "2"}},
};

enum dialect { PRESENT, OLD, OLDEST, DOUBLES, RAW_FLOATS, RAW_HALVES, DIALECT_COUNT };

static void put_blob(struct buffer *layer, int field, const char *dims, enum dialect dialect)
{
    static const uint8_t zeros[16 * sizeof(double)];
    struct buffer blob = {0}, shape = {0};
    size_t count = 1, rank = strlen(dims);
    for (size_t i = 0; i < rank; i++) {
        count *= (size_t)(dims[i] - '0');
        put_int(&shape, 1, dims[i] - '0');
    }
    if (dialect == OLD || dialect == OLDEST)
        for (size_t i = 0; i < 4; i++)
            put_int(&blob, (int)i + 1, i + rank < 4 ? 1 : dims[i + rank - 4] - '0');
    else
        put_bytes(&blob, 7, buffer_bytes(&shape));
    if (dialect == DOUBLES) {
        put_bytes(&blob, 8, (struct bytes){zeros, count * sizeof(double)});
    } else if (dialect == RAW_HALVES) {
        put_int(&blob, 10, 2);
        put_bytes(&blob, 12, (struct bytes){zeros, count * 2});
    } else {
        put_int(&blob, 10, 1);
        put_weights(&blob, dialect == RAW_FLOATS ? 12 : 5, count);
    }
    buffer_free(&shape);
    put_message(layer, field, &blob);
}

static void put_layer(struct buffer *net, size_t index, enum dialect dialect)
{
    struct buffer layer = {0}, outer = {0};
    put_text(&layer, dialect == OLD ? 4 : 1, layers[index].name);
    for (const char *const *dims = layers[index].blobs; *dims; dims++)
        put_blob(&layer, dialect == OLD ? 6 : dialect == OLDEST ? 50 : 7, *dims, dialect);
    if (dialect == OLDEST) {
        put_message(&outer, 1, &layer);
        layer = outer;
    }
    put_message(net, dialect == OLD || dialect == OLDEST ? 2 : 100, &layer);
}

static void run(struct pool *pool, struct bytes input)
{
    (void)pool;
    source_use("net.prototxt", bytes_of_text(network), input);
}

static void make_seeds(struct seeds *seeds)
{
    for (enum dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        struct buffer net = {0};
        for (size_t i = 0; i < COUNT_OF(layers); i++)
            put_layer(&net, i, dialect);
        REQUIRE(source_use("net.prototxt", bytes_of_text(network), buffer_bytes(&net)));
        seeds->add(seeds, buffer_bytes(&net));
        buffer_free(&net);
    }
}

const struct fuzz_target caffemodel_target = {"caffemodel", 2048, run, make_seeds, mutate_protobuf};
