/* Accumulators, 8 at a time: side A takes the first four, and side B the others. */
#include "board/firmware/kernels/loops/c66x.inc"

/* to (a4), to_pitch (b4), acc (a6), words (b6), octets (a8), rows (b8). 8 bytes in 5 cycles. */
    function dsp_narrow
    lddw    .d2t1   *b6, a1:a0              /* caps : factor */
||  mpy32   .m2x    b8, a8, b2
||  mv      .l2x    a8, b9
    lddw    .d2t1   *+b6[1], a3:a2          /* flips : roundings */
||  shl     .s2     b9, 3, b7
||  mv      .l2x    a4, b5
    ldw     .d2t2   *+b6[2], b8             /* roundings */
||  sub     .l2     b4, b7, b4
    lddw    .d2t2   *b6, b7:b6              /* caps : factor */
||  mv      .l2     b9, b0
||  mv      .s2x    a6, b1
    mvc     .s2     b2, ilc
||  add     .d2     b1, 16, b1
    nop     3
    sploop  5
    lddw    .d1t1   *a6++, a17:a16          /* 0 */
||  lddw    .d2t2   *b1++, b17:b16
    lddw    .d1t1   *a6++[3], a19:a18       /* 1 */
||  lddw    .d2t2   *b1++[3], b19:b18
    nop     3
    smpy32  .m1     a16, a0, a20            /* 5 to 8: scale */
||  smpy32  .m2     b16, b6, b20
    smpy32  .m1     a17, a0, a21
||  smpy32  .m2     b17, b6, b21
    smpy32  .m1     a18, a0, a22
||  smpy32  .m2     b18, b6, b22
    smpy32  .m1     a19, a0, a23
||  smpy32  .m2     b19, b6, b23
    nop
    spack2  .s1     a21, a20, a24           /* 10 to 16: pack, cap, round and halve */
||  spack2  .s2     b21, b20, b24
    min2    .l1     a24, a1, a25            /* 11 */
||  min2    .l2     b24, b7, b25
    add2    .l1     a25, a2, a26            /* 12 */
||  add2    .l2     b25, b8, b26
||  spack2  .s1     a23, a22, a27
||  spack2  .s2     b23, b22, b27
    min2    .l1     a27, a1, a28            /* 13 */
||  min2    .l2     b27, b7, b28
    add2    .l1     a28, a2, a30            /* 14 */
||  add2    .l2     b28, b8, b30
||  shr2    .s1     a26, 1, a29
||  shr2    .s2     b26, 1, b29
    nop
    shr2    .s1     a30, 1, a31             /* 16 */
||  shr2    .s2     b30, 1, b31
    nop
    spacku4 .s1     a31, a29, a7            /* 18 */
||  spacku4 .s2     b31, b29, b2
    nop
    xor     .l1     a3, a7, a8              /* 20 */
    nop     2
    xor     .d1x    a3, b2, a9              /* 23 */
||  sub     .d2     b0, 1, b0
    stndw   .d2t1   a9:a8, *b5++            /* 24 */
    [!b0] add .l2   b5, b4, b5              /* 25: on to the next row */
    nop
    spkernel 5, 0                           /* 27 */
|| [!b0] mv .d2     b9, b0
    return

/* extremes (a4), acc (b4), octets (a6). Side A finds the greatest and B the least, 2 in 2 cycles. */
    function dsp_extremes
    shl     .s2x    a6, 2, b2
||  mv      .l1x    b4, a5
||  ldw     .d2t1   *b4, a8
    mvc     .s2     b2, ilc
||  ldw     .d2t2   *b4++, b8
    nop     4
    mv      .l1     a8, a9
||  mv      .l2     b8, b9
    sploop  2
    ldw     .d1t1   *a5++, a16              /* 0: the sides take the two in opposite order */
||  ldw     .d2t2   *b4--, b16
    ldw     .d1t1   *a5++, a17              /* 1 */
||  ldw     .d2t2   *b4++[3], b17
    nop     3
    cmpgt   .l1     a16, a8, a0             /* 5 */
||  cmplt   .l2     b16, b8, b0
    cmpgt   .l1     a17, a9, a1             /* 6 */
||  cmplt   .l2     b17, b9, b1
|| [a0] mv  .s1     a16, a8
|| [b0] mv  .s2     b16, b8
    spkernel 3, 0                           /* 7 */
|| [a1] mv  .s1     a17, a9
|| [b1] mv  .s2     b17, b9
    b       .s2     b3
||  cmpgt   .l1     a9, a8, a0
||  cmplt   .l2     b9, b8, b0
    [a0] mv .l1     a9, a8
|| [b0] mv  .l2     b9, b8
    stw     .d1t2   b8, *a4
    stw     .d1t1   a8, *+a4[1]
    nop     2

/* extremes (a4), to (b4), acc (a6), octets (b6), offset (a8). 8 in 4 cycles. */
    function dsp_shorten
    mvc     .s2     b6, ilc
||  mv      .l1x    b4, a5
||  mv      .l2x    a8, b8
||  mv      .s1     a8, a9
    mv      .l2x    a6, b5
||  mvk     .s1     -0x8000, a30            /* the greatest */
||  mvk     .s2     0x7fff, b31             /* the least */
||  mv      .d2     b8, b9
    pack2   .l1     a30, a30, a30
||  pack2   .l2     b31, b31, b31
||  add     .d2     b5, 16, b5
||  add     .s2     8, b4, b4
    not     .l1     a30, a31
||  not     .l2     b31, b30
    sploop  4
    lddw    .d1t1   *a6++, a17:a16          /* 0 */
||  lddw    .d2t2   *b5++, b17:b16
    lddw    .d1t1   *a6++[3], a19:a18       /* 1 */
