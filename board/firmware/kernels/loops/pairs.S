/*
 * The pair kernel, for layers with few weights in a row: depthwise ones, and sums of tensors.
 *
 * DDOTP4 takes two weights through bytes 0 and 1 of a word, and through bytes 2 and 3. So one load
 * of 8 pixels serves the even outputs, and a second, one byte further, the odd. Each of these steps
 * loads, multiplies and adds. Side A makes outputs 0 to 3 in registers 28 to 31, and B the others.
 */
#include "board/firmware/kernels/loops/c66x.inc"

/* Does one part of the step that is due `lag` cycles after its load, if there is such a step. */
    .macro due part, lag
    .set .Lstep, .Lcycle - .Lfirst_load - (\lag)
    .if .Lstep < .Lsteps
    /* The step, its pointer and how far that moves, its pixels, its weights and its sums. */
    step \part, 0, a0, 1, a16, a17, a3, b5, 28, 30
    step \part, 1, a0, 7, a18, a19, a3, b5, 29, 31
    step \part, 2, a1, 1, a20, a21, a5, b7, 28, 30
    step \part, 3, a1, 7, a22, a23, a5, b7, 29, 31
    step \part, 4, a2, 1, a24, a25, a7, b9, 28, 30
    step \part, 5, a2, 7, a26, a27, a7, b9, 29, 31
    .endif
    .endm

    .macro step part, index, pointer, bytes, low, high, a_weights, b_weights, first, second
    .if .Lstep == \index
    .ifc \part, load
    op ldndw .d1t1  *\pointer++(\bytes), \high:\low
    .endif
    .ifc \part, multiply
    op ddotp4 .m1   \a_weights, \low, a9:a8
    op ddotp4 .m2x  \b_weights, \high, b17:b16
    .endif
    .ifc \part, add
    .if \index >= 2
    add_products \first, \second, \first, \second
    .elseif .Ladds == 0
    add_products \first, \second, 6, 6
    .elseif \index == 0
    add_products \first, \second, 10, 12
    .else
    add_products \first, \second, 11, 13
    .endif
    .endif
    .endif
    .endm

    .macro add_products first, second, first_before, second_before
    op add  .l1     a8, a\first_before, a\first
    op add  .s1     a9, a\second_before, a\second
    op add  .l2     b16, b\first_before, b\first
    op add  .s2     b17, b\second_before, b\second
    .endm

/*
 * acc (a4), pairs (b4), pixels (a6), octets (b6), start (a8).
 *
 * Memory is the limit. An iteration has two cycles to load accumulators into registers 10 to 13 if
 * it adds to them, one for each step's load, and two for the stores. The products wait `delay`
 * cycles, so that the sums are ready just when the stores' cycles come round.
 */
    .macro pairs count, adds, delay
    .set .Ladds, \adds
    .set .Lsteps, 2 * \count
    .set .Lfirst_load, 2 * \adds
    .set .Linterval, .Lfirst_load + .Lsteps + 2
    .set .Lstore, .Lfirst_load + .Lsteps + 9 + \delay

    .if \adds
    save_registers
    .endif
    ldw     .d2t1   *+b4[1], a0
||  mv      .l2x    a4, b2
||  mvc     .s2     b6, ilc
    .if \count > 1
    ldw     .d2t1   *+b4[3], a1
    .endif
    .if \count > 2
    ldw     .d2t1   *+b4[5], a2
    ldw     .d2t2   *+b4[4], b9
    .endif
    .if \count > 1
    ldw     .d2t2   *+b4[2], b7
    .endif
    ldw     .d2t2   *b4, b5
||  mv      .l2x    a8, b6
||  addk    .s2     16, b2
    nop     3
    add     .l1     a6, a0, a0
||  add     .s1     a6, a1, a1
||  add     .d1     a6, a2, a2
    mv      .l1x    b5, a3
||  mv      .s1     a8, a6
    .if \count > 1
    mv      .l1x    b7, a5
    .endif
    .if \count > 2
    mv      .l1x    b9, a7
    .endif
    .if \adds
    mv      .l1     a4, a6
||  mv      .l2     b2, b6
    .endif

    sploop  .Linterval
    .set .Lcycle, 0
    .rept .Lstore + 1
    .if \adds && .Lcycle == 0
    op lddw .d1t1   *a6++, a11:a10
    op lddw .d2t2   *b6++, b11:b10
    .elseif \adds && .Lcycle == 1
    op lddw .d1t1   *a6++[3], a13:a12
    op lddw .d2t2   *b6++[3], b13:b12
    .endif
    due load, 0
    due multiply, (5 + \delay)
    due add, (9 + \delay)
    .if .Lcycle == .Lstore
    op stdw .d1t1   a29:a28, *a4++
    op stdw .d2t2   b29:b28, *b2++
    .endif
    end_cycle
    .set .Lcycle, .Lcycle + 1
    .endr
    spkernel (.Lstore + 1) / .Linterval, 0
||  stdw    .d1t1   a31:a30, *a4++[3]
||  stdw    .d2t2   b31:b30, *b2++[3]
    .if \adds
    restore_and_return
    .else
    return
    .endif
    .endm

    function dsp_start_1_pair
    pairs   count=1, adds=0, delay=3

    function dsp_start_2_pairs
    pairs   count=2, adds=0, delay=3

    function dsp_start_3_pairs
    pairs   count=3, adds=0, delay=7

    function dsp_add_3_pairs
    pairs   count=3, adds=1, delay=1
