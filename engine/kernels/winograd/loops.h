/* The inner loops of Winograd's convolution: all of it that differs between instruction sets. */
#pragma once

#include "engine/kernels/micro/micro.h"

enum {
    TAPS = 3,                 /* along each side of a plane's kernel */
    TILE = 4,                 /* outputs along each side of a tile */
    POINTS = TILE + TAPS - 1, /* inputs along each side */
    PRODUCTS = POINTS * POINTS,
    LINE = 64, /* of the caches */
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

/* The cost of each step, in the unit of the instruction set's other convolutions. */
struct winograd_costs {
    float staged_pixel, input_tile; /* for a vector of planes */
    float plane, slab, output_tile; /* for a tile of a block */
    float weights;                  /* to transform a plane of a block */
};

struct winograd_loops {
    int32_t lanes;       /* 16-bit words in a vector: planes of an input, and channels of a block */
    int32_t pairing;     /* planes whose weights lie side by side */
    int32_t plane_unit;  /* `multiply` takes a multiple of this */
    int32_t chunk_tiles; /* and at most so many tiles */
    int32_t slab_planes; /* a multiple of `lanes` */
    struct winograd_costs costs;

    /* May write a vector past the end of each plane. */
    void (*pad)(const struct padding *padding, uint8_t *planes);

    /* From `lanes` planes of signed bytes to a vector of words for each pixel, in whole blocks. */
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

    /* The 2x2 maximum, where a last window may overhang. It can work in place. */
    void (*pool)(const int32_t *accumulators, struct shape in, struct shape out, int32_t *to);

    /* From accumulators by pixel to `lanes` planes of bytes, in whole blocks. */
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

extern const struct winograd_loops winograd_avx2, winograd_avx512, winograd_neon;
