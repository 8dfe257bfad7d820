/* The loops of Winograd's convolution: patches, sections, blocks, slabs, chunks. */
#include "engine/kernels/conv_axis.h"
#include "engine/kernels/vector/drivers.h"
#include "engine/kernels/vector/parts.h"
#include "engine/kernels/winograd/layout.h"

/* Outputs, before pooling. */
struct patch {
    int32_t top, left;
    struct shape shape;
};

struct worker {
    const struct layer_call *call;
    const struct winograd_conv *conv;
    uint8_t *scratch;
    bool multiplies, narrows; /* a run that measures does these in two passes */
    struct narrower narrower;
    struct range seen;

    /* The patch and section whose transformed inputs the scratch holds. */
    int32_t held;
    int32_t tiles, chunk_tiles;
    size_t point_apart;
};

static struct patch patch_at(const struct winograd_layout *layout, int32_t index)
{
    const struct winograd_axis *y = &layout->y, *x = &layout->x;
    int32_t top = index / x->patches * y->patch, left = index % x->patches * x->patch;
    return (struct patch){
        top, left, {1, MIN(y->patch, y->out - top), MIN(x->patch, x->out - left)}};
}

/* Tiles at neighbouring outputs interleave, as far as the dilation goes. */
static int32_t next_tile(int32_t at, int32_t dilation)
{
    return dilation == 1         ? at + TILE
           : (at + 1) % dilation ? at + 1
                                 : at + 1 + (TILE - 1) * dilation;
}

static uint16_t tile_side(int32_t left, int32_t dilation)
{
    return (uint16_t)(left >= TILE * dilation ? TILE : DIVIDE_UP(left, dilation));
}

static int32_t place_tiles(const struct winograd_layout *layout, struct shape patch,
                           struct tile_place *places)
{
    const int32_t down = layout->y.dilation, across = layout->x.dilation;
    const int32_t pitch = winograd_staged(&layout->x, patch.w);
    int32_t count = 0;
    for (int32_t y = 0; y < patch.h; y = next_tile(y, down))
        for (int32_t x = 0; x < patch.w; x = next_tile(x, across))
            places[count++] =
                (struct tile_place){(uint32_t)(y * pitch + x), (uint32_t)(y * patch.w + x),
                                    tile_side(patch.h - y, down), tile_side(patch.w - x, across)};
    return count;
}

/* The staged positions of a piece that are inside the input. */
static struct inside piece_inside(const struct winograd_axis *axis, int32_t piece, int32_t from,
                                  int32_t count)
{
    struct conv_axis shifted = {.in = axis->in,
                                .stride = axis->stride,
                                .origin = axis->origin + axis->first_taps[piece] * axis->dilation};
    return conv_axis_inside(&shifted, 0, from, count);
}

static void pad_planes(const struct worker *worker, struct patch patch, int32_t section,
                       struct shape staged, size_t plane_bytes)
{
    const struct winograd_layout *layout = &worker->conv->layout;
    const struct tensor *input = call_input(worker->call, 0);
    const ptrdiff_t area = (ptrdiff_t)shape_area(input->shape), width = input->shape.w;
    const int32_t first = section * layout->channels;
    uint8_t *to = worker->scratch + layout->planes_at;
    for (int32_t i = 0; i < layout->y.pieces; i++) {
        const struct inside rows = piece_inside(&layout->y, i, patch.top, staged.h);
        for (int32_t j = 0; j < layout->x.pieces; j++) {
            const struct inside columns = piece_inside(&layout->x, j, patch.left, staged.w);
            const struct padding padding = {
                .tensor = worker->call->in[0],
                .tensor_bytes = area * input->shape.c,
                .channel_apart = area,
                .row_apart = layout->y.stride * width,
                .first = first * area + (rows.first < rows.end ? rows.source * width : 0) +
                         columns.source - columns.first * layout->x.stride,
                .channels = MIN(layout->channels, input->shape.c - first),
                .stride = layout->x.stride,
                .rows = staged.h,
                .first_row = rows.first,
                .end_row = rows.end,
                .columns = staged.w,
                .first_column = columns.first,
                .end_column = columns.end,
                .flip = input->dtype == DTYPE_U8 ? 0x80 : 0,
                .plane_bytes = plane_bytes,
            };
            layout->loops->pad(&padding, to);
            to += (size_t)layout->channels * plane_bytes;
        }
    }
}

static struct tiles chunk_at(const struct worker *worker, int32_t first, int32_t pitch)
{
    const struct winograd_layout *layout = &worker->conv->layout;
    return (struct tiles){(const struct tile_place *)(void *)worker->scratch + first,
                          MIN(worker->chunk_tiles, worker->tiles - first),
                          (size_t)layout->y.dilation * (size_t)pitch, (size_t)layout->x.dilation};
}

