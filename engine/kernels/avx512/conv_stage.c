/* From a band of a convolution's input to its planes or bundles, piece by piece. */
#include "engine/kernels/avx512/conv.h"

struct plane_source {
    int64_t from; /* in its group's input */
    size_t masks; /* the index of its phase's first */
};

struct stager {
    uint8_t picks[VECTOR];
    bool wide;
    int32_t counts[2]; /* of pieces, in any band and in the last */
    struct piece *pieces;
    int64_t after; /* how far a plane's loads reach from its start */
    struct plane_source *sources;
    uint64_t *masks; /* by band, phase and piece: the lanes that are no padding */
};

static void mask_phase(const struct vnni_layout *layout, const struct piecing *piecing,
                       struct stager *stager, int32_t phase)
{
    const struct conv_layout *planes = &layout->planes;
    enum sum_order order = layout->method == METHOD_BUNDLES ? ORDER_UNPACKED : ORDER_PLAIN;
    size_t count = (size_t)stager->counts[0],
           phases = (size_t)planes->y.phases * (size_t)planes->x.phases;
    struct inside columns =
        conv_axis_inside(&planes->x, phase % planes->x.phases, 0, planes->pitch);
    for (size_t i = 0; i < count; i++) {
        uint64_t across = piece_columns(piecing, stager->pieces[i], columns.first, columns.end);
        uint64_t ordered = accumulator_lanes(order, across);
        for (int32_t band = 0; band < planes->bands; band++) {
            struct inside rows =
                conv_axis_inside(&planes->y, phase / planes->x.phases, band * planes->band_rows,
                                 planes->band_rows + planes->y.halo + VECTOR);
            uint64_t lanes = across & piece_rows(piecing, stager->pieces[i], rows.first, rows.end);
            stager->masks[((size_t)band * phases + (size_t)phase) * count + i] =
                lanes == across ? ordered : accumulator_lanes(order, lanes);
        }
    }
}

/* Lanes past the last plane repeat it; their weights are zero. */
static void list_sources(const struct vnni_layout *layout, struct stager *stager, int64_t furthest)
{
    const struct conv_layout *planes = &layout->planes;
    int64_t area = (int64_t)planes->y.in * planes->x.in;
    for (int32_t i = 0; i < planes->planes; i++) {
        int32_t phase = i / planes->channels, channel = i % planes->channels;
        int64_t from = channel * area +
                       (int64_t)phase_origin(&planes->y, phase / planes->x.phases) * planes->x.in +
                       phase_origin(&planes->x, phase % planes->x.phases);
        stager->sources[plane_index(planes, phase, channel)] =
            (struct plane_source){from, (size_t)phase * (size_t)stager->counts[0]};
    }
    for (int32_t i = planes->planes; i < planes->bundles * pixel_bytes(layout); i++)
        stager->sources[i] = stager->sources[i - 1];
    stager->after = furthest + (stager->wide ? 2 : 1) * VECTOR;
}

const struct stager *vnni_stager_create(struct pool *pool, const struct vnni_layout *layout,
                                        struct error *err)
{
    const struct conv_layout *planes = &layout->planes;
    struct piecing piecing = staging_piecing(planes);
    struct stager stager = {.wide = piecing.wide};
    /* Shuffled so beforehand, pixels come out of the interleaving in their own order. */
    for (int i = 0; i < VECTOR; i++) {
        stager.picks[i] =
            piecing.picks[layout->method == METHOD_BUNDLES ? accumulator_of_pixel(ORDER_UNPACKED, i)
                                                           : i];
    }
    stager.counts[0] = piecing_count(&piecing, staged_pixels(planes, planes->band_rows));
    stager.counts[1] =
        piecing_count(&piecing, staged_pixels(planes, band_at(planes, 0, planes->bands - 1).rows));
    int32_t phases = planes->y.phases * planes->x.phases;
    stager.pieces = POOL_NEW(pool, struct piece, stager.counts[0], err);
    stager.sources =
        POOL_NEW(pool, struct plane_source, planes->bundles * pixel_bytes(layout), err);
    stager.masks =
        POOL_NEW(pool, uint64_t, (uint64_t)planes->bands * phases * stager.counts[0], err);
    if (!stager.pieces || !stager.sources || !stager.masks)
        return NULL;
    int64_t furthest = 0;
    for (int32_t i = 0; i < stager.counts[0]; i++) {
        stager.pieces[i] = piecing_piece(&piecing, i);
        furthest = MAX(furthest, stager.pieces[i].from);
    }
    for (int32_t phase = 0; phase < phases; phase++)
        mask_phase(layout, &piecing, &stager, phase);
    list_sources(layout, &stager, furthest);
    return pool_copy(pool, &stager, sizeof stager, err);
}

enum shuffle {
    SHUFFLE_UNPADDED, /* of one load, for unsigned planes without padding */
    SHUFFLE_NARROW,
    SHUFFLE_WIDE,
};

