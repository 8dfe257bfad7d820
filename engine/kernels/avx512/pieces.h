/*
 * A plane whose pixel (row, column) comes from byte row * row_apart + column * step of another, cut
 * into *pieces* that each take one or two loads and a shuffle. A piece is several whole rows of a
 * small map, or part of a row of a large one. Staging and pooling both go by pieces.
 */
#pragma once

#include "engine/kernels/avx512/bytes64.h"

struct piecing {
    int64_t pitch, row_apart, step;
    int32_t lanes;   /* that a piece fills */
    int32_t advance; /* pixels from one piece to the next; 0 where each row starts a piece */
    bool wide;       /* a piece takes two loads */
    uint8_t picks[VECTOR];
};

struct piece {
    int64_t from; /* in the source */
    int32_t to;   /* the first pixel */
};

/* Each pixel also needs the `extra` bytes after its own, fewer than 64. */
struct piecing piecing_for(int32_t pitch, int64_t row_apart, int32_t step, int32_t extra);

int32_t piecing_count(const struct piecing *piecing, size_t pixels);
struct piece piecing_piece(const struct piecing *piecing, int32_t index);

/* The piece's lanes that are in columns, or rows, from `first` to before `end`. */
uint64_t piece_columns(const struct piecing *piecing, struct piece piece, int32_t first,
                       int32_t end);

static inline uint64_t piece_rows(const struct piecing *piecing, struct piece piece, int32_t first,
                                  int32_t end)
{
    return lanes_between(first * piecing->pitch - piece.to, end * piecing->pitch - piece.to);
}
