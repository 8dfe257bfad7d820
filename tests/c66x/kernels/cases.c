#include "tests/c66x/kernels/cases.h"

#include "engine/dsp/layers.h"
#include "engine/sample/builder.h"
#include "tests/support/kernel_runs.h"
#include "tests/support/random_net.h"
#include "tests/support/test.h"

#define SQUARE(kernel, stride, dilation)                                                   \
    {                                                                                      \
        kernel, kernel, stride, stride, dilation, dilation, ((kernel)-1) * (dilation) / 2, \
            ((kernel)-1) * (dilation) / 2                                                  \
    }
#define DENSE      \
    {              \
        1, 48, 128 \
    }
#define SPARSE         \
    {                  \
        1, 30, 100, 88 \
    }
#define WIDE             \
    {                    \
        2, 900, 2000, 10 \
    }
#define EQUAL     \
    {             \
        1, 1, -50 \
    } /* on a bright frame, sums in the padding would be the least */

/* Random networks are small. These need several bands, slabs and batches, or have awkward edges. */
static const struct conv_case {
    struct shape in;
    struct conv_spec spec;
    struct weight_style style;
    struct shape out; /* if not the builder's; validation allows more than one */
} convolutions[] = {
    {{3, 75, 301}, {9, 1, SQUARE(5, 2, 1), ACT_RELU, POOLING_MAX}, DENSE},
    {{2, 37, 333}, {3, 1, SQUARE(3, 1, 1), ACT_NONE, POOLING_AVERAGE}, DENSE},
    {{4, 35, 131}, {4, 2, SQUARE(3, 1, 1), ACT_NONE, POOLING_MAX}, SPARSE, {4, 18, 66}},
    {{2, 41, 257}, {2, 2, SQUARE(4, 2, 1), .transposed = true}, DENSE},
    {{20, 11, 37}, {3, 1, SQUARE(3, 2, 1), .transposed = true}, DENSE},
    {{40, 9, 30}, {5, 1, SQUARE(4, 2, 1), ACT_RELU, .transposed = true}, SPARSE},
    {{301, 5, 6}, {7, 1, SQUARE(3, 2, 1)}, DENSE},
    {{150, 9, 23}, {6, 1, SQUARE(3, 1, 1)}, WIDE},
    {{8, 7, 7}, {262, 2, SQUARE(3, 1, 1), ACT_RELU6}, DENSE},
    {{170, 8, 9}, {610, 1, SQUARE(1, 1, 1), ACT_RELU}, DENSE},
    {{200, 12, 64}, {37, 1, SQUARE(3, 1, 2), ACT_RELU}, {1, 30, 100, 95}},
    {{300, 7, 7}, {70, 1, SQUARE(3, 1, 1)}, {1, 30, 100, 85, 1}},
    {{400, 3, 9}, {20, 1, SQUARE(3, 1, 1)}, {1, 20, 128, 93}},
    {{64, 30, 50}, {24, 2, SQUARE(3, 2, 1), ACT_RELU}, SPARSE},
    {{24, 9, 700}, {1, 1, SQUARE(3, 1, 4)}, {2, 900, 2000, 90}},
    {{5, 150, 150}, {5, 5, SQUARE(3, 1, 1), ACT_RELU6}, WIDE},
    {{6, 31, 45}, {6, 6, SQUARE(5, 2, 1)}, DENSE},
    {{2, 3, 40000}, {1, 1, SQUARE(3, 1, 1)}, DENSE},
    {{8, 41, 103}, {1, 1, SQUARE(5, 2, 1), .transposed = true}, EQUAL},
    {{8, 5, 7}, {1, 1, SQUARE(7, 3, 1), .transposed = true}, EQUAL, {1, 14, 20}},
    {{8, 41, 103}, {1, 1, SQUARE(3, 1, 1)}, EQUAL},
    {{14, 2, 3}, {10, 1, {3, 2, 1, 1, 1, 1}, .without_bias = true}, WIDE},
    {{100, 10, 10}, {3, 1, {10, 10, 1, 1, 1, 1}, ACT_RELU}, WIDE},
    /* Split by phase, its weights would not fit the firmware's heap. */
    {{421, 1, 2}, {201, 1, SQUARE(4, 2, 1), .transposed = true}, DENSE},
};