struct staging {
    const uint8_t *in;
    int64_t size; /* of the whole input */
    const struct piece *pieces;
    size_t count;
    const uint64_t *masks;
    __m512i picks, flips;
    int64_t ahead; /* to the input that is staged a little later */
};

/* Only planes near the ends of the tensor need the `careful` copy of the loop. */
ALWAYS_INLINE __m512i load_source(const struct staging *staging, int64_t at, bool careful)
{
    return careful ? load_lanes(lanes_between(-at, staging->size - at), staging->in, at)
                   : _mm512_loadu_si512(staging->in + at);
}

ALWAYS_INLINE void stage_bundle(const struct staging *staging, const struct plane_source *sources,
                                int64_t from, uint8_t *to, int lanes, enum shuffle shuffle,
                                bool careful)
{
    const bool wide = shuffle == SHUFFLE_WIDE;
    int64_t starts[4];
    const uint64_t *masks[4];
    UNROLLED for (int lane = 0; lane < lanes; lane++)
    {
        starts[lane] = from + sources[lane].from;
        masks[lane] = staging->masks + sources[lane].masks;
    }
    for (size_t i = 0; i < staging->count; i++) {
        const struct piece piece = staging->pieces[i];
        __m512i planes[4], bundles[QUARTERS];
        UNROLLED for (int lane = 0; lane < lanes; lane++)
        {
            int64_t at = starts[lane] + piece.from;
            prefetch_at(staging->in, at + staging->ahead);
            if (wide)
                prefetch_at(staging->in, at + staging->ahead + VECTOR);
            __m512i first = load_source(staging, at, careful);
            __m512i picked =
                wide ? pick_bytes(first, staging->picks, load_source(staging, at + VECTOR, careful))
                     : pick_bytes_of_one(first, staging->picks);
            if (shuffle != SHUFFLE_UNPADDED)
                picked = staging->flips ^ _mm512_maskz_mov_epi8(masks[lane][i], picked);
            planes[lane] = picked;
        }
        if (lanes == 4)
            interleave_planes(planes, bundles);
        UNROLLED for (int k = 0; k < lanes; k++) _mm512_storeu_si512(
            to + (size_t)piece.to * lanes + VECTOR * k, lanes == 4 ? bundles[k] : planes[0]);
    }
}

ALWAYS_INLINE void stage_section(const struct layer_call *call, const struct vnni_conv *conv,
                                 int32_t section, int32_t band, uint8_t *to, int lanes,
                                 enum shuffle shuffle)
{
    const struct conv_layout *planes = &conv->layout.planes;
    const struct stager *stager = conv->stager;
    size_t band_masks =
        (size_t)planes->y.phases * (size_t)planes->x.phases * (size_t)stager->counts[0];
    const struct staging staging = {call->in[0],
                                    (int64_t)shape_count(call_input(call, 0)->shape),
                                    stager->pieces,
                                    (size_t)stager->counts[band == planes->bands - 1],
                                    stager->masks + (size_t)band * band_masks,
                                    _mm512_loadu_si512(stager->picks),
                                    _mm512_set1_epi8((char)planes->flip),
                                    (int64_t)lanes * planes->y.in * planes->x.in};
    const int64_t group_size = (int64_t)planes->channels * planes->y.in * planes->x.in;
    const int64_t last_safe = staging.size - stager->after;
    int64_t from = section * group_size * conv->layout.section_groups +
                   (int64_t)band * planes->band_rows * planes->y.stride * planes->x.in;
    const struct plane_source *first = stager->sources, *end = first + planes->bundles * lanes;
    const size_t bundle_bytes = (size_t)planes->bundle_stride * lanes;
    for (int32_t groups = section_groups(&conv->layout, section); groups > 0;
         groups--, from += group_size) {
        for (const struct plane_source *sources = first; sources < end;
             sources += lanes, to += bundle_bytes) {
            bool careful = false;
            UNROLLED for (int lane = 0; lane < lanes; lane++) careful |=
                (from + sources[lane].from < 0) | (from + sources[lane].from > last_safe);
            if (careful)
                stage_bundle(&staging, sources, from, to, lanes, shuffle, true);
            else
                stage_bundle(&staging, sources, from, to, lanes, shuffle, false);
        }
    }
}

void vnni_stage(const struct layer_call *call, const struct vnni_conv *conv, int32_t section,
                int32_t band, uint8_t *to)
{
    bool bundled = conv->layout.method == METHOD_BUNDLES;
    if (bundled && conv->stager->wide)
        stage_section(call, conv, section, band, to, 4, SHUFFLE_WIDE);
    else if (bundled && conv->layout.planes.in_place && !conv->layout.planes.flip)
        stage_section(call, conv, section, band, to, 4, SHUFFLE_UNPADDED);
    else if (bundled)
        stage_section(call, conv, section, band, to, 4, SHUFFLE_NARROW);
    else if (conv->stager->wide)
        stage_section(call, conv, section, band, to, 1, SHUFFLE_WIDE);
    else
        stage_section(call, conv, section, band, to, 1, SHUFFLE_NARROW);
}
