/*
 * The sparse kernel: one weight through 64 pixels in 9 cycles. Eight of them load pixels, at any
 * alignment and so one load at a time, and the ninth loads an entry.
 *
 *   both sides   16 to 31 the 16-bit sums, two registers for each load; side A has the first four
 *                pixels of a load. 5 the weight in four bytes, 9:8 a product, 10 the row in acc
 *   side A       a3 the tile's pixels, a4 the entry's, a7:a6 loaded pixels, a11 the next start
 *   side B       b0 the entries left, b2 the next weight, b4 the stream, b11 the word last loaded
 *                from it, b6 a mask for its offset, b7 that offset
 */
#include "board/firmware/kernels/loops/c66x.inc"

/* Adds the product of the entry before, or begins a chunk's sums with the start in 8. */
    .macro sum begins, low, high, last_unit=s2
    .if \begins
    op mv   .l1     a8, a\low
    op mv   .s1     a8, a\high
    op mv   .l2     b8, b\low
    op mv   .\last_unit b8, b\high
    .else
    op add2 .l1     a8, a\low, a\low
    op add2 .s1     a9, a\high, a\high
    op add2 .l2     b8, b\low, b\low
    op add2 .\last_unit b9, b\high, b\high
    .endif
    .endm

    .macro multiply wanted=1, a_product=a9:a8
    .if \wanted
    op mpysu4 .m1   a5, a6, \a_product
    op mpysu4 .m2x  b5, a7, b9:b8
    .endif
    .endm

/*
 * Load j of an entry is in cycle j, its product starts 5 cycles later, and its sum is in cycle j of
 * the next entry. Side A needs a unit in cycle 4 for the weight, so that sum waits in a1:a0.
 */
    .macro entry begins, branch:vararg
    op ldndw .d1t1  *a4, a7:a6              /* 0 */
    multiply (!\begins), a1:a0
    sum     \begins, 16, 17
    end_cycle
    op ldndw .d1t1  *+a4[1], a7:a6          /* 1 */
    multiply (!\begins)
    sum     \begins, 18, 19
    op sub  .d2     b0, 1, b0
    end_cycle
    op ldndw .d1t1  *+a4[2], a7:a6          /* 2 */
    multiply (!\begins)
    sum     \begins, 20, 21
    end_cycle
    op ldndw .d1t1  *+a4[3], a7:a6          /* 3 */
    multiply (!\begins)
    sum     \begins, 22, 23, d2
    op \branch
    end_cycle
    op ldndw .d1t1  *+a4[4], a7:a6          /* 4: this entry's weight takes over */
    op mv   .l1x    b2, a5
    op mv   .d2     b2, b5
    .if \begins
    op mv   .l2     b8, b24
    op mv   .s2     b8, b25
    .else
    op add2 .l2     b8, b24, b24
    op add2 .s2     b9, b25, b25
    .endif
    end_cycle
    op ldndw .d1t1  *+a4[5], a7:a6          /* 5: the next entry has arrived */
    multiply
    sum     \begins, 26, 27
    op and  .d2     b6, b11, b7
    end_cycle
    op ldndw .d1t1  *+a4[6], a7:a6          /* 6 */
    multiply
    sum     \begins, 28, 29
    end_cycle
    op ldndw .d1t1  *+a4[7], a7:a6          /* 7 */
    multiply
    sum     \begins, 30, 31
    end_cycle
    op ldw  .d2t2   *b4++, b11              /* 8 */
    multiply
    op add  .d1x    a3, b7, a4
    op packh2 .l2   b11, b11, b2
    .if \begins
    op mv   .l1     a8, a24
    op mv   .s1     a8, a25
    .else
    op add2 .l1     a0, a24, a24
    op add2 .s1     a1, a25, a25
    .endif
    end_cycle
    .endm

    .macro at cycle, instruction:vararg
    .if .Lcycle == \cycle
    op \instruction
    .endif
    .endm

