/*
 * void cache_operate(uint32_t operation, uint32_t address, uint32_t words)
 * void platform_fence(void)
 *
 * The C66x has two errata here, for which TI's own kernel does the same. One MFENCE can end before
 * the last store has, so there are two. And L2 can be corrupted if it takes in a line during an
 * operation, so the wait follows at once, from the same line of code.
 */
#define MFENCE .word 0x10008000

        .section .text.fence, "ax"
        .global cache_operate, platform_fence
        .balign 128
cache_operate:
        stw .d1t2 b4, *a4
        stw .d1t1 a6, *+a4(4)
platform_fence:
        MFENCE
        nop
        MFENCE
        nop 8
        nop 8
        b .s2 b3
        nop 5