/* Spare planes hold whatever the scratch did. Their weights are zeros. */
static void transform_inputs(struct worker *worker, struct patch patch, int32_t section)
{
    const struct winograd_layout *layout = &worker->conv->layout;
    const struct winograd_loops *loops = layout->loops;
    const size_t lanes = (size_t)loops->lanes, vector = lanes * sizeof(int16_t);
    const size_t vectors = DIVIDE_UP((size_t)layout->planes, lanes);
    const struct shape staged = {1, winograd_staged(&layout->y, patch.shape.h),
                                 winograd_staged(&layout->x, patch.shape.w)};
    const size_t plane_bytes = winograd_odd_lines(shape_area(staged) + vector);
    worker->tiles = place_tiles(layout, patch.shape, (void *)worker->scratch);
    worker->chunk_tiles = DIVIDE_UP(worker->tiles, DIVIDE_UP(worker->tiles, loops->chunk_tiles));
    worker->point_apart = winograd_odd_lines(vectors * (size_t)worker->chunk_tiles * vector);

    pad_planes(worker, patch, section, staged, plane_bytes);
    uint8_t *pixels = worker->scratch + layout->staged_at;
    for (size_t i = 0; i < vectors; i++) {
        loops->interleave(worker->scratch + layout->planes_at + i * lanes * plane_bytes,
                          plane_bytes, shape_area(staged), pixels);
        uint8_t *to =
            worker->scratch + layout->inputs_at + i * (size_t)worker->chunk_tiles * vector;
        for (int32_t first = 0; first < worker->tiles; first += worker->chunk_tiles) {
            loops->transform_inputs(pixels, chunk_at(worker, first, staged.w), to,
                                    worker->point_apart);
            to += PRODUCTS * worker->point_apart;
        }
    }
}

static int32_t *starts_of(const struct layer_call *call, const struct winograd_layout *layout,
                          int32_t block)
{
    return (int32_t *)(void *)((uint8_t *)call->scratch + layout->starts_at) +
           block * layout->loops->lanes;
}

/* After the last slab there are `accumulators` to write. */
static void multiply_slab(const struct worker *worker, struct product product, struct patch patch,
                          const int32_t *starts, int32_t *accumulators)
{
    const struct winograd_layout *layout = &worker->conv->layout;
    for (int32_t first = 0; first < worker->tiles; first += worker->chunk_tiles) {
        const struct tiles tiles = chunk_at(worker, first, patch.shape.w);
        product.tiles = tiles.count;
        layout->loops->multiply(&product);
        if (accumulators)
            layout->loops->transform_outputs(product.sums, tiles, starts, accumulators);
        product.inputs += PRODUCTS * product.point_apart;
        product.ahead += PRODUCTS * product.ahead_bytes;
        if (layout->slab_planes < layout->planes)
            product.sums += tiles.count * PRODUCTS * layout->loops->lanes;
    }
}

static void multiply_block(const struct worker *worker, struct patch patch, int32_t block,
                           int32_t *accumulators)
{
    const struct winograd_layout *layout = &worker->conv->layout;
    const struct winograd_loops *loops = layout->loops;
    const size_t vector = (size_t)loops->lanes * sizeof(int16_t),
                 plane_bytes = TAPS * TAPS * vector;
    const size_t points = (size_t)(PRODUCTS * DIVIDE_UP(worker->tiles, worker->chunk_tiles));
    const uint8_t *taps = worker->conv->weights + (size_t)block * layout->block_bytes;
    uint8_t *slab = worker->scratch + layout->slab_at;
    struct product product = {
        .point_apart = worker->point_apart,
        .vector_apart = (size_t)worker->chunk_tiles * vector,
        .weights = slab,
        .sums = (void *)(worker->scratch + layout->sums_at),
        .ahead_bytes = ROUND_UP(DIVIDE_UP((size_t)layout->slab_planes * plane_bytes, points), LINE),
    };
    for (int32_t plane = 0; plane < layout->planes; plane += product.planes) {
        product.planes = MIN(layout->slab_planes, layout->planes - plane);
        product.adds = plane > 0;
        product.inputs = worker->scratch + layout->inputs_at +
                         (size_t)(plane / loops->lanes) * product.vector_apart;
        loops->transform_weights(taps, product.planes, slab);
        taps += (size_t)product.planes * plane_bytes;
        product.ahead = (uintptr_t)taps;
        multiply_slab(worker, product, patch, starts_of(worker->call, layout, block),
                      plane + product.planes == layout->planes ? accumulators : NULL);
    }
}

static struct patch pooled(const struct layer_call *call, struct patch patch)
{
    if (!call->layer->pooling)
        return patch;
    const struct shape out = call_output(call, 0)->shape;
    const int32_t top = patch.top / 2, left = patch.left / 2;
    return (struct patch){top,
                          left,
                          {1, MIN(DIVIDE_UP(patch.shape.h, 2), out.h - top),
                           MIN(DIVIDE_UP(patch.shape.w, 2), out.w - left)}};
}

