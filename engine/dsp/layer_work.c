/* The work of each layer type, counted as board/firmware/kernels does it. */
#include "engine/dsp/layers.h"
#include "engine/model/table.h"

struct sizes {
    const struct net *net;
    const struct layer *layer;
    struct shape in_shape, out_shape;
    float in, out; /* elements; `in` of all inputs */
    float passes;  /* 2 where the range is measured */
};

static void count_traffic(const struct sizes *s, float reads, struct dsp_work *work)
{
    work->of[WORK_DDR_READ] += reads * s->in * dsp_cold_share(s->in);
    work->of[WORK_DDR_WRITE] += s->out * dsp_cold_share(s->in + s->out);
}

static void count_reference(const struct sizes *s, float steps, struct dsp_work *work)
{
    work->of[WORK_PLAIN_STEP] = s->passes * (steps + 2 * s->out);
}

static void count_inner_product(const struct sizes *s, struct dsp_work *work)
{
    float width = (float)s->layer->weights.width, bytes = (float)s->layer->weights.count * width;
    work->of[WORK_SCANNED] = bytes * width;
    work->of[WORK_DDR_READ] = bytes / 2;
    work->of[WORK_DOT_ROW] = s->out * width;
    work->of[WORK_PLAIN_STEP] = s->in;
}

static void count_convolution(const struct sizes *s, const struct dsp_weights *weights,
                              struct dsp_work *work)
{
    struct dsp_tiling_options options = {weights ? *weights : dsp_weights_of(s->layer),
                                         s->passes > 1, DSP_PLAN_BYTES};
    struct dsp_tiling tiling;
    if (s->layer->type == LAYER_CONVOLUTION && conv_is_inner_product(s->net, s->layer))
        count_inner_product(s, work);
    else if (dsp_tiling_choose(s->net, s->layer, options, &tiling))
        *work = tiling.work;
    else
        count_reference(s, (float)layer_work(s->net, s->layer).macs * options.weights.density,
                        work);
}

static void count_pooling(const struct sizes *s, struct dsp_work *work)
{
    const struct window *w = &s->layer->window;
    struct dsp_pooling pooling;
    if (w->kw == 0) {
        work->of[WORK_SCANNED] = s->in;
        work->of[WORK_DOT_ROW] = s->out / 2;
        count_traffic(s, 0.5F, work);
    } else if (dsp_pooling_of(s->net, s->layer, &pooling)) {
        const struct dsp_planes *p = &pooling.planes;
        int32_t band_count = DIVIDE_UP(p->y.out, pooling.band_rows);
        float bands = (float)band_count * (float)p->groups;
        float pixels = (float)p->groups * (float)p->y.out * (float)p->pitch;
        dsp_count_staging(p, pooling.band_rows, work);
        if (s->layer->pooling == POOLING_MAX) {
            float along = (float)(p->y.phases * MAX(w->kw - 1, 1)), down = (float)MAX(w->kh - 1, 1);
            float halo = bands * (float)(p->y.halo * p->pitch);
            work->of[WORK_SCANNED] = along * (pixels + halo) + down * pixels + s->out;
            work->of[WORK_PAIR_PASS] = bands * (along + down);
        } else {
            work->of[WORK_PAIR_STEP] = (float)(w->kw * w->kh) * 3.3F * pixels / 8;
            work->of[WORK_PAIR_PASS] = bands * (float)(w->kw * w->kh) / 3;
            work->of[WORK_OUTPUT] = pixels;
        }
        work->of[WORK_SLOW_BYTE] += p->x.out < DSP_LEAST_FAST_WIDTH ? s->out : 0;
        count_traffic(s, 0, work);
    } else {
        work->of[WORK_PLAIN_STEP] = s->out * (float)(w->kw * w->kh + 2);
    }
}

static void count_linear(const struct sizes *s, struct dsp_work *work)
{
    const struct layer *layer = s->layer;
    bool sum = layer->type == LAYER_ELTWISE, sloped = layer->activation == ACT_PRELU;
    if ((sum && layer->op != ELTWISE_SUM) || !dsp_spans_are_long(s->net, layer)) {
        count_reference(s, s->in, work);
        return;
    }
    float spans = (float)dsp_linear_spans(s->net, layer),
          terms = sum ? (float)layer->input_count : 1;
    float passes = layer->type == LAYER_CONCAT ? 1 : s->passes, computed = s->out;
    if (terms == 1 && s->out / spans >= (float)dsp_worth_a_table(layer)) {
        /* A Concat usually passes one of its inputs on as it is. */
        float copied = layer->type == LAYER_CONCAT ? s->out / spans : 0;
        work->of[WORK_TABLE] = 4 * spans;
        work->of[WORK_LOOKED_UP] = s->out - copied;
        computed = 256 * spans;
    }
    float scaled = terms > 1 ? passes * computed : computed;
    work->of[WORK_RUN] = passes * spans + (1 + terms) * (spans + scaled / DSP_PIECE);
    work->of[WORK_TERM] = terms * scaled;
    work->of[WORK_OUTPUT] = computed / 2;
    work->of[WORK_SLOPE] = sloped ? computed : 0;
    work->of[terms > 1 ? WORK_MEASURED : WORK_SCANNED] = (passes - 1) * s->out;
    count_traffic(s, passes, work);
}

