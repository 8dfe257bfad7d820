/*
 * The cycles that a layer takes on the C66x firmware, as a sum: so much of each kind of work, at a
 * price for each. docs/placement.md says how near the simulator that comes.
 */
#pragma once

#include "engine/model/net.h"

/* The firmware announces its clock as the time of a product in the reference kernel, which is also
 * what a frame's time limit goes by. */
enum { DSP_CYCLES_PER_PLAIN_MAC = 9 };

/* Name, and cycles for each. */
#define DSP_TERMS(X)                                                 \
    X(LAYER, 3000)                                                   \
    X(BAND, 500)         /* of each group */                         \
    X(STAGED_PLANE, 150) /* of each band */                          \
    X(STAGED_ROW, 2)                                                 \
    X(STAGED_BYTE, 0.4)                                              \
    X(SLOW_BYTE, 6)   /* moved by plain C */                         \
    X(DDR_READ, 0.6)  /* byte */                                     \
    X(DDR_WRITE, 1.2) /* byte */                                     \
    X(DDR_JUMP, 150)  /* to a line that is not being prefetched */   \
    X(EMITTED_PLANE, 100)                                            \
    X(ROW, 60) /* a bias */                                          \
    X(PIECE, 250)                                                    \
    X(OUTPUT, 1)    /* narrowed and emitted */                       \
    X(CARRIED, 0.5) /* accumulator, from one slab to the next */     \
    X(DENSE_QUAD, 4)                                                 \
    X(DENSE_TILE, 21)                                                \
    X(GATHERED_QUAD, 60)                                             \
    X(GATHERED_PIXEL, 0.45)                                          \
    X(EXPANDED_WEIGHT, 0.5)                                          \
    X(SPLIT_WEIGHT, 8)                                               \
    X(SPARSE_ENTRY, 9)                                               \
    X(SPARSE_CHUNK, 41)                                              \
    X(SPARSE_FETCH, 0.8) /* entry that is not in L1 */               \
    X(SLAB_RUN, 10)                                                  \
    X(SLAB_BYTE, 0.42)                                               \
    X(PAIR_STEP, 1) /* a cycle of the pair kernel's loop */          \
    X(PAIR_PASS, 60)                                                 \
    X(PAIR_FETCH, 0.1) /* pixel that is not in L1 */                 \
    X(MEASURED, 0.7)                                                 \
    X(KEPT, 0.6)                                                     \
    X(RUN, 250)  /* of elements, through a loop or two */            \
    X(TERM, 0.8) /* element of a sum, staged and scaled */           \
    X(SLOPE, 2)                                                      \
    X(LOOKED_UP, 0.7)                                                \
    X(TABLE_ENTRY, 9)                                                \
    X(TABLE, 700)                                                    \
    X(SCANNED, 0.4) /* byte of a dot product, a maximum or a copy */ \
    X(DOT_ROW, 200)                                                  \
    X(STRETCHED, 3)                                                  \
    X(BLENDED, 1.2)                                                  \
    X(NORMALIZED, 2.5)                                               \
    X(LENGTH, 800)                                                   \
    X(EXPONENTIAL, 800)                                              \
    X(SOFTMAX_CLASS, 120)                                            \
    X(SCORE, 12)      /* input element of a DetectionOutput */       \
    X(PLAIN_STEP, 20) /* of a reference kernel */

#define DSP_TERM_NAME(name, cycles) WORK_##name,
enum dsp_term { DSP_TERMS(DSP_TERM_NAME) DSP_TERM_COUNT };

struct dsp_work {
    float of[DSP_TERM_COUNT];
};

float dsp_work_cycles(const struct dsp_work *work);

/* The share of so many bytes that the L2 cache has lost when they are read again. */
float dsp_cold_share(float bytes);