static void add_poolings(struct net_builder *b, enum dtype dtype)
{
    const struct window windows[] = {
        {0}, SQUARE(3, 2, 1), SQUARE(13, 1, 1), {4, 4, 4, 4, 1, 1}, {5, 2, 16, 1, 1, 1, 2, 1}};
    int input = build_input(b, (struct shape){2, 61, 301}, dtype);
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        build_pooling(b, input, POOLING_MAX, windows[i]);
        build_pooling(b, input, POOLING_AVERAGE, windows[i]);
    }
}

static void add_long_runs(struct net_builder *b, enum dtype dtype)
{
    int input = build_input(b, (struct shape){3, 37, 281}, dtype);
    const int terms[] = {input, build_batch_norm(b, input, ACT_PRELU),
                         build_batch_norm(b, input, ACT_RELU6), build_bias(b, input)};
    build_eltwise(b, terms, 4, ELTWISE_SUM, ACT_NONE);
    build_eltwise(b, terms, 2, ELTWISE_PRODUCT, ACT_RELU);
    build_concat(b, terms, 3, false);
    build_relu(b, input, ACT_RELU6);
    build_plain(b, input, LAYER_ARGMAX);
    build_table(b, input, true, dtype == DTYPE_U8, dtype);
    build_normalize(b, input, true, dtype == DTYPE_U8);
    build_resize(b, input, 11, 1100, true, RESIZE_ALIGN_CORNERS);
    build_resize(b, input, 50, 333, false, RESIZE_ASYMMETRIC);
    build_offsets(b, build_strided_slice(b, input, (struct shape){3, 20, 143},
                                         (struct axis_map[]){{2, -1}, {-1, 2}, {-3, 2}}));
}

static void (*const others[])(struct net_builder *, enum dtype) = {add_poolings, add_long_runs};

/* Each takes an unsigned input and then a signed one. */
int fixed_case_count(void)
{
    return 2 * (int)(COUNT_OF(convolutions) + COUNT_OF(others));
}

static const struct net *fixed_case(struct pool *pool, int index)
{
    struct error err;
    struct net_builder builder;
    builder_start(&builder, pool, (uint64_t)index, &err);
    enum dtype dtype = index % 2 ? DTYPE_S8 : DTYPE_U8;
    size_t row = (size_t)index / 2;
    if (row < COUNT_OF(convolutions)) {
        const struct conv_case *layer = &convolutions[row];
        builder.style = layer->style;
        int output =
            build_convolution(&builder, build_input(&builder, layer->in, dtype), layer->spec);
        if (layer->out.c)
            builder.net->tensors[output].shape = layer->out;
    } else {
        others[row - COUNT_OF(convolutions)](&builder, dtype);
    }
    const struct net *net = builder_finish(&builder);
    assert_ok(net, &err);
    return net;
}

/* From 1 to `most`, with each number of digits about as likely. */
static int32_t any_size(struct rng *rng, int32_t most)
{
    int bits = 0;
    while (most >> bits)
        bits++;
    int32_t limit = 1 << rng_between(rng, 0, bits);
    return rng_between(rng, 1, MIN(limit, most));
}

static struct window any_window(struct rng *rng, struct shape in, bool transposed)
{
    struct window w = {0};
    const struct {
        int32_t size, *kernel, *stride, *dilation, *pad;
    } axes[] = {{in.h, &w.kh, &w.sh, &w.dh, &w.ph}, {in.w, &w.kw, &w.sw, &w.dw, &w.pw}};
    for (size_t i = 0; i < COUNT_OF(axes); i++) {
        *axes[i].kernel = any_size(rng, 9);
        *axes[i].stride = any_size(rng, 4);
        *axes[i].dilation = transposed ? 1 : any_size(rng, 12);
        int32_t reach = (*axes[i].kernel - 1) * *axes[i].dilation;
        int32_t least = transposed ? 0 : MAX(reach + 2 - axes[i].size, 0) / 2;
        *axes[i].pad = rng_between(rng, least, MAX(least, reach / 2));
    }
    return w;
}