/*
 * Ends a chunk. Cycles 0 to 7 finish its last entry. Meanwhile each register of sums is widened by
 * a product with 1 (a14, b3), added to accumulators or the start (7:6) and stored (13:12): one a
 * cycle from a start, and one in two cycles where accumulators must be loaded too. The spare units
 * take the next chunk's first three words apart, and branch to its kind, if it has one.
 */
    .macro flush adds
    .set .Lpace, 1 + \adds
    .set .Llast, 9 + \adds + 15 * .Lpace
    .set .Lcycle, 0
    .rept .Llast + 1

    .if .Lcycle >= 8 && .Lcycle < 8 + 16 * .Lpace && .Lcycle % .Lpace == 0
    dadd    a6, a8, a12
    dadd    b6, b8, b12
    .endif
    .irp low, 16, 18, 20, 22, 24, 26, 28, 30
    .irp high, 17, 19, 21, 23, 25, 27, 29, 31
    .if \high == \low + 1 && .Lcycle == (\low - 16) / 2
    sum     0, \low, \high
    .endif
    .endr
    .endr
    multiply (.Lcycle<4)

    .irp sums, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    .set .Lturn, (\sums - 16) * .Lpace
    .set .Lplace, (\sums - 16) / 2 * 4 + \sums % 2
    .if \adds
    at      (.Lturn+3), lddw .d1t1 *+a10[.Lplace], a7:a6
    at      (.Lturn+3), lddw .d2t2 *+b10[.Lplace + 2], b7:b6
    .endif
    at      (.Lturn+4), mpy2 .m1 a14, a\sums, a9:a8
    at      (.Lturn+4), mpy2 .m2 b3, b\sums, b9:b8
    at      (.Lturn+9+\adds), stdw .d1t1 a13:a12, *+a10[.Lplace]
    at      (.Lturn+9+\adds), stdw .d2t2 b13:b12, *+b10[.Lplace + 2]
    .endr
    .if !\adds
    at      2, lddw .d1t1 *a11, a7:a6
    at      3, lddw .d1t2 *a11++, b7:b6
    .endif

    at      0, mv .d2 b11, b0               /* the header */
    at      4, mv .d2 b2, b5                /* its start */
    at      6, ldw .d2t2 *b4++, b11         /* the second entry */
    at      8, packh2 .s2 b11, b11, b2      /* the first */
    at      9, extu .s2 b11, 16, 16, b1
    at      11, add .s1x a3, b1, a4
    at      12, and .s1x 1, b0, a2          /* CHUNK_STARTS */
    at      13, and .s1x 2, b0, a0          /* CHUNK_ADDS */
    at      13, and .s2 4, b0, b1           /* CHUNK_NEXT_ROW */
    at      14, extu .s2 b0, 16, 19, b0
    at      (.Llast-5), [a2] b .s1 .Lstarts
    at      (.Llast-5), [a0] b .s2 .Ladds
    at      (.Llast-1), mvk .s2 0x7fff, b6
    at      .Llast, [b1] addk .s1 256, a10
    at      .Llast, [b1] addk .s2 256, b10
    at      .Llast, mv .l1x b5, a8
    at      .Llast, mv .l2 b5, b8
    end_cycle
    .set .Lcycle, .Lcycle + 1
    .endr
    .endm

    .macro chunk adds
    entry   1, [!b0] b .s2 2f
1:  entry   0, [b0] b .s2 1b
2:  flush   \adds
    restore_and_return
    .endm

/* acc (a4), stream (b4), pixels (a6), starts (b6) */
    function dsp_sparse
    ldw     .d2t2   *b4++, b0               /* the header */
    ldw     .d2t2   *b4++, b1               /* the first entry */
    save_registers
    ldw     .d2t2   *b4++, b11
||  mv      .l1     a6, a3
||  and     .s1x    1, b0, a2
||  mv      .d1     a4, a10
||  packh2  .l2     b0, b0, b8
||  extu    .s2     b1, 16, 16, b7
    [a2] b  .s1     .Lstarts
|| [!a2] b  .s2     .Ladds
||  packh2  .l2     b1, b1, b2
||  mv      .l1x    b6, a11
    extu    .s2     b0, 16, 19, b0
||  mv      .l1x    b8, a8
||  mv      .l2x    a4, b10
    mvk     .s1     1, a14
||  mvk     .s2     1, b3
||  add     .l1x    a3, b7, a4
    pack2   .l1     a14, a14, a14
||  pack2   .l2     b3, b3, b3
||  mvk     .s2     0x7fff, b6
    nop     2
.Lstarts:
    chunk   0
.Ladds:
    chunk   1