||  lddw    .d2t2   *b5++[3], b19:b18
    nop     3
    dadd    a8, a16, a22                    /* 5 */
    dadd    b8, b16, b22
    nop
    dadd    a8, a18, a24                    /* 6 */
    dadd    b8, b18, b24
    spack2  .s1     a23, a22, a20
||  spack2  .s2     b23, b22, b20
    spack2  .s1     a25, a24, a21           /* 7 */
||  spack2  .s2     b25, b24, b21
||  max2    .l1     a20, a30, a30
||  max2    .l2     b20, b30, b30
    max2    .l1     a21, a30, a30           /* 8 */
||  max2    .l2     b21, b30, b30
||  min2    .s1     a20, a31, a31
||  min2    .s2     b20, b31, b31
    min2    .s1     a21, a31, a31           /* 9 */
||  min2    .s2     b21, b31, b31
    spkernel 2, 0                           /* 10 */
||  stdw    .d1t1   a21:a20, *a5++[2]
||  stdw    .d2t2   b21:b20, *b4++[2]
    b       .s2     b3                      /* over the sides, and then over the halves */
||  max2    .l1x    a30, b30, a30
||  min2    .l2x    b31, a31, b31
    swap2   .l1     a30, a29
||  swap2   .l2     b31, b29
    max2    .l1     a29, a30, a30
||  min2    .l2     b29, b31, b31
    shr     .s1     a30, 16, a30
||  shr     .s2     b31, 16, b31
    stw     .d1t2   b31, *a4
    stw     .d1t1   a30, *+a4[1]

/* acc (a4), from (b4), octets (a6), offset (b6). Multiplying by 1 widens. 8 in 3 cycles. */
    function dsp_lengthen
    mvc     .s2x    a6, ilc
||  mv      .l1x    b4, a5
||  mv      .l2     b6, b7
||  mvk     .s1     1, a8
||  mvk     .d2     1, b8
    mv      .l1x    b6, a6
||  mv      .s1x    b6, a7
||  mv      .l2x    a4, b5
||  add     .s2     8, b4, b4
    pack2   .l1     a8, a8, a8
||  pack2   .l2     b8, b8, b8
||  add     .d2     b5, 16, b5
    nop
    sploop  3
    lddw    .d1t1   *a5++[2], a17:a16       /* 0 */
||  lddw    .d2t2   *b4++[2], b17:b16
    nop     4
    mpy2    .m1     a8, a16, a19:a18        /* 5 */
||  mpy2    .m2     b8, b16, b19:b18
    mpy2    .m1     a8, a17, a19:a18        /* 6 */
||  mpy2    .m2     b8, b17, b19:b18
    nop     2
    dadd    a6, a18, a20                    /* 9 */
    dadd    b6, b18, b20
    nop
    dadd    a6, a18, a20                    /* 10 */
    dadd    b6, b18, b20
    stdw    .d1t1   a21:a20, *a4++
||  stdw    .d2t2   b21:b20, *b5++
    spkernel 3, 0                           /* 11 */
||  stdw    .d1t1   a21:a20, *a4++[3]
||  stdw    .d2t2   b21:b20, *b5++[3]
    return

/* acc (a4), upper (b4), lower (a6), octets (b6), weights (a8). 8 in 4 cycles. */
    function dsp_blend
    mvc     .s2     b6, ilc
||  mv      .l1x    b4, a5
||  mv      .l2x    a6, b7
    mv      .l2x    a4, b5
||  add     .s2     8, b4, b4
||  add     .d2     b7, 8, b7
    mv      .l2x    a8, b8
||  add     .d2     b5, 16, b5
    nop
    sploop  4
    lddw    .d1t1   *a5++[2], a17:a16       /* 0 */
||  lddw    .d2t2   *b4++[2], b17:b16
    lddw    .d1t1   *a6++[2], a19:a18       /* 1 */
||  lddw    .d2t2   *b7++[2], b19:b18
    nop     4
    dpack2  .l1     a18, a16, a21:a20       /* 6: each pixel's two rows in one word */
||  dpack2  .l2     b18, b16, b21:b20
    dpack2  .l1     a19, a17, a23:a22       /* 7 */
||  dpack2  .l2     b19, b17, b23:b22
||  dotp2   .m1     a8, a20, a24
||  dotp2   .m2     b8, b20, b24
    dotp2   .m1     a8, a21, a25            /* 8 to 10 */
||  dotp2   .m2     b8, b21, b25
    dotp2   .m1     a8, a22, a26
||  dotp2   .m2     b8, b22, b26
    dotp2   .m1     a8, a23, a27
||  dotp2   .m2     b8, b23, b27
    nop     3
    stdw    .d1t1   a25:a24, *a4++          /* 14 */
||  stdw    .d2t2   b25:b24, *b5++
    spkernel 3, 0                           /* 15 */
||  stdw    .d1t1   a27:a26, *a4++[3]
||  stdw    .d2t2   b27:b26, *b5++[3]
    return

/* acc (a4), count (b4), slope (a6). One in 2 cycles. */
    function dsp_slope
    mvc     .s2     b4, ilc
||  mv      .l2x    a4, b5
    nop     3
    sploop  2
    ldw     .d1t1   *a4++, a16              /* 0 */
    nop     4
    mpy32   .m1     a16, a6, a17            /* 5 */
    mvd     .m1     a16, a18                /* 6: the accumulator waits for its product */
    nop     3
    cmpgt   .l1     0, a18, a0              /* 10 */
||  shr     .s1     a17, 8, a19
    [a0] mv .l1     a19, a20                /* 11 */
|| [!a0] mv .s1     a18, a20
    nop
    spkernel 6, 0                           /* 13 */
||  stw     .d2t1   a20, *b5++
    return
