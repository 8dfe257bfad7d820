/*
 * Staging bundles from a map so small that each channel is one load. Every staged vector is then a
 * shuffle of the same four loads, so unfolding costs little.
 */
#include "engine/kernels/avx512/conv.h"

struct gathered {
    uint8_t picks[VECTOR]; /* from two channels; the other two take the same */
    uint64_t inside;
    size_t offset;
};

static int32_t vectors_of_a_phase(const struct conv_layout *planes)
{
    return (int32_t)DIVIDE_UP(staged_pixels(planes, planes->band_rows), BLOCK);
}

static void pick_pixels(const struct conv_layout *planes, int32_t phase, int32_t first,
                        struct gathered *vector)
{
    const struct conv_axis *y = &planes->y, *x = &planes->x;
    for (int32_t i = 0; i < BLOCK; i++) {
        int64_t row =
            phase_origin(y, phase / x->phases) + (int64_t)((first + i) / planes->pitch) * y->stride;
        int64_t column =
            phase_origin(x, phase % x->phases) + (int64_t)((first + i) % planes->pitch) * x->stride;
        if (row < 0 || row >= y->in || column < 0 || column >= x->in)
            continue;
        vector->inside |= UINT64_C(0xf) << 4 * i;
        for (int lane = 0; lane < 4; lane++)
            vector->picks[4 * i + lane] = (uint8_t)(row * x->in + column + lane % 2 * VECTOR);
    }
}

const struct gathered *vnni_gather_list(struct pool *pool, const struct vnni_layout *layout,
                                        struct error *err)
{
    const struct conv_layout *planes = &layout->planes;
    const int32_t each = vectors_of_a_phase(planes),
                  count = each * planes->y.phases * planes->x.phases;
    struct gathered *list = POOL_NEW(pool, struct gathered, count, err);
    for (int32_t i = 0; list && i < count; i++) {
        pick_pixels(planes, i / each, i % each * BLOCK, &list[i]);
        list[i].offset = (size_t)plane_index(planes, i / each, 0) * (size_t)planes->bundle_stride +
                         (size_t)(i % each) * VECTOR;
    }
    return list;
}

void vnni_gather(const struct layer_call *call, const struct vnni_conv *conv, int32_t section,
                 uint8_t *to)
{
    const struct vnni_layout *layout = &conv->layout;
    const struct conv_layout *planes = &layout->planes;
    const int64_t area = (int64_t)planes->y.in * planes->x.in;
    const uint64_t lanes = first_lanes(area);
    const __m512i flips = _mm512_set1_epi8((char)planes->flip);
    const struct gathered *first = conv->gathered, *end = first + vectors_of_a_phase(planes) *
                                                                      planes->y.phases *
                                                                      planes->x.phases;
    const size_t group_bytes = layout->group_bytes,
                 bundle_bytes = 4 * (size_t)planes->bundle_stride;
    const size_t phase_bytes = (size_t)planes->channels / 4 * bundle_bytes;
    const uint8_t *in = call->in[0] + area * planes->channels * layout->section_groups * section;
    for (int32_t groups = section_groups(layout, section); groups > 0;
         groups--, to += group_bytes) {
        for (uint8_t *bundle = to; bundle < to + phase_bytes;
             bundle += bundle_bytes, in += 4 * area) {
            __m512i channels[4];
            UNROLLED for (int i = 0; i < 4; i++) channels[i] = load_lanes(lanes, in, i * area);
            for (const struct gathered *vector = first; vector < end; vector++) {
                __m512i picks = _mm512_loadu_si512(vector->picks);
                __m512i bytes =
                    _mm512_mask_blend_epi16(0xaaaaaaaa, pick_bytes(channels[0], picks, channels[1]),
                                            pick_bytes(channels[2], picks, channels[3]));
                _mm512_store_si512(bundle + vector->offset,
                                   flips ^ _mm512_maskz_mov_epi8(vector->inside, bytes));
            }
        }
    }
}
