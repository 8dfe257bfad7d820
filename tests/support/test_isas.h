/* The instruction sets that tests cover. */
#pragma once

#include "engine/kernels/isa.h"
#include "engine/kernels/micro/micro.h"

/*
 * As isa_available, and then, on an x86 processor without AVX-512 VNNI, those microkernels' source
 * over SIMDe's plain C versions of the instructions.
 */
const struct isa *test_isa(int index);

bool test_isa_is_emulated(const struct isa *isa);

struct biased_isa {
    struct isa isa;
    struct microkernels micro;
};

/* A vector instruction set, but taking one tile kernel wherever that can run the layer: the cost
 * model would leave some nearly untried. Plans point into `room`. */
static inline const struct isa *isa_preferring(const struct isa *isa, int kernel,
                                               struct biased_isa *room)
{
    *room = (struct biased_isa){{isa->name, isa->choose_kernel, &room->micro}, *isa->micro};
    for (int i = 0; i < MAX_TILE_KERNELS; i++)
        room->micro.tile_kernels[i].stream_cycles.per_block =
            i == kernel % MAX_TILE_KERNELS ? 0 : 1e9F;
    return &room->isa;
}
