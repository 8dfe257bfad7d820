/* The loops of Winograd's convolution: patches, sections, blocks, slabs, chunks. */
#include "engine/kernels/channelwise/winograd_layout.h"
#include "engine/kernels/conv_axis.h"

/* A patch, before pooling, and how its tiles are cut into chunks. */
struct job {
    const struct layer_call *call;
    const struct winograd_conv *conv;
    uint8_t *scratch;
    struct patch patch;
    int32_t tiles, chunk_tiles;
    size_t point_apart; /* among a chunk's transformed inputs */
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

static void place_tiles(const struct winograd_layout *layout, struct shape patch,
                        struct tile_place *places)
{
    const int32_t down = layout->y.dilation, across = layout->x.dilation;
    const int32_t pitch = winograd_staged(&layout->x, patch.w);
    for (int32_t y = 0; y < patch.h; y = next_tile(y, down))
        for (int32_t x = 0; x < patch.w; x = next_tile(x, across))
            *places++ =
                (struct tile_place){(uint32_t)(y * pitch + x), (uint32_t)(y * patch.w + x),
                                    tile_side(patch.h - y, down), tile_side(patch.w - x, across)};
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

static void pad_planes(const struct job *job, int32_t section, struct shape staged,
                       size_t plane_bytes)
{
    const struct winograd_layout *layout = &job->conv->layout;
    const struct tensor *input = call_input(job->call, 0);
    const ptrdiff_t area = (ptrdiff_t)shape_area(input->shape), width = input->shape.w;
    const int32_t first = section * layout->channels;
    uint8_t *to = job->scratch + layout->planes_at;
    for (int32_t i = 0; i < layout->y.pieces; i++) {
        const struct inside rows = piece_inside(&layout->y, i, job->patch.top, staged.h);
        for (int32_t j = 0; j < layout->x.pieces; j++) {
            const struct inside columns = piece_inside(&layout->x, j, job->patch.left, staged.w);
            const struct padding padding = {
                .tensor = job->call->in[0],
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

static struct tiles chunk_at(const struct job *job, int32_t first, int32_t pitch)
{
    const struct winograd_layout *layout = &job->conv->layout;
    return (struct tiles){(const struct tile_place *)(void *)job->scratch + first,
                          MIN(job->chunk_tiles, job->tiles - first),
                          (size_t)layout->y.dilation * (size_t)pitch, (size_t)layout->x.dilation};
}

/* Spare planes hold whatever the scratch did. Their weights are zeros. */
static void transform_inputs(const struct job *job, int32_t section)
{
    const struct winograd_layout *layout = &job->conv->layout;
    const struct channelwise_loops *loops = layout->loops;
    const size_t lanes = (size_t)loops->lanes, vector = lanes * sizeof(int16_t);
    const size_t vectors = DIVIDE_UP((size_t)layout->planes, lanes);
    const struct shape staged = {1, winograd_staged(&layout->y, job->patch.shape.h),
                                 winograd_staged(&layout->x, job->patch.shape.w)};
    const size_t plane_bytes = odd_line_bytes(shape_area(staged) + vector);
    place_tiles(layout, job->patch.shape, (void *)job->scratch);
    pad_planes(job, section, staged, plane_bytes);
    uint8_t *pixels = job->scratch + layout->staged_at;
    for (size_t i = 0; i < vectors; i++) {
        loops->interleave(job->scratch + layout->planes_at + i * lanes * plane_bytes, plane_bytes,
                          shape_area(staged), pixels);
        uint8_t *to = job->scratch + layout->inputs_at + i * (size_t)job->chunk_tiles * vector;
        for (int32_t first = 0; first < job->tiles; first += job->chunk_tiles) {
            loops->transform_inputs(pixels, chunk_at(job, first, staged.w), to, job->point_apart);
            to += PRODUCTS * job->point_apart;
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
static void multiply_slab(const struct job *job, struct product product, const int32_t *starts,
                          int32_t *accumulators)
{
    const struct winograd_layout *layout = &job->conv->layout;
    for (int32_t first = 0; first < job->tiles; first += job->chunk_tiles) {
        const struct tiles tiles = chunk_at(job, first, job->patch.shape.w);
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

static void multiply_block(const struct job *job, int32_t block, int32_t *accumulators)
{
    const struct winograd_layout *layout = &job->conv->layout;
    const struct channelwise_loops *loops = layout->loops;
    const size_t vector = (size_t)loops->lanes * sizeof(int16_t),
                 plane_bytes = TAPS * TAPS * vector;
    const size_t points = PRODUCTS * (size_t)DIVIDE_UP(job->tiles, job->chunk_tiles);
    const uint8_t *taps = job->conv->weights + (size_t)block * layout->block_bytes;
    uint8_t *slab = job->scratch + layout->slab_at;
    struct product product = {
        .point_apart = job->point_apart,
        .vector_apart = (size_t)job->chunk_tiles * vector,
        .weights = slab,
        .sums = (void *)(job->scratch + layout->sums_at),
        .ahead_bytes = ROUND_UP(DIVIDE_UP((size_t)layout->slab_planes * plane_bytes, points), LINE),
    };
    for (int32_t plane = 0; plane < layout->planes; plane += product.planes) {
        product.planes = MIN(layout->slab_planes, layout->planes - plane);
        product.adds = plane > 0;
        product.inputs = job->scratch + layout->inputs_at +
                         (size_t)(plane / loops->lanes) * product.vector_apart;
        loops->transform_weights(taps, product.planes, slab);
        taps += (size_t)product.planes * plane_bytes;
        product.ahead = (uintptr_t)taps;
        multiply_slab(job, product, starts_of(job->call, layout, block),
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

static struct job job_for(const struct block_worker *worker, int32_t patch)
{
    const struct winograd_conv *conv = worker->call->kernel->packed;
    const struct winograd_layout *layout = &conv->layout;
    struct job job = {worker->call, conv, worker->scratch, patch_at(layout, patch)};
    job.tiles = winograd_tiles(&layout->y, job.patch.shape.h) *
                winograd_tiles(&layout->x, job.patch.shape.w);
    job.chunk_tiles = DIVIDE_UP(job.tiles, DIVIDE_UP(job.tiles, layout->loops->chunk_tiles));
    job.point_apart = winograd_point_bytes(layout, job.chunk_tiles);
    return job;
}

/* A part is one block on one patch. */
static void run_part(void *workers, int index, int32_t part)
{
    struct block_worker *worker = (struct block_worker *)workers + index;
    const struct layer_call *call = worker->call;
    const struct winograd_layout *layout =
        &((const struct winograd_conv *)call->kernel->packed)->layout;
    const int32_t patches = layout->y.patches * layout->x.patches;
    const int32_t place = part / layout->blocks, section = place / patches;
    const int32_t block = section * layout->blocks + part % layout->blocks;
    const struct job job = job_for(worker, place % patches);
    const struct patch output = pooled(call, job.patch);

    int32_t *near = (void *)(worker->scratch + layout->accumulators_at), *kept = near;
    if (call->measure)
        kept = (void *)((uint8_t *)call->scratch + layout->kept_at +
                        (size_t)part * layout->part_kept_bytes);
    if (worker->multiplies) {
        if (worker->staged != place)
            transform_inputs(&job, section);
        worker->staged = place;
        int32_t *accumulators = call->layer->pooling ? near : kept;
        multiply_block(&job, block, accumulators);
        if (call->measure)
            blocks_measure(worker, accumulators, shape_area(job.patch.shape));
        if (call->layer->pooling)
            layout->loops->pool(accumulators, job.patch.shape, output.shape, kept);
    }
    if (worker->narrows)
        blocks_emit(worker, kept, output,
                    winograd_block(layout, call_output(call, 0)->shape.c, block),
                    worker->scratch + layout->bytes_at);
}

/* The biases depend on the frame, through the input's Q. Spare lanes repeat the last channel. */
static void load_starts(const struct layer_call *call, const struct winograd_conv *conv)
{
    const struct winograd_layout *layout = &conv->layout;
    const int32_t ratio = arith_bias_ratio(call->layer, call->acc_q);
    for (int32_t index = 0; index < layout->sections * layout->blocks; index++) {
        struct block_channels block = winograd_block(layout, call_output(call, 0)->shape.c, index);
        int32_t *starts = starts_of(call, layout, index);
        for (int32_t lane = 0; lane < layout->loops->lanes; lane++) {
            size_t output = (size_t)block.first + (size_t)MIN(lane, block.count - 1);
            starts[lane] = scaled_bias(call->layer, output, ratio) + conv->corrections[output];
        }
    }
}

void winograd_run(struct layer_call *call)
{
    const struct winograd_conv *conv = call->kernel->packed;
    const struct winograd_layout *layout = &conv->layout;
    const int32_t parts = layout->sections * layout->y.patches * layout->x.patches * layout->blocks;
    load_starts(call, conv);
    blocks_run(call, layout->loops, layout->worker_bytes, parts, run_part);
}
