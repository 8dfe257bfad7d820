/*
 * Staging a map so small that each channel is one load. Every staged vector is then a shuffle of a
 * bundle's or a plane's loads, so unfolding costs little.
 */
#include "engine/kernels/avx512/conv.h"

struct gathered {
    uint8_t picks[VECTOR]; /* from two channels; the other two take the same */
    uint64_t inside;
    size_t offset;
};

static void pick_pixels(const struct vnni_layout *layout, int32_t phase, int32_t index,
                        struct gathered *vector)
{
    const struct conv_layout *planes = &layout->planes;
    const int32_t lanes = pixel_bytes(layout), first = index * VECTOR / lanes;
    const struct conv_axis *y = &planes->y, *x = &planes->x;
    for (int32_t i = 0; i < VECTOR / lanes; i++) {
        int64_t row =
            phase_origin(y, phase / x->phases) + (int64_t)((first + i) / planes->pitch) * y->stride;
        int64_t column =
            phase_origin(x, phase % x->phases) + (int64_t)((first + i) % planes->pitch) * x->stride;
        if (row < 0 || row >= y->in || column < 0 || column >= x->in)
            continue;
        vector->inside |= first_lanes(lanes) << lanes * i;
        for (int lane = 0; lane < lanes; lane++)
            vector->picks[lanes * i + lane] = (uint8_t)(row * x->in + column + lane % 2 * VECTOR);
    }
}

const struct gathered *vnni_gather_list(struct pool *pool, const struct vnni_layout *layout,
                                        struct error *err)
{
    const struct conv_layout *planes = &layout->planes;
    const int32_t each = gathered_vectors(layout),
                  count = each * planes->y.phases * planes->x.phases;
    struct gathered *list = POOL_NEW(pool, struct gathered, count, err);
    for (int32_t i = 0; list && i < count; i++) {
        pick_pixels(layout, i / each, i % each, &list[i]);
        list[i].offset = (size_t)plane_index(planes, i / each, 0) * (size_t)planes->bundle_stride +
                         (size_t)(i % each) * VECTOR;
    }
    return list;
}

ALWAYS_INLINE void gather(const struct layer_call *call, const struct vnni_conv *conv,
                          int32_t section, uint8_t *to, int lanes)
{
    const struct vnni_layout *layout = &conv->layout;
    const struct conv_layout *planes = &layout->planes;
    const int64_t area = (int64_t)planes->y.in * planes->x.in;
    const uint64_t in_channel = first_lanes(area);
    const __m512i flips = _mm512_set1_epi8((char)planes->flip);
    const struct gathered *first = conv->gathered, *end = first + gathered_vectors(layout) *
                                                                      planes->y.phases *
                                                                      planes->x.phases;
    const size_t group_bytes = layout->group_bytes,
                 bundle_bytes = (size_t)lanes * (size_t)planes->bundle_stride;
    const size_t phase_bytes = (size_t)(planes->channels / lanes) * bundle_bytes;
    const uint8_t *in = call->in[0] + area * planes->channels * layout->section_groups * section;
    for (int32_t groups = section_groups(layout, section); groups > 0;
         groups--, to += group_bytes) {
        for (uint8_t *bundle = to; bundle < to + phase_bytes;
             bundle += bundle_bytes, in += lanes * area) {
            __m512i channels[4];
            UNROLLED for (int i = 0; i < lanes; i++) channels[i] =
                load_lanes(in_channel, in, i * area);
            for (const struct gathered *vector = first; vector < end; vector++) {
                __m512i picks = _mm512_loadu_si512(vector->picks);
                __m512i bytes = lanes == 1
                                    ? pick_bytes_of_one(channels[0], picks)
                                    : _mm512_mask_blend_epi16(
                                          0xaaaaaaaa, pick_bytes(channels[0], picks, channels[1]),
                                          pick_bytes(channels[2], picks, channels[3]));
                _mm512_store_si512(bundle + vector->offset,
                                   flips ^ _mm512_maskz_mov_epi8(vector->inside, bytes));
            }
        }
    }
}

void vnni_gather(const struct layer_call *call, const struct vnni_conv *conv, int32_t section,
                 uint8_t *to)
{
    if (conv->layout.method == METHOD_BUNDLES)
        gather(call, conv, section, to, 4);
    else
        gather(call, conv, section, to, 1);
}