static void count_table(const struct sizes *s, struct dsp_work *work)
{
    float tables = (float)table_channels(s->layer), length = s->out / tables;
    if (s->passes == 1) {
        work->of[WORK_RUN] = tables;
        work->of[WORK_DDR_READ] = 256 * tables;
    } else {
        /* Only the values between a channel's extremes are computed, which are seldom all. */
        work->of[WORK_TABLE] = 2 * tables;
        work->of[WORK_TABLE_ENTRY] = 2 * tables * MIN(length, tables > 1 ? 128 : 256);
        work->of[WORK_SCANNED] = 2 * s->in;
    }
    work->of[WORK_LOOKED_UP] = s->out;
    count_traffic(s, s->passes, work);
}

static void count_resize(const struct sizes *s, struct dsp_work *work)
{
    struct shape in = s->in_shape, out = s->out_shape;
    bool bilinear = s->layer->bilinear;
    float lines = (float)out.c * (float)MIN(in.h, bilinear ? 2 * out.h : out.h);
    if (!dsp_resizes(s->net, s->layer)) {
        count_reference(s, s->out, work);
    } else if (bilinear) {
        work->of[WORK_STRETCHED] = lines * (float)out.w;
        work->of[WORK_BLENDED] = s->out;
        work->of[WORK_RUN] = lines / 2 + (float)out.c * (float)out.h;
    } else {
        work->of[in.w <= 256 ? WORK_LOOKED_UP : WORK_SLOW_BYTE] = lines * (float)out.w;
        work->of[out.w >= DSP_LEAST_FAST_WIDTH ? WORK_SCANNED : WORK_SLOW_BYTE] += s->out;
        work->of[WORK_RUN] = lines;
    }
    count_traffic(s, 1, work);
}

static void count_normalize(const struct sizes *s, struct dsp_work *work)
{
    work->of[WORK_NORMALIZED] = (1 + s->passes) * s->out;
    work->of[WORK_LENGTH] = s->layer->across_pixels ? 1 : (float)shape_area(s->in_shape);
    work->of[WORK_RUN] = (1 + s->passes) * (float)s->in_shape.c;
    work->of[WORK_MEASURED] = (s->passes - 1) * s->out;
    count_traffic(s, 1 + s->passes, work);
}

static void count_moves(const struct sizes *s, struct dsp_work *work)
{
    const struct layer *layer = s->layer;
    int32_t step = layer->type == LAYER_STRIDED_SLICE ? layer->axes[AXIS_X].step : 1;
    bool by_row = layer->type == LAYER_STRIDED_SLICE || layer->type == LAYER_CROP;
    bool slow = by_row && (step < 1 || step > 2 || s->out_shape.w < DSP_LEAST_FAST_WIDTH);
    work->of[slow ? WORK_SLOW_BYTE : WORK_SCANNED] = s->out;
    work->of[WORK_RUN] = by_row ? (float)s->out_shape.c : 0;
    work->of[WORK_PAIR_PASS] = layer->type == LAYER_CROP ? s->out / (float)s->out_shape.w : 0;
    count_traffic(s, s->out * (float)MAX(step, 1) / s->in, work);
}

struct dsp_work dsp_layer_work(const struct net *net, const struct layer *layer,
                               const struct dsp_weights *weights, bool measures)
{
    struct dsp_work work = {.of[WORK_LAYER] = 1};
    if (layer->type == LAYER_DATA)
        return (struct dsp_work){0};
    const struct tensor *output = layer_output(net, layer, 0);
    struct sizes s = {net,
                      layer,
                      layer_input(net, layer, 0)->shape,
                      output->shape,
                      (float)layer_input_elements(net, layer),
                      .passes = measures ? 2 : 1};
    for (int i = 0; i < layer->output_count; i++)
        s.out += (float)shape_count(layer_output(net, layer, i)->shape);

    switch (layer->type) {
    case LAYER_CONVOLUTION:
    case LAYER_DECONVOLUTION:
        count_convolution(&s, weights, &work);
        break;
    case LAYER_INNER_PRODUCT:
        count_inner_product(&s, &work);
        break;
    case LAYER_POOLING:
        count_pooling(&s, &work);
        break;
    case LAYER_BATCH_NORM:
    case LAYER_BIAS:
    case LAYER_ELTWISE:
    case LAYER_CONCAT:
    case LAYER_CHANNEL_PRODUCT:
        count_linear(&s, &work);
        break;
    case LAYER_TABLE:
        count_table(&s, &work);
        break;
    case LAYER_RESIZE:
        count_resize(&s, &work);
        break;
    case LAYER_NORMALIZE:
        count_normalize(&s, &work);
        break;
    case LAYER_RELU:
    case LAYER_ARGMAX:
        work.of[WORK_LOOKED_UP] = s.in;
        count_traffic(&s, 1, &work);
        break;
    case LAYER_SOFTMAX:
        work.of[WORK_EXPONENTIAL] = MIN(16 * s.in, 200);
        work.of[WORK_SOFTMAX_CLASS] = s.in;
        break;
    case LAYER_DETECTION_OUTPUT:
        work.of[WORK_SCORE] = s.in;
        break;
    default:
        count_moves(&s, &work);
    }
    return work;
}
