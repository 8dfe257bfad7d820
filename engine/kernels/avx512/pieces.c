#include "engine/kernels/avx512/pieces.h"

struct piecing piecing_for(int32_t pitch, int64_t row_apart, int32_t step, int32_t extra)
{
    struct piecing piecing = {pitch, row_apart, step};
    /* If the rows follow on in the source too, a piece can start anywhere. */
    bool seamless = row_apart == (int64_t)pitch * step;
    for (; piecing.lanes < VECTOR; piecing.lanes++) {
        int32_t row = piecing.lanes / pitch, column = piecing.lanes % pitch;
        int64_t pick = row * row_apart + (int64_t)column * step;
        if (pick + extra >= 2 * VECTOR)
            break;
        piecing.picks[piecing.lanes] = (uint8_t)pick;
        piecing.wide |= pick + extra >= VECTOR;
    }
    piecing.advance = seamless ? piecing.lanes : piecing.lanes / pitch * pitch;
    return piecing;
}

int32_t piecing_count(const struct piecing *piecing, size_t pixels)
{
    int64_t count = (int64_t)pixels, lanes = piecing->lanes;
    if (!piecing->advance)
        return (int32_t)(count / piecing->pitch * DIVIDE_UP(piecing->pitch, lanes) +
                         DIVIDE_UP(count % piecing->pitch, lanes));
    return count ? 1 + (int32_t)DIVIDE_UP(MAX(count - lanes, 0), piecing->advance) : 0;
}

struct piece piecing_piece(const struct piecing *piecing, int32_t index)
{
    int64_t pitch = piecing->pitch, in_row = DIVIDE_UP(pitch, piecing->lanes);
    int64_t to = piecing->advance ? (int64_t)index * piecing->advance
                                  : index / in_row * pitch + index % in_row * piecing->lanes;
    return (struct piece){to / pitch * piecing->row_apart + to % pitch * piecing->step,
                          (int32_t)to};
}

uint64_t piece_columns(const struct piecing *piecing, struct piece piece, int32_t first,
                       int32_t end)
{
    uint64_t lanes = 0;
    for (int64_t start = -(piece.to % piecing->pitch); start < VECTOR; start += piecing->pitch) {
        lanes |= lanes_between(start + first, start + MIN(end, piecing->pitch));
        if (!piecing->advance)
            break;
    }
    return lanes & first_lanes(piecing->lanes);
}
