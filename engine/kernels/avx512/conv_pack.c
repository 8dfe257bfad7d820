/* From a convolution's weights to the streams that conv.h describes. Runs once, at load. */
#include "base/buffer.h"
#include "engine/kernels/avx512/conv.h"
#include "engine/kernels/vector/conv_slots.h"

struct packer {
    const struct layer *layer;
    const struct vnni_layout *layout;
    struct slot_map map;
    uint32_t *corrections;
    struct buffer streams;
    struct buffer low; /* the entries of the low digit, until those of the high one are written */
};

/* The streams' entries for one digit. */
struct digit {
    uint32_t *first, *next;
    int filled; /* weights in a last entry of singles */
};

/* A row, or the first of eight, in one slab. */
struct stream_spec {
    int32_t row, slab; /* the row counts through all groups */
    uint32_t offset;   /* of its group in the section */
};

/* A row's weights, with the sum of those read so far. */
struct row_reader {
    const int32_t *sources;
    size_t first;
    bool has_digits;
    int32_t sum;
};

static struct row_reader reader_for(const struct packer *packer, int32_t row)
{
    const struct conv_layout *planes = &packer->layout->planes;
    const struct window *w = &packer->layer->window;
    int32_t phases = output_phases(planes);
    return (struct row_reader){
        packer->map.sources + row % phases * packer->map.slots * planes->lanes,
        (size_t)(row / phases) * (size_t)planes->channels * (size_t)(w->kh * w->kw),
        packer->layout->has_digits};
}

/* A slot's weights as bytes of a word, for the low digit and for the high one or the excess. */
ALWAYS_INLINE void read_slot(const struct params *weights, struct row_reader *reader, int32_t slot,
                             int lanes, uint32_t *low, uint32_t *high)
{
    uint32_t lows = 0, highs = 0;
    UNROLLED for (int lane = 0; lane < lanes; lane++)
    {
        int32_t source = reader->sources[slot * lanes + lane];
        int32_t weight =
            source == NO_WEIGHT ? 0 : params_weight(weights, reader->first + (size_t)source);
        reader->sum += weight;
        int32_t own = reader->has_digits ? weight : CLAMP(weight, INT8_MIN, INT8_MAX);
        int32_t rest = reader->has_digits ? (weight - INT8_MIN) >> DIGIT_BITS : weight - own;
        lows |= (uint32_t)(uint8_t)own << 8 * lane;
        highs |= (uint32_t)(uint8_t)rest << 8 * lane;
    }
    *low = lows;
    *high = highs;
}

static void put_bundle(struct digit *digit, uint32_t offset)
{
    uint32_t any = 0;
    for (int row = 0; row < DENSE_ROWS; row++)
        any |= digit->next[1 + row];
    *digit->next = offset;
    digit->next += any ? DENSE_WORDS : 0;
}

static void put_triple(struct digit *digit, uint32_t weights, uint32_t offset)
{
    digit->next[0] = weights;
    digit->next[1] = weights << 8;
    digit->next[2] = offset;
    digit->next += weights ? ROW_WORDS : 0;
}

/* Until they get weights, an entry's other taps read the first one's pixels, which are near. */
static void put_single(struct digit *digit, uint32_t weight, uint32_t offset)
{
    if (!weight)
        return;
    if (digit->filled == 0) {
        digit->next[0] = 0;
        digit->next[1] = digit->next[2] = offset | offset << 16;
        digit->next += ROW_WORDS;
    }
    digit->next[-ROW_WORDS] |= weight << 8 * digit->filled;
    ((half_word *)(digit->next - 2))[digit->filled] = (uint16_t)offset;
    digit->filled = (digit->filled + 1) % 4;
}

ALWAYS_INLINE void put_entries(struct packer *packer, struct stream_spec spec,
                               struct digit digits[2], enum vnni_method method)
{
    const struct conv_layout *planes = &packer->layout->planes;
    const struct params weights = packer->layer->weights;
    int rows =
        method == METHOD_BUNDLES ? MIN(DENSE_ROWS, planes->rows - spec.row % planes->rows) : 1;
    struct row_reader readers[DENSE_ROWS];
    for (int row = 0; row < rows; row++)
        readers[row] = reader_for(packer, spec.row + row);
    int32_t span = planes->slab_bundles * bundle_slots(planes);
    for (int32_t slot = spec.slab * span; slot < MIN((spec.slab + 1) * span, packer->map.slots);
         slot++) {
        uint32_t offset =
            spec.offset + packer->map.positions[slot] * (method == METHOD_BUNDLES ? 4 : 1);
        uint32_t words[2];
        if (method == METHOD_BUNDLES) {
            for (int row = 0; row < DENSE_ROWS; row++) {
                digits[0].next[1 + row] = digits[1].next[1 + row] = 0;
                if (row < rows)
                    read_slot(&weights, &readers[row], slot, 4, &digits[0].next[1 + row],
                              &digits[1].next[1 + row]);
            }
        } else {
            read_slot(&weights, readers, slot, method == METHOD_TRIPLES ? 3 : 1, &words[0],
                      &words[1]);
        }
        for (int i = 0; i < 2; i++) {
            if (method == METHOD_BUNDLES)
                put_bundle(&digits[i], offset);
            else if (method == METHOD_TRIPLES)
                put_triple(&digits[i], words[i], offset);
            else
                put_single(&digits[packer->layout->has_digits ? i : 0], words[i], offset);
        }
    }
    for (int row = 0; row < rows; row++)
        packer->corrections[spec.row + row] += (uint32_t)readers[row].sum * planes->flip;
}

