/*
 * Convolution and Deconv2D, by the tiling of engine/dsp/tiling.h. conv_pack.c does all that happens
 * at load. In a frame, conv_run.c walks the tiles, conv_kernels.c multiplies a piece,
 * conv_measure.c finds the range and conv_emit.c writes the output.
 */
#pragma once

#include "board/firmware/kernels/drivers.h"

struct dsp_conv {
    struct dsp_tiling tiling;
    uint8_t flip;          /* turns an input element into a staged byte */
    struct params weights; /* [group][row][tap] */
    uint32_t *corrections; /* by group and row: what flipping and the chunks' starts add; or NULL */

    const int32_t *offsets;       /* dense, which reads the weights where they are: of each tap */
    const uint32_t **streams;     /* sparse: by group, piece of rows and slab */
    const struct tap_pair *pairs; /* pairs: of all rows, and the first of each row */
    const int32_t *first_pairs;

    const int32_t *stored_taps; /* a deconvolution's: by phase and tap of the window */
};

enum { DSP_SPLIT_ZERO = 0x8000 };

/* Writes `count` weights of a deconvolution's row from tap `first` on, each + DSP_SPLIT_ZERO. */
void dsp_split_row(const struct dsp_conv *conv, const struct layer *layer, int32_t row,
                   int32_t first, int32_t count, uint16_t *to);

/* In the scratch: each row's start twice, the work space if L2 is too small, and what is kept. */
struct dsp_conv_scratch {
    size_t work_at, kept_at, bytes;
};
struct dsp_conv_scratch dsp_conv_scratch(const struct dsp_tiling *tiling);

void dsp_run_convolution(struct layer_call *call);

/* Where a run has got to. Rows count within the group, and pixels within the band's line. */
struct dsp_place {
    int32_t group, band_first, band_rows, line;
    int32_t slab;
    int32_t block_first, block_pixels;
    int32_t row, rows, pixel, pixels; /* the piece */
};

struct dsp_conv_run {
    const struct dsp_conv *conv;
    struct layer_call *call;
    const int32_t *starts;
    uint8_t *work;
    struct dsp_stage stage;
    struct dsp_place at;
    struct dsp_narrower narrower;

    /* While the range is measured */
    struct range passed, seen; /* `seen` is within `passed` */
    uint8_t *kept;             /* the next piece's place, or NULL */
    bool was_short;            /* the last piece fitted 16 bits */
};

/* Brings the block's pixels for the slab into L1. */
void dsp_conv_load_slab(const struct dsp_conv_run *run);

/* Adds the slab's products to the piece's acc[rows][pixels], which the first slab sets. */
void dsp_conv_multiply(const struct dsp_conv_run *run, int32_t *acc);

/* Widens the range by a finished piece, and keeps the piece if the run does. */
void dsp_conv_measure(struct dsp_conv_run *run, const int32_t *acc);

/* The next piece that was kept. */
const int32_t *dsp_conv_recall(struct dsp_conv_run *run);

/* Moves the bytes of a batch to the output: compacted, pooled or interleaved. */
void dsp_conv_emit(const struct dsp_conv_run *run, int32_t first_row, int32_t rows);
