#include "engine/kernels/isa.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "engine/kernels/avx512/drivers.h"
#include "engine/kernels/vector/drivers.h"

const struct isa *isa_avx512_without_vbmi(void)
{
#ifdef HAS_WITHOUT_VBMI
    /* avx512/CMakeLists.txt makes these names. */
    extern __typeof__(avx512_choose_kernel) avx512_choose_kernel_without_vbmi;
    extern const struct microkernels micro_avx512_without_vbmi;
    static const struct isa isa = {"avx512", avx512_choose_kernel_without_vbmi,
                                   &micro_avx512_without_vbmi};
    if (__builtin_cpu_supports("avx512vnni"))
        return &isa;
#endif
    return NULL;
}

const struct isa *isa_available(int index)
{
#if defined(__x86_64__)
    static const struct isa avx2 = {"avx2", vector_choose_kernel, &micro_avx2};
    static const struct isa avx512 = {"avx512", avx512_choose_kernel, &micro_avx512};
    if (index == 1 && __builtin_cpu_supports("avx2"))
        return &avx2;
    if (index == 2 && __builtin_cpu_supports("avx512vnni"))
        return __builtin_cpu_supports("avx512vbmi2") ? &avx512 : isa_avx512_without_vbmi();
#elif defined(__ARM_NEON)
    static const struct isa neon = {"neon", vector_choose_kernel, &micro_neon};
    if (index == 1)
        return &neon;
#endif
    return index == 0 ? &isa_reference : NULL;
}

const struct isa *isa_best(void)
{
    int best = 0;
    while (isa_available(best + 1))
        best++;
    return isa_available(best);
}

const struct isa *isa_named(const char *name, struct error *err)
{
    if (strcasecmp(name, "auto") == 0)
        return isa_best();
    char choices[64] = "auto";
    const struct isa *isa;
    for (int i = 0; (isa = isa_available(i)); i++) {
        if (strcasecmp(name, isa->name) == 0)
            return isa;
        size_t used = strlen(choices);
        snprintf(choices + used, sizeof choices - used, ", %s", isa->name);
    }
    error_set(err, ERR_UNSUPPORTED, "this processor cannot run '%.40s' kernels; use one of %s",
              name, choices);
    return NULL;
}