static void put_stream(struct packer *packer, struct stream_spec spec)
{
    const struct conv_layout *planes = &packer->layout->planes;
    enum vnni_method method = packer->layout->method;
    size_t words = method == METHOD_BUNDLES ? DENSE_WORDS : ROW_WORDS;
    size_t room = ((size_t)planes->slab_bundles * (size_t)bundle_slots(planes) + 1) * words *
                  sizeof(uint32_t);
    uint32_t *header = (void *)buffer_reserve(&packer->streams, room);
    uint32_t *low = (void *)buffer_reserve(&packer->low, room);
    if (!header || !low)
        return;
    struct digit digits[2] = {{low, low}, {header + 2, header + 2}};
    if (method == METHOD_BUNDLES)
        put_entries(packer, spec, digits, METHOD_BUNDLES);
    else if (method == METHOD_TRIPLES)
        put_entries(packer, spec, digits, METHOD_TRIPLES);
    else
        put_entries(packer, spec, digits, METHOD_SINGLES);
    size_t low_words = (size_t)(digits[0].next - low),
           high_words = (size_t)(digits[1].next - digits[1].first);
    header[0] = packer->layout->has_digits ? (uint32_t)(high_words / words) : 0;
    header[1] = (uint32_t)((high_words + low_words) / words) - header[0];
    packer->streams.size += (2 + high_words) * sizeof *header;
    buffer_append(&packer->streams, low, low_words * sizeof *low);
}

static void put_batch(struct packer *packer, int32_t section, int32_t batch)
{
    const struct vnni_layout *layout = packer->layout;
    const struct conv_layout *planes = &layout->planes;
    int32_t before = section * layout->section_groups * planes->rows,
            first = batch * planes->batch_rows;
    int32_t end = MIN(first + planes->batch_rows, section_groups(layout, section) * planes->rows);
    size_t group_bytes = has_panel(layout) ? (size_t)planes->planes * panel_plane_bytes(layout)
                                           : layout->group_bytes;
    packer->streams.size = 0;
    for (int32_t slab = 0; slab < planes->slabs; slab++)
        for (int32_t row = first; row < end;
             row += layout->method == METHOD_BUNDLES ? DENSE_ROWS : 1)
            put_stream(packer, (struct stream_spec){
                                   before + row, slab,
                                   (uint32_t)((size_t)(row / planes->rows) * group_bytes)});
    const uint32_t read_ahead[2 * DENSE_WORDS] = {0};
    buffer_append(&packer->streams, read_ahead, sizeof read_ahead);
}

/* A panel's slots are in the order of the staged ones, but for the phases of quads. */
static void place_in_panel(const struct vnni_layout *layout, struct slot_map *map)
{
    const struct conv_layout *planes = &layout->planes;
    const int32_t places = bundle_slots(planes), columns = slot_columns(planes);
    for (int32_t slot = 0; slot < map->slots; slot++) {
        int32_t plane = slot / places % planes->slab_bundles, row = slot % places / columns;
        int32_t column = slot % columns * (planes->x.stride == 1 ? planes->x.dilation : 1);
        row = layout->method == METHOD_QUADS ? plane / 2 * 4 + row * 2 + plane % 2
                                             : plane * panel_rows(layout) + row;
        map->positions[slot] =
            (uint32_t)(row * (panel_step(layout) + planes->x.halo) + column) * VECTOR;
    }
}

bool vnni_pack(const struct kernel_request *request, struct vnni_conv *conv, struct error *err)
{
    const struct conv_layout *planes = &conv->layout.planes;
    int32_t count = conv->layout.sections * planes->batches;
    conv->batches = POOL_NEW(request->pool, const uint32_t *, count, err);
    conv->corrections = POOL_NEW(request->pool, uint32_t, planes->groups * planes->rows, err);
    struct packer packer = {request->layer, &conv->layout, .corrections = conv->corrections};
    struct pool maps = {.limit = request->pool->limit};
    bool ok = conv->batches && conv->corrections &&
              slot_map_create(&maps, request->layer, planes, &packer.map, err);
    if (ok && has_panel(&conv->layout))
        place_in_panel(&conv->layout, &packer.map);
    for (int32_t i = 0; ok && i < count; i++) {
        put_batch(&packer, i / planes->batches, i % planes->batches);
        ok = buffer_check(&packer.streams, err) && buffer_check(&packer.low, err);
        conv->batches[i] =
            ok ? pool_copy(request->pool, packer.streams.data, packer.streams.size, err) : NULL;
        ok = conv->batches[i] != NULL;
    }
    pool_free(&maps);
    buffer_free(&packer.streams);
    buffer_free(&packer.low);
    return ok;
}
