/* What the drivers of the C66x kernels share. */
#pragma once

#include "board/firmware/kernels/loops.h"
#include "engine/dsp/layers.h"
#include "engine/kernels/isa.h"
#include "engine/kernels/reference/layers.h"

/* The parts of L1 and L2 that are memory rather than cache. They hold nothing between layers. */
struct dsp_l1 {
    _Alignas(8) int32_t acc[DSP_PIECE];
    union {
        int16_t halves[DSP_SPARE_BYTES / 2];
        uint8_t bytes[DSP_SPARE_BYTES];
    } spare;
    union {
        int16_t halves[DSP_PIXEL_BYTES / 2];
        uint8_t bytes[DSP_PIXEL_BYTES];
    } pixels;
};

#ifdef __TMS320C6X__
#include "board/memory_map.h"
_Static_assert(DSP_L1_BYTES <= L1D_SRAM_SIZE && DSP_L2_BYTES <= L2_SRAM_SIZE, "too little SRAM");
#define dsp_l1() ((struct dsp_l1 *)L1D_SRAM_ADDRESS)
#define dsp_l2() ((uint8_t *)L2_SRAM_ADDRESS)
#else
struct dsp_l1 *dsp_l1(void);
uint8_t *dsp_l2(void);
#endif

/* Each leaves the reference kernel in place where it cannot take the layer. */
typedef bool dsp_choose_fn(const struct kernel_request *request, struct kernel *kernel,
                           struct error *err);
dsp_choose_fn dsp_choose_convolution, dsp_choose_inner_product, dsp_choose_pooling;
dsp_choose_fn dsp_choose_linear, dsp_choose_table, dsp_choose_resize, dsp_choose_normalize;

void dsp_run_relu(struct layer_call *call);
void dsp_run_argmax(struct layer_call *call);
void dsp_run_strided_slice(struct layer_call *call);

/* What turns an element into an unsigned byte of the same order, and into a signed one. */
static inline uint8_t dsp_unsigned_flip(enum dtype dtype)
{
    return dtype == DTYPE_S8 ? 0x80 : 0;
}

static inline uint8_t dsp_signed_flip(enum dtype dtype)
{
    return dtype == DTYPE_S8 ? 0 : 0x80;
}

/* move.c */

struct dsp_rows {
    uint8_t *to;
    int to_pitch;
    const uint8_t *from;
    int from_pitch;
    int width, count;
};

/* to[x] = from[x * step] ^ flip, for rows of any width. */
void dsp_move(const struct dsp_rows *rows, int step, uint8_t flip);

static inline void dsp_move_run(uint8_t *to, const uint8_t *from, int count, uint8_t flip)
{
    dsp_move(&(struct dsp_rows){to, 0, from, 0, count, 1}, 1, flip);
}

/* A layer's planes, in the memory that they are staged to. */
struct dsp_stage {
    const struct dsp_planes *planes;
    uint8_t *memory;
    int32_t plane_bytes;
    uint8_t flip, padding;
    int32_t band_first;
    struct inside rows[DSP_MAX_PHASES], columns[DSP_MAX_PHASES]; /* that are no padding */
};

/* Takes the fields up to `padding`, and fills the planes with that. */
void dsp_stage_begin(struct dsp_stage *stage);

/* Stages a group's input for `rows` rows of outputs from `first` on. */
void dsp_stage_band(struct dsp_stage *stage, const uint8_t *input, int32_t first, int32_t rows);

/* From an output's own place in a channel's first plane to tap (i, j), where a plane is
 * `plane_bytes` and a row of distance `row_step` is `row_bytes`. */
struct dsp_strides {
    int32_t plane_bytes, row_step, row_bytes;
};
int32_t dsp_tap_offset(const struct dsp_planes *planes, struct dsp_strides strides, int32_t i,
                       int32_t j);

/* conv_kernels.c */

/* The pair kernel for any count from 1 up. */
void dsp_sum_pairs(int32_t *acc, const struct tap_pair *pairs, int32_t count, const uint8_t *pixels,
                   int octets, int32_t start);

/* requantise.c */

struct dsp_narrower {
    struct narrowing_words words; /* with a factor of 0 for a range too small for them */
    const struct requant *requant;
    uint8_t flip;
};

/* Its bytes are the outputs ^ flip. */
struct dsp_narrower dsp_narrower_for(const struct requant *requant, uint8_t flip);

/* From acc[rows][8 * octets]. */
void dsp_narrow_rows(const struct dsp_narrower *narrower, uint8_t *to, int to_pitch,
                     const int32_t *acc, int octets, int rows);

/* Writes exactly `count` bytes. */
void dsp_narrow_run(const struct dsp_narrower *narrower, uint8_t *to, const int32_t *acc,
                    int count);

/* As reference_run_in_parts. */
void dsp_run_in_parts(struct layer_call *call, accumulate_fn *accumulate, size_t parts);

/* The extremes of exactly `count` accumulators. */
struct range dsp_range_of(const int32_t *acc, int count);

/* The least and the greatest of a run of elements. */
struct range dsp_element_range(const uint8_t *elements, size_t count, enum dtype dtype);

/* to[i] = table[from[i]] */
void dsp_look_up_run(uint8_t *to, const uint8_t *from, const uint8_t *table, size_t count);
