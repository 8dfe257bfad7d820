/* From staged planes to a tile's panel, which conv.h describes. */
#include "engine/kernels/avx512/conv.h"

/* The kernel's interleaving is its own inverse, so this order comes out of it plain. */
static int lane_at(int byte)
{
    return accumulator_of_pixel(ORDER_UNPACKED, byte);
}

void vnni_panel_picks(const struct vnni_layout *layout, struct panel_picks *picks)
{
    const int step = panel_step(layout);
    for (int byte = 0; byte < VECTOR; byte++) {
        picks->even[byte] = (uint8_t)(2 * lane_at(byte));
        for (int extra = 0; extra < MAX_PANEL_HALO; extra++) {
            int lane = lane_at(byte) + 1 + extra / step;
            picks->extra[extra][byte] =
                (uint8_t)(lane < VECTOR ? lane_at(lane)
                                        : VECTOR + (lane - VECTOR) * step + extra % step);
        }
    }
}

/* Transposes four by four bytes in each 128 bits, and then four by four words across the vectors.
 */
ALWAYS_INLINE void split_in_four(const uint8_t *from, __m512i columns[4])
{
    const __m512i picks = _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400);
    __m512i words[4], pairs[4];
    UNROLLED for (int i = 0; i < 4; i++) words[i] =
        _mm512_shuffle_epi8(_mm512_loadu_si512(from + VECTOR * i), picks);
    UNROLLED for (int i = 0; i < 4; i += 2)
    {
        pairs[i] = _mm512_unpacklo_epi32(words[i], words[i + 1]);
        pairs[i + 1] = _mm512_unpackhi_epi32(words[i], words[i + 1]);
    }
    UNROLLED for (int i = 0; i < 2; i++)
    {
        columns[2 * i] = _mm512_unpacklo_epi64(pairs[i], pairs[i + 2]);
        columns[2 * i + 1] = _mm512_unpackhi_epi64(pairs[i], pairs[i + 2]);
    }
}

ALWAYS_INLINE void fill_row(const uint8_t *from, __m512i even, const __m512i *extras, __m512i *to,
                            int step, int halo)
{
    __m512i columns[4];
    if (step == 4) {
        split_in_four(from, columns);
    } else {
        __m512i left = _mm512_loadu_si512(from), right = _mm512_loadu_si512(from + VECTOR);
        columns[0] = pick_bytes(left, even, right);
        columns[1] = pick_bytes(left, even | _mm512_set1_epi8(1), right);
    }
    UNROLLED for (int i = 0; i < step; i++) to[i] = columns[i];
    /* The further columns are those again, a lane or two on. */
    const __m512i after = _mm512_loadu_si512(from + VECTOR * step);
    UNROLLED for (int i = 0; i < MAX_PANEL_HALO; i++) if (i < halo) to[step + i] =
        pick_bytes(columns[i % step], extras[i], after);
}

ALWAYS_INLINE void fill_rows(const struct pixel_batch *batch, const uint8_t *from, int32_t count,
                             int step, int halo)
{
    const struct conv_layout *planes = &batch->layout->planes;
    const __m512i even = _mm512_loadu_si512(batch->picks->even);
    const size_t plane_apart = (size_t)planes->bundle_stride;
    const size_t apart =
        (size_t)planes->pitch * (size_t)(planes->y.stride == 1 ? planes->y.dilation : 1);
    const int32_t rows = panel_rows(batch->layout);
    __m512i extras[MAX_PANEL_HALO], *to = (void *)batch->panel;
    UNROLLED for (int i = 0; i < MAX_PANEL_HALO; i++) extras[i] =
        _mm512_loadu_si512(batch->picks->extra[i]);
    /* Quads take their rows in turn from the two phases of a channel. */
    const int32_t together = step == 2 ? 2 : 1;
    for (; count > 0; count -= together, from += (size_t)together * plane_apart)
        for (int32_t row = 0; row < rows; row++)
            for (int32_t i = 0; i < together; i++, to += step + halo)
                fill_row(from + (size_t)i * plane_apart + (size_t)row * apart, even, extras, to,
                         step, halo);
}

void vnni_fill_panel(const struct pixel_batch *batch, const uint8_t *from, int32_t count)
{
    const int halo = batch->layout->planes.x.halo;
    if (batch->layout->method == METHOD_QUADS)
        fill_rows(batch, from, count, 2, 2);
    else if (halo == 2)
        fill_rows(batch, from, count, 4, 2);
    else
        fill_rows(batch, from, count, 4, halo);
}
