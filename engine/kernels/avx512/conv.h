/*
 * Convolution and Deconv2D with VNNI. Planes, bundles, rows, bands and slabs are as
 * ../vector/conv.h has them, and either axis may be unfolded. vpdpbusd wants four staged bytes side
 * by side for each pixel, and there are five ways to get them:
 *
 *   bundles  Staging interleaves four planes, and eight rows share each load. For dense layers.
 *   singles  The kernel interleaves any four taps as it goes. That runs at half the rate, but
 *            multiplies no zero at all, so it wins where most weights are zero.
 *   triples  Four neighbours in a plane are side by side already, and hold two outputs' three taps.
 *            For the depthwise layers that depthwise.c and upsample.c decline.
 *   strips   Singles, but from aligned loads, which are faster. Each lane of a vector owns a strip
 *            of four pixels. A tile's taps are first copied to a *panel*, which has a vector for
 *            each column of each row that a lane's windows cover.
 *   quads    Strips, but a lane owns two by two pixels, and a fused pooling is their maximum. The
 *            even and the odd rows are staged apart, as if the stride were two.
 *
 * Small groups are staged and run together, as a *section*. Since every row says where its pixels
 * are, the kernels need not know of groups.
 *
 * The weights of a row (of eight rows, with bundles) in a slab are a stream of words:
 *
 *   stream  the number of entries for the high digit and for the low one, and those entries
 *   entry   bundles: an offset, and four weights for each row
 *           singles, strips and quads: four weights, and their offsets in 16 bits each
 *           triples: three weights and a zero, the same a byte higher, and an offset
 *
 * A weight is high * 256 + low in signed bytes, and entries of zeros are left out. Of 8-bit weights
 * only a few outliers exceed a signed byte. Their excess is one more entry among the low digit's.
 */
#pragma once

#include "engine/kernels/avx512/emitter.h"
#include "engine/kernels/avx512/pieces.h"
#include "engine/kernels/vector/conv.h"

enum vnni_method {
    METHOD_BUNDLES,
    METHOD_SINGLES,
    METHOD_TRIPLES,
    METHOD_STRIPS,
    METHOD_QUADS,
    METHOD_COUNT
};

enum {
    DENSE_ROWS = 8,
    DENSE_WORDS = 1 + DENSE_ROWS,
    ROW_WORDS = 3,    /* of the other entries */
    TILE_VECTORS = 4, /* at most */
    FEW_PIXELS = 4,   /* so many past a whole block have a kernel of their own */
    MAX_PANEL_HALO = 8,
    QUAD_COLUMNS = 4,
    DIGIT_BITS = 8,
    STREAM_AHEAD = 4096,   /* on a small map each weight is used once, and comes from far away */
    NEAR_BYTES = 32 << 10, /* that stay in the first-level cache */
    FAR_BYTES = 400 << 10, /* and in the second */
    LARGEST_WEIGHT = (INT8_MAX << DIGIT_BITS) + INT8_MAX,
};

struct vnni_layout {
    struct conv_layout planes; /* as far as `batches`, with batches counted in a section */
    enum vnni_method method;
    int32_t section_groups, sections;
    size_t group_bytes; /* staged */
    bool has_digits;    /* or else all entries are the low digit's */
    size_t band_sums;   /* of a row, if they wait to be pooled, interleaved or joined */
    size_t vectors;     /* that the layer emits, at most */
    size_t starts_at, panel_at, sums_at, band_at, spare_at, worker_bytes, emitter_at;
    uint64_t scratch_bytes;
    double cycles; /* predicted, for the whole layer */
};

/* What a model that was fitted on Zen 5 predicts for the whole layer. */
double vnni_cycles(const struct vnni_layout *layout, const struct piecing *piecing,
                   const struct weight_sample *weights, const struct window *window);

/* Tries each method, unfolding and height of band. False if none suits. */
bool vnni_lay_out(const struct kernel_request *request, struct vnni_layout *layout);

/* The order in which sums are emitted. */
static inline enum sum_order emitted_order(const struct vnni_layout *layout)
{
    return layout->method == METHOD_BUNDLES || layout->method == METHOD_QUADS || layout->band_sums
               ? ORDER_PLAIN
           : layout->method == METHOD_SINGLES ? ORDER_UNPACKED
                                              : ORDER_STRIDED;
}

static inline bool has_panel(const struct vnni_layout *layout)
{
    return layout->method == METHOD_STRIPS || layout->method == METHOD_QUADS;
}

/* Staged pixels from one lane of a panel to the next. */
static inline int panel_step(const struct vnni_layout *layout)
{
    return layout->method == METHOD_QUADS ? 2 : 4;
}

/* For each plane. */
static inline int32_t panel_rows(const struct vnni_layout *layout)
{
    return distance_rank(&layout->planes.y, layout->planes.y.kernel - 1) + 1;
}

static inline size_t panel_plane_bytes(const struct vnni_layout *layout)
{
    return (size_t)(panel_rows(layout) * (panel_step(layout) + layout->planes.x.halo)) * VECTOR;
}

