/*
 * Convolutions whose vectors run along channels: Winograd's, and depthwise ones. Small maps fill
 * such vectors as well as large ones, and a window is only a list of offsets. Tensors are planar,
 * so a layer transposes on its way in and out. A *block* is the channels of one vector of 16-bit
 * words.
 *
 * These are the inner loops, which is all that differs between instruction sets.
 */
#pragma once

#include "engine/kernels/micro/micro.h"

enum {
    TAPS = 3,                 /* along each side of a plane's kernel */
    TILE = 4,                 /* outputs along each side of a tile */
    POINTS = TILE + TAPS - 1, /* inputs along each side */
    PRODUCTS = POINTS * POINTS,
    DEPTHWISE_ROWS = 4, /* of outputs, that are summed at once */
    LINE = 64,          /* of the caches */
};

/* Copies a rectangle of each of some channels, with zeros for what lies outside them. */
struct padding {
    const uint8_t *tensor;
    ptrdiff_t tensor_bytes, channel_apart, row_apart;
    ptrdiff_t first; /* where column 0 of the first row inside would be */
    int32_t channels, stride;
    int32_t rows, first_row, end_row; /* these two are the rows inside */
    int32_t columns, first_column, end_column;
    uint8_t flip; /* makes an element a signed byte */
    size_t plane_bytes;
};

/* A tile's first pixel among the staged ones and among the outputs, and how much of it exists. */
struct tile_place {
    uint32_t staged, output;
    uint16_t rows, columns;
};

/* Some tiles of a patch. `down` and `across` are the pixels between a tile's rows and columns. */
struct tiles {
    const struct tile_place *places;
    int32_t count;
    size_t down, across;
};

/* A chunk of tiles, times a slab of one block's weights. */
struct product {
    const uint8_t *inputs; /* by point, vector of planes and tile */
    size_t point_apart, vector_apart;
    const uint8_t *weights; /* by point and plane */
    int32_t planes, tiles;
    int32_t *sums; /* by tile and point */
    bool adds;     /* to the sums of earlier slabs */
    /* The next slab's weights come from far away. Each point fetches so many bytes of them. */
    uintptr_t ahead;
    size_t ahead_bytes;
};

ALWAYS_INLINE void fetch_ahead(struct product *product)
{
    for (uintptr_t end = product->ahead + product->ahead_bytes; product->ahead != end;
         product->ahead += LINE)
        __builtin_prefetch((const void *)product->ahead, 0, 2);
}

/* A block's DEPTHWISE_ROWS rows of outputs. */
struct depthwise_rows {
    const uint8_t *staged;             /* the row under their first taps */
    int32_t in_width, out_width, left; /* `left` is the column under them */
    struct window window;
    const uint8_t *weights; /* by column and tap */
    const int32_t *starts;
    int32_t *accumulators;
};

/* The taps that share their loads: a column of the usual windows, or else a single tap. */
static inline int32_t depthwise_column_taps(const struct window *window)
{
    const bool square = window->kw == window->kh && window->sw == window->sh;
    const bool usual = (window->kh == 3 || window->kh == 5) && window->sh <= 2 && window->dw == 1 &&
                       window->dh == 1;
    return square && usual ? window->kh : 1;
}

/* The cost of each of Winograd's steps, in the unit of the instruction set's other convolutions. */
struct winograd_costs {
    float staged_pixel, input_tile; /* for a vector of planes */
    float plane, slab, output_tile; /* for a tile of a block */
    float weights;                  /* to transform a plane of a block */
};

struct channelwise_loops {
    int32_t lanes;   /* channels in a block */
    int32_t pairing; /* planes or taps whose weights lie side by side */

    int32_t plane_unit;  /* `multiply` takes a multiple of this */
    int32_t chunk_tiles; /* and at most so many tiles */
    int32_t slab_planes; /* a multiple of `lanes` */
    struct winograd_costs costs;

    /* May write a vector past the end of each plane. */
    void (*pad)(const struct padding *padding, uint8_t *planes);

    /* From `lanes` planes of signed bytes to a vector of words for each pixel, BLOCK at a time. */
    void (*interleave)(const uint8_t *planes, size_t plane_bytes, size_t pixels, uint8_t *staged);

    /* Writes a vector for each point and tile. */
    void (*transform_inputs)(const uint8_t *staged, struct tiles tiles, uint8_t *to,
                             size_t point_apart);

    /* From vectors by plane and tap to vectors by point and plane. */
    void (*transform_weights)(const uint8_t *taps, int32_t planes, uint8_t *to);

    void (*multiply)(const struct product *product);

    /* Writes `lanes` accumulators for each output that exists. */
    void (*transform_outputs)(const int32_t *sums, struct tiles tiles, const int32_t *starts,
                              int32_t *accumulators);

    /*
     * AVX-512 has a depthwise kernel of its own, and lacks these two.
     *
     * Like `interleave`, in the order that `multiply_depthwise` needs. It touches exactly `pixels`
     * pixels, unless they are fewer than BLOCK.
     */
    void (*interleave_halves)(const uint8_t *planes, size_t plane_bytes, size_t pixels,
                              uint8_t *staged, enum dtype dtype);

    void (*multiply_depthwise)(const struct depthwise_rows *rows);

    /* The 2x2 maximum, where a last window may overhang. It can work in place. */
    void (*pool)(const int32_t *accumulators, struct shape in, struct shape out, int32_t *to);

    /* From accumulators by pixel to `lanes` planes of bytes. It writes at least BLOCK pixels. */
    void (*narrow)(const int32_t *accumulators, size_t pixels, const struct narrowing *narrowing,
                   uint8_t *planes, size_t plane_bytes);

    /* Copies exactly `length` bytes of each of `count` planes. */
    void (*copy)(const uint8_t *from, size_t from_apart, uint8_t *to, size_t to_apart,
                 int32_t count, size_t length);
};

/* A line between the points of a slab's weights keeps them in different sets of the cache. */
enum { WEIGHT_POINT_GAP = LINE };

static inline size_t weight_point_bytes(int32_t planes, int32_t lanes)
{
    return (size_t)planes * (size_t)lanes * sizeof(int16_t) + WEIGHT_POINT_GAP;
}

extern const struct channelwise_loops channelwise_avx2, channelwise_avx512, channelwise_neon;
