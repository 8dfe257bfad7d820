#include "tests/support/test_isas.h"

#include "engine/kernels/vector/drivers.h"

#ifdef __x86_64__
extern const struct microkernels micro_avx512_emulated;
static const struct isa emulated = {"avx512, emulated", vector_choose_kernel,
                                    &micro_avx512_emulated};
#else
static const struct isa emulated;
#endif

const struct isa *test_isa(int index)
{
    if (emulated.micro && index == 2 && isa_available(1) && !isa_available(2))
        return &emulated;
    return isa_available(index);
}

bool test_isa_is_emulated(const struct isa *isa)
{
    return isa == &emulated;
}
