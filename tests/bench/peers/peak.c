/* bench-peak ISA: the GMAC/s of this core on the multiply instruction alone, with no memory. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "engine/kernels/isa.h"

enum { ROUNDS = 100000, CHAINS = 12, TRIES = 200 };

/* In assembly, as a compiler would remove the work. */
#define TWELVE(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define MADDUBS(n) "vpmaddubsw %%ymm14, %%ymm15, %%ymm" #n "\n"
#define DPBUSD(n) "vpdpbusd %%zmm14, %%zmm15, %%zmm" #n "\n"
#define CLOBBER(n) "xmm" #n,

static double one_try(bool vnni)
{
    uint64_t start = clock_ns();
    for (int i = 0; vnni && i < ROUNDS; i++)
        __asm__ volatile(TWELVE(DPBUSD)::: TWELVE(CLOBBER) "cc");
    for (int i = 0; !vnni && i < ROUNDS; i++)
        __asm__ volatile(TWELVE(MADDUBS)::: TWELVE(CLOBBER) "cc");
    __asm__ volatile("vzeroupper");
    return (vnni ? 64.0 : 32.0) * CHAINS * ROUNDS / (double)(clock_ns() - start);
}

int main(int argc, char **argv)
{
    struct error err = {.message = "usage: bench-peak avx2|avx512"};
    const struct isa *isa = argc == 2 ? isa_named(argv[1], &err) : NULL;
    if (!isa || isa == &isa_reference) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    double best = 0;
    for (int i = 0; i < TRIES; i++) {
        double speed = one_try(strcmp(isa->name, "avx512") == 0);
        best = MAX(best, speed);
    }
    printf("%.1f\n", best);
    return 0;
}
