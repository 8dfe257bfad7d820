/*
 * memcpy and memset: eight bytes at a time from any address, then the rest singly. GCC would move
 * unaligned memory byte by byte.
 */

/* Each takes the destination in A4, which it also returns, the source in B4 and the size in A6. */
        .section .text.memcpy, "ax"
        .global memcpy
memcpy:
        shru .s2x a6, 3, b5
||      mv .l1 a4, a5
        mvc .s2 b5, ilc
        and .l2x 7, a6, b5
        nop 2
        sploop 2                /* an unaligned access has its cycle to itself */
        ldndw .d2t1 *b4++, a9:a8
        nop 4
        spkernel 2, 0
||      stndw .d1t1 a9:a8, *a5++
        mvc .s2 b5, ilc
        nop 3
        sploop 2
        ldbu .d2t1 *b4++, a8
        nop 4
        spkernel 2, 0
||      stb .d1t1 a8, *a5++
        bnop .s2 b3, 5

        .section .text.memset, "ax"
        .global memset
memset:
        shru .s2x a6, 3, b5
||      mv .l1 a4, a5
||      mv .s1x b4, a8
        mvc .s2 b5, ilc
||      pack2 .l1 a8, a8, a8
        packl4 .l1 a8, a8, a8
||      and .l2x 7, a6, b5
        mv .l1 a8, a9
        nop
        sploop 1
        spkernel 0, 0
||      stndw .d1t1 a9:a8, *a5++
        mvc .s2 b5, ilc
        nop 3
        sploop 1
        spkernel 0, 0
||      stb .d1t1 a8, *a5++
        bnop .s2 b3, 5