/* Of sums, for one row. A panel's tiles have two or four, and its last may run over the band. */
static inline int32_t band_vectors(const struct vnni_layout *layout, int32_t rows)
{
    size_t pixels = band_pixels(&layout->planes, rows);
    return (int32_t)(has_panel(layout)
                         ? 2 * DIVIDE_UP(pixels, (size_t)panel_step(layout) * VECTOR / 2)
                         : DIVIDE_UP(pixels, VECTOR));
}

/* Staged bytes for each pixel of a bundle or a plane. */
static inline int32_t pixel_bytes(const struct vnni_layout *layout)
{
    return layout->method == METHOD_BUNDLES ? 4 : 1;
}

static inline int32_t section_groups(const struct vnni_layout *layout, int32_t section)
{
    return MIN(layout->section_groups, layout->planes.groups - section * layout->section_groups);
}

static inline size_t staged_pixels(const struct conv_layout *planes, int32_t rows)
{
    return band_pixels(planes, rows + planes->y.halo) + (size_t)planes->x.halo;
}

/* Whether conv_gather.c stages it. */
static inline bool gathers(const struct vnni_layout *layout)
{
    const struct conv_layout *planes = &layout->planes;
    return !has_panel(layout) && planes->bands == 1 &&
           planes->channels % pixel_bytes(layout) == 0 &&
           (int64_t)planes->y.in * planes->x.in <= VECTOR;
}

/* For each plane or bundle. */
static inline int32_t gathered_vectors(const struct vnni_layout *layout)
{
    const struct conv_layout *planes = &layout->planes;
    return (int32_t)DIVIDE_UP(
        staged_pixels(planes, planes->band_rows) * (size_t)pixel_bytes(layout), VECTOR);
}

/*
 * On the smallest maps several rows share a vector of outputs. Each row's sums then overwrite what
 * the last one's ran over, so one kernel must write them all.
 */
static inline bool joins_rows(const struct vnni_layout *layout)
{
    const struct conv_layout *planes = &layout->planes;
    size_t pixels = band_pixels(planes, planes->band_rows);
    return layout->method == METHOD_BUNDLES && planes->bands == 1 &&
           planes->pitch == planes->x.out && pixels <= 2 * BLOCK &&
           (pixels <= BLOCK || pixels > BLOCK + FEW_PIXELS);
}

static inline struct piecing staging_piecing(const struct conv_layout *planes)
{
    return piecing_for(planes->pitch, (int64_t)planes->y.stride * planes->x.in, planes->x.stride,
                       0);
}

struct panel_picks {
    uint8_t even[VECTOR], extra[MAX_PANEL_HALO][VECTOR];
};

struct vnni_conv {
    struct vnni_layout layout;
    const uint32_t **batches; /* of each section: by slab and then row, the streams */
    uint32_t *corrections;
    const struct stager *stager;
    const struct gathered *gathered; /* in its place, on a small map */
    struct panel_picks picks;
    const struct outlet *outlets[2]; /* for any band, and for the last */
};

bool vnni_pack(const struct kernel_request *request, struct vnni_conv *conv, struct error *err);

const struct stager *vnni_stager_create(struct pool *pool, const struct vnni_layout *layout,
                                        struct error *err);

void vnni_stage(const struct layer_call *call, const struct vnni_conv *conv, int32_t section,
                int32_t band, uint8_t *to);

const struct gathered *vnni_gather_list(struct pool *pool, const struct vnni_layout *layout,
                                        struct error *err);
void vnni_gather(const struct layer_call *call, const struct vnni_conv *conv, int32_t section,
                 uint8_t *to);

void vnni_run(struct layer_call *call);

/* Some rows on a band's pixels. */
struct pixel_batch {
    const struct vnni_layout *layout;
    const uint32_t *streams;
    const uint8_t *staged;
    int32_t rows, pixels, vectors;
    int32_t planes; /* staged, of all its groups */
    const struct panel_picks *picks;
    uint8_t *panel;
    const int32_t *starts; /* by row */
    int32_t *sums;         /* room for a tile's, by row and vector */
    int32_t *band;         /* if the sums are to wait there, in the order of their pixels */
    struct emitter *emitter;
    struct emit_target target;
};

void vnni_multiply_bundles(const struct pixel_batch *batch);
void vnni_multiply_rows(const struct pixel_batch *batch); /* by the other methods */

void vnni_panel_picks(const struct vnni_layout *layout, struct panel_picks *picks);
void vnni_fill_panel(const struct pixel_batch *batch, const uint8_t *from, int32_t count);

struct waiting_band {
    const struct vnni_layout *layout;
    struct band band;
    int32_t first_row, rows;
    const int32_t *sums;
    int32_t *spare;
    const struct outlet *outlets;
    struct shape shape; /* of the layer's output */
    uint8_t *out;
};

void vnni_emit_pooled(struct emitter *emitter, const struct waiting_band *waiting);
void vnni_emit_interleaved(struct emitter *emitter, const struct waiting_band *waiting);