/* One convolution of up to a few million products, in any proportions. */
static const struct net *large_case(struct pool *pool, int index)
{
    enum { PRODUCTS = 1 << 22, ELEMENTS = 1 << 19 };
    static const struct weight_style styles[] = {
        DENSE, SPARSE, WIDE, EQUAL, {1, 4, 128, 60}, {1, 30, 0, 97, 2}, {2, 60, 40000, 90}};
    struct error err;
    struct net_builder b;
    builder_start(&b, pool, (uint64_t)index, &err);
    struct rng *rng = &b.rng;
    b.style = styles[rng_between(rng, 0, COUNT_OF(styles) - 1)];
    struct conv_spec spec = {.groups = any_size(rng, 3), .transposed = index % 4 == 0};
    struct shape in = {spec.groups * any_size(rng, 300)};
    in.w = any_size(rng, MIN(ELEMENTS / in.c, 3000));
    in.h = rng_between(rng, 1, MIN(ELEMENTS / in.c / in.w, 200));
    spec.window = any_window(rng, in, spec.transposed);
    int32_t each = (int32_t)shape_count(in) * spec.window.kh * spec.window.kw;
    spec.channels = spec.groups * rng_between(rng, 1, CLAMP(PRODUCTS / each, 1, 70));
    spec.activation = (enum activation[]){ACT_NONE, ACT_RELU, ACT_RELU6}[rng_between(rng, 0, 2)];
    build_convolution(&b, build_input(&b, in, rng_between(rng, 0, 1) ? DTYPE_S8 : DTYPE_U8), spec);
    const struct net *net = builder_finish(&b);
    assert_ok(net, &err);
    return net;
}

struct trial case_at(struct pool *pool, int index)
{
    struct error err;
    struct random_net_options options = {index % 4 ? 5 : 10, index % 4 != 0,
                                         .extended = index % 5 < 2};
    struct trial trial = {
        pool_printf(pool, &err, "case %d", index),
        index < fixed_case_count()  ? fixed_case(pool, index)
        : index >= FIRST_LARGE_CASE ? large_case(pool, index)
                                    : random_net(pool, (uint64_t)index, options),
    };
    trial.frame = kernels_frame(pool, trial.net, index);
    return trial;
}

/* Other prices could make every case choose alike. */
void check_case_coverage(void)
{
    static const char *const names[] = {
        "dense slabs",     "dense batches",   "sparse in L1",      "sparse in one run",
        "sparse in runs",  "sparse slabs",    "sparse by line",    "pairs in L1",
        "pairs in L2",     "several bands",   "work in the arena", "kept accumulators",
        "computing twice", "splitting strips"};
    bool seen[COUNT_OF(names)] = {false};
    for (int index = 0; index < 2 * (int)COUNT_OF(convolutions); index += 2) {
        struct pool pool = {0};
        const struct net *net = fixed_case(&pool, index);
        const struct layer *layer = &net->layers[1];
        struct dsp_tiling t;
        struct dsp_tiling_options options = {dsp_weights_of(layer), true, SIZE_MAX};
        if (!dsp_tiling_choose(net, layer, options, &t))
            fail_test("case %d is left to the reference", index);
        bool dense = t.method == DSP_DENSE, sparse = t.method == DSP_SPARSE;
        bool pairs = t.method == DSP_PAIRS;
        const bool uses[COUNT_OF(names)] = {dense && t.slabs > 1,
                                            dense && t.batch_rows < t.rows,
                                            sparse && t.resident,
                                            t.runs == 1,
                                            t.runs > 1,
                                            sparse && t.slabs > 1,
                                            sparse && t.by_line,
                                            pairs && t.resident,
                                            pairs && !t.resident,
                                            t.band_rows != t.planes.y.out,
                                            t.work_bytes > DSP_L2_BYTES,
                                            t.kept_bytes > 0,
                                            t.kept_bytes == 0,
                                            t.splits_strips};
        for (size_t i = 0; i < COUNT_OF(names); i++)
            seen[i] |= uses[i];
        pool_free(&pool);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!seen[i])
            fail_test("no fixed case has %s", names[i]);
}
