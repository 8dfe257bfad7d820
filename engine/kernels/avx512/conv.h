/*
 * Convolution and Deconv2D with VNNI. Planes, bundles, rows, bands and slabs are as
 * ../vector/conv.h has them, and either axis may be unfolded. vpdpbusd wants four staged bytes side
 * by side for each pixel, and there are three ways to get them:
 *
 *   bundles  Staging interleaves four planes, and eight rows share each load. For dense layers.
 *   singles  The kernel interleaves any four taps as it goes. That runs at half the rate or a
 * little more, but multiplies no zero at all, so it wins where most weights are zero. triples  Four
 * neighbours in a plane are side by side already, and hold two outputs' three taps. For depthwise
 * layers, where no load can be shared.
 *
 * Small groups are staged and run together, as a *section*. Since every row says where its pixels
 * are, the kernels need not know of groups.
 *
 * The weights of a row (of eight rows, with bundles) in a slab are a stream of words:
 *
 *   stream  the number of entries for the high digit and for the low one, and those entries
 *   entry   bundles: an offset, and four weights for each row
 *           singles: four weights, and their offsets in 16 bits each
 *           triples: three weights and a zero, the same a byte higher, and an offset
 *
 * A weight is high * 256 + low in signed bytes. Entries of zeros are left out, so 8-bit weights,
 * of which only a few outliers have a high digit, pay next to nothing for it.
 */
#pragma once

#include "engine/kernels/avx512/pooling.h"
#include "engine/kernels/vector/conv.h"

enum method { METHOD_BUNDLES, METHOD_SINGLES, METHOD_TRIPLES, METHOD_COUNT };

enum {
    DENSE_ROWS = 8,
    DENSE_WORDS = 1 + DENSE_ROWS,
    ROW_WORDS = 3,     /* of the other entries */
    DENSE_VECTORS = 3, /* in a tile, at most */
    ROW_VECTORS = 4,
    FEW_PIXELS = 4, /* so many past a whole block have a kernel of their own */
    DIGIT_BITS = 8,
    NEAR_BYTES = 32 << 10, /* that stay in the first-level cache */
    FAR_BYTES = 400 << 10, /* and in the second */
    LARGEST_WEIGHT = (INT8_MAX << DIGIT_BITS) + INT8_MAX,
};

struct vnni_layout {
    struct conv_layout planes; /* as far as `batches`, with batches counted in a section */
    enum method method;
    int32_t section_groups, sections;
    size_t group_bytes; /* staged */
    bool recomputes;    /* to measure, where that is faster than keeping the accumulators */
    size_t band_bytes;  /* a row's output, while it waits to be pooled or interleaved */
    size_t starts_at, band_at, sums_at, worker_bytes, kept_at, batch_kept_bytes;
    uint64_t scratch_bytes;
    double cycles; /* predicted, for the whole layer */
};

/* Tries each method, unfolding and height of band. False if none suits. */
bool vnni_lay_out(const struct kernel_request *request, struct vnni_layout *layout);

static inline enum sum_order method_order(enum method method)
{
    return method == METHOD_BUNDLES   ? ORDER_PLAIN
           : method == METHOD_SINGLES ? ORDER_UNPACKED
                                      : ORDER_STRIDED;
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

static inline struct piecing staging_piecing(const struct conv_layout *planes)
{
    return piecing_for(planes->pitch, (int64_t)planes->y.stride * planes->x.in, planes->x.stride,
                       0);
}

/* Where a vector of a row's pixels goes. */
struct outlet {
    uint64_t outputs; /* the pixels that are no padding */
    uint64_t counted; /* their accumulators */
    uint64_t stored;  /* lanes, once those pixels are moved together */
    size_t offset;
};

struct vnni_conv {
    struct vnni_layout layout;
    const uint32_t **batches; /* of each section: by slab and then row, the streams */
    uint32_t *corrections;
    const struct stager *stager;
    /* For any band, and for the last. Outlets are by output phase and vector. */
    const struct outlet *outlets[2];
    const struct pooler *poolers[2];
};

bool vnni_pack(const struct kernel_request *request, struct vnni_conv *conv, struct error *err);

const struct stager *vnni_stager_create(struct pool *pool, const struct vnni_layout *layout,
                                        struct error *err);

void vnni_stage(const struct layer_call *call, const struct vnni_conv *conv, int32_t section,
                int32_t band, uint8_t *to);

void vnni_run(struct layer_call *call);

enum finish { FINISH_NOTHING, FINISH_MEASURE, FINISH_NARROW };

/* Some rows on some vectors of pixels. */
struct tile {
    const uint8_t *staged;
    int32_t rows, pixels, vectors;
    const int32_t *starts; /* by row; NULL to go on from `sums` */
    int32_t *sums;         /* by row and vector */
    bool keeps;            /* the sums must be written */

    enum finish finish;
    struct range64 *seen;
    const struct narrowing64 *narrowing;
    const struct outlet *outlets;
    size_t phase_apart; /* among the outlets; 0 unless there are four phases */
    bool compresses;
    uint8_t *out;
    size_t out_apart;
    size_t out_ahead; /* to what a later tile writes, which is fetched meanwhile */
};

/* Each runs the rows' streams and finishes the sums, and returns what follows the streams. */
typedef const uint32_t *multiply_fn(const struct tile *tile, const uint32_t *stream);
multiply_fn vnni_multiply_bundles, vnni_multiply_singles, vnni_multiply_triples;

/* Finishes sums that were kept. */
void vnni_finish(const struct tile *tile);

/* The same, for a range that no narrowing covers. */
void vnni_requantise(const struct tile *tile, enum sum_order order, const struct requant *requant);
