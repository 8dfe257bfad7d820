/* The instruction sets that kernels exist for. All give the same bytes. */
#pragma once

#include "engine/kernels/kernel.h"

struct kernel_request {
    struct pool *pool; /* for what is prepared at load */
    const struct net *net;
    const struct layer *layer;
    bool measures; /* a run may have to measure the range */
    const struct microkernels *micro;
    int variant; /* the instruction set's */
    /* The first input's Q, if the stored ranges fix it; else 0. They may change before a run. */
    int32_t expected_q;
    bool helped; /* a run may bring a helper, which needs scratch of its own */
};

struct isa {
    const char *name; /* "ref", "avx2", "avx512" or "neon" */
    /* Replaces the reference kernel where it has a faster one. Both are NULL for the reference. */
    bool (*choose_kernel)(const struct kernel_request *request, struct kernel *kernel,
                          struct error *err);
    const struct microkernels *micro;
    /* With 0, each layer runs the way that is predicted fastest. Tests count up from 1 to force the
     * others in turn, which the predictions would leave nearly untried. */
    int variant;
};

/* Past the first ISA_VARIANTS, Winograd's convolution takes every layer that it can. */
enum { ISA_VARIANTS = 18, WINOGRAD_VARIANTS = 4 };

extern const struct isa isa_reference;

/* The sets that this processor runs, from the reference at 0 to the fastest; NULL past the last. */
const struct isa *isa_available(int index);

/* What "avx512" is on Cascade Lake and Cooper Lake, so that tests can run it on later ones; or
 * NULL. */
const struct isa *isa_avx512_without_vbmi(void);

const struct isa *isa_best(void);

/* The set of this name, or the best for "auto". Fails if this processor cannot run it. */
const struct isa *isa_named(const char *name, struct error *err);
