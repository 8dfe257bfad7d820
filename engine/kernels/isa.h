/* The instruction sets that kernels exist for. All give the same bytes. */
#pragma once

#include "base/error.h"

struct isa {
    const char *name;                   /* "ref", "avx2", "avx512" or "neon" */
    const struct microkernels *kernels; /* NULL for the reference */
};

extern const struct isa isa_reference;

/* The sets that this processor runs, from the reference at 0 to the fastest; NULL past the last. */
const struct isa *isa_available(int index);

const struct isa *isa_best(void);

/* The set of this name, or the best for "auto". Fails if this processor cannot run it. */
const struct isa *isa_named(const char *name, struct error *err);