static void emit(const struct worker *worker, struct patch patch, int32_t index,
                 const int32_t *accumulators)
{
    const struct winograd_layout *layout = &worker->conv->layout;
    const struct shape out = call_output(worker->call, 0)->shape;
    const struct block_channels block = winograd_block(layout, out.c, index);
    const size_t pixels = shape_area(patch.shape), apart = winograd_odd_lines(pixels);
    const size_t lanes = (size_t)layout->loops->lanes;
    uint8_t *planes = worker->scratch + layout->bytes_at;
    if (worker->narrower.narrowing.factor)
        layout->loops->narrow(accumulators, pixels, &worker->narrower.narrowing, planes, apart);
    else
        for (size_t i = 0; i < pixels * lanes; i++)
            planes[i % lanes * apart + i / lanes] =
                requantise(worker->narrower.requant, accumulators[i]);

    uint8_t *to = worker->call->out[0] + (size_t)block.first * shape_area(out) +
                  (size_t)patch.top * (size_t)out.w + (size_t)patch.left;
    const size_t run = patch.shape.w == out.w ? pixels : (size_t)patch.shape.w;
    for (size_t done = 0; done < pixels; done += run, to += out.w)
        layout->loops->copy(planes + done, apart, to, shape_area(out), block.count, run);
}

static void measure(struct worker *worker, int32_t *accumulators, size_t count)
{
    /* NEON's eight lanes may leave half a block. */
    for (; count % BLOCK; count++)
        accumulators[count] = accumulators[0];
    worker->call->kernel->micro->measure(accumulators, NULL, count / BLOCK, &worker->seen);
}

/* A part is one block on one patch. */
static void run_part(void *context, int worker_index, int32_t part)
{
    struct worker *worker = (struct worker *)context + worker_index;
    const struct layer_call *call = worker->call;
    const struct winograd_layout *layout = &worker->conv->layout;
    const int32_t patches = layout->y.patches * layout->x.patches;
    const int32_t place = part / layout->blocks, section = place / patches;
    const int32_t block = section * layout->blocks + part % layout->blocks;
    const struct patch patch = patch_at(layout, place % patches), output = pooled(call, patch);

    int32_t *near = (void *)(worker->scratch + layout->accumulators_at), *kept = near;
    if (call->measure)
        kept = (void *)((uint8_t *)call->scratch + layout->kept_at +
                        (size_t)part * layout->part_kept_bytes);
    if (worker->multiplies) {
        if (worker->held != place)
            transform_inputs(worker, patch, section);
        worker->held = place;
        int32_t *accumulators = call->layer->pooling ? near : kept;
        multiply_block(worker, patch, block, accumulators);
        if (call->measure)
            measure(worker, accumulators, shape_area(patch.shape) * (size_t)layout->loops->lanes);
        if (call->layer->pooling)
            layout->loops->pool(accumulators, patch.shape, output.shape, kept);
    }
    if (worker->narrows)
        emit(worker, output, block, kept);
}

/* The biases depend on the frame, through the input's Q. */
static void load_starts(const struct layer_call *call, const struct winograd_conv *conv)
{
    const struct winograd_layout *layout = &conv->layout;
    const int32_t ratio = bias_ratio(call->layer, call->acc_q);
    for (int32_t index = 0; index < layout->sections * layout->blocks; index++) {
        struct block_channels block = winograd_block(layout, call_output(call, 0)->shape.c, index);
        int32_t *starts = starts_of(call, layout, index);
        for (int32_t lane = 0; lane < layout->loops->lanes; lane++) {
            size_t output = (size_t)(block.first + MIN(lane, block.count - 1));
            starts[lane] = scaled_bias(call->layer, output, ratio) + conv->corrections[output];
        }
    }
}

void winograd_run(struct layer_call *call)
{
    const struct winograd_conv *conv = call->kernel->packed;
    const struct winograd_layout *layout = &conv->layout;
    const int32_t parts = layout->sections * layout->y.patches * layout->x.patches * layout->blocks;
    struct worker workers[WORKERS];
    for (size_t i = 0; i < WORKERS; i++)
        workers[i] = (struct worker){call,
                                     conv,
                                     (uint8_t *)call->scratch +
                                         (call->helper ? i * layout->worker_bytes : 0),
                                     .multiplies = true,
                                     .seen = EMPTY_RANGE,
                                     .held = -1};
    load_starts(call, conv);
    if (call->measure) {
        parts_run(call, parts, false, run_part, workers);
        call_set_range(call, range_joined(workers[0].seen, workers[1].seen));
    }
    for (struct worker *worker = workers; worker < workers + WORKERS; worker++) {
        worker->multiplies = !call->measure;
        worker->narrows = true;
        worker->narrower = narrower_for(call);
    }
    /* The accumulators kept last are the ones still in a cache. */
    parts_run(call, parts, call->measure, run_part, workers);
}
