/*
 * The layers that compute in float, one element an iteration. Each operation is that of the
 * reference kernel, in its order, so the roundings are the same. All take 4 cycles.
 */
#include "board/firmware/kernels/loops/c66x.inc"

/* places (a4), first (b4), count (a6), step (b6), start (a8), last_segment (b8). One in 2 cycles. */
    function dsp_place_elements
    mvc     .s2x    a6, ilc
||  mv      .l1x    b4, a5
||  mvk     .d2     0, b7
    mv      .l1x    b6, a7
||  mv      .l2x    a4, b5
    addk    .s2     4, b5
    nop
    sploop  2
    intsp   .l1     a5, a16                 /* 0 */
    add     .d1     a5, 1, a5               /* 1 */
    nop     2
    mpysp   .m1     a16, a7, a17            /* 4 */
    nop     3
    addsp   .s1     a17, a8, a18            /* 8: the position */
    nop     3
    stw     .d1t1   a18, *a4++[2]           /* 12 */
    sptrunc .l1     a18, a19                /* 13 */
    nop     4
    spack2  .s2x    b7, a19, b16            /* 18 to 20: the segment, clamped in 16 bits */
    max2    .l2     b16, b7, b17
    min2    .l2     b17, b8, b18
    spkernel 10, 0                          /* 21 */
||  stw     .d2t2   b18, *b5++[2]
    return

/* acc (a4), places (b4), count (a6), knots (b6), scale (a8), offset (b8). One in 4 cycles. */
    function dsp_interpolate
    mvc     .s2x    a6, ilc
||  mv      .l1x    b4, a5
    mv      .l1x    b6, a7
||  mv      .l2x    a4, b5
||  mvk     .s2     0, b9
||  mvk     .d2     0, b4
    mv      .l2x    a8, b7
||  mvklh   .s2     0x4a80, b9              /* 2^22 */
    nop
    sploop  4
    lddw    .d1t1   *a5++, a17:a16          /* 0: segment : position */
    nop     4
    addaw   .d1     a7, a17, a20            /* 5 */
||  intsp   .l1     a17, a21
    ldndw   .d1t1   *a20, a19:a18           /* 6: right : left */
||  mv      .s1     a16, a22
    nop     3
    subsp   .l1     a22, a21, a23           /* 10 */
    subsp   .l1     a19, a18, a24           /* 11 */
    nop     2
    mvd     .m2x    a18, b16                /* 14: the left knot waits */
    mpysp   .m1     a23, a24, a25           /* 15 */
    nop     4
    addsp   .l2x    b16, a25, b17           /* 20: the function's value */
    nop     3
    mpysp   .m2     b17, b7, b18            /* 24 */
    nop     4
    addsp   .l2     b18, b8, b19            /* 29 */
    nop     3
    abssp   .s2     b19, b21                /* 33 */
    spint   .l2     b19, b20                /* 34 */
||  cmpltsp .s2     b21, b9, b22
    xor     .s2     1, b22, b23             /* 35: b4 says whether any was too large */
    or      .s2     b4, b23, b4             /* 36 */
    nop     2
    spkernel 9, 0                           /* 39 */
||  stw     .d2t2   b20, *b5++
    b       .s2     b3
    mv      .l1x    b4, a4
    nop     4

/* squares (a4), bytes (b4), count (a6), flip (b6). One in 2 cycles. */
    function dsp_add_squares
    mvc     .s2x    a6, ilc
||  mv      .l1x    b6, a8
    mv      .l1x    b4, a5
||  mv      .l2x    a4, b4
||  mv      .s2x    a4, b5
    nop     2
    sploop  2
    ldbu    .d1t1   *a5++, a16              /* 0 */
    nop     3
    ldw     .d2t2   *b4++, b16              /* 4 */
    xor     .s1     a16, a8, a17            /* 5 */
    sub     .s1     a17, a8, a18            /* 6: the element */
    mpy     .m1     a18, a18, a19           /* 7 */
    nop     2
    add     .l2x    b16, a19, b17           /* 10 */
    spkernel 5, 0                           /* 11 */
||  stw     .d2t2   b17, *b5++
    return

/* acc (a4), bytes (b4), count (a6), flip (b6), factors (a8), scale (b8). One in 2 cycles. */
    function dsp_scale_elements
    mvc     .s2x    a6, ilc
||  mv      .l1x    b4, a5
    mv      .l1x    b6, a9
||  mv      .l2x    a8, b4
    mv      .l2x    a4, b5
    nop
    sploop  2
    ldbu    .d1t1   *a5++, a16              /* 0 */
    nop     4
    xor     .s1     a16, a9, a17            /* 5 */
    sub     .s1     a17, a9, a18            /* 6: the element */
    intsp   .l1     a18, a19                /* 7 */
||  ldw     .d2t2   *b4++, b16
    nop     4
    mpysp   .m2x    b16, a19, b17           /* 12 */
    nop     4
    mpysp   .m2     b17, b8, b18            /* 17 */
    nop     3
    spint   .l2     b18, b19                /* 21 */
    nop     4
    spkernel 13, 0                          /* 26 */
||  stw     .d2t2   b19, *b5++
    return
