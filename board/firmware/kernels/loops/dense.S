/* The dense kernel, and the loops that lay its two operands out. */
#include "board/firmware/kernels/loops/c66x.inc"

/*
 * panel (a4), pixels (b4), offsets (a6), quads (b6), octets (a8).
 * The inner loop transposes 4 taps (a, b, c, d) of 8 pixels in 8 cycles. Side A loads a and b, and
 * stores pixels 0 to 3; side B loads c and d, and stores pixels 4 to 7 in the panel's next tile.
 */
    function dsp_gather
    lddw    .d1t1   *a6++, a1:a0
||  mv      .l2     b6, b2
||  shl     .s2     b6, 5, b6               /* a tile's bytes */
||  mvk     .s1     0xff, a9
    lddw    .d1t2   *a6++, b1:b0
||  pack2   .s1     a9, a9, a9
||  mv      .l1x    b4, a3
||  mvk     .s2     0xff, b9
    pack2   .l2     b9, b9, b9
||  add     .s2     b6, b6, b7
||  shl     .s1x    b6, 1, a7
    mvc     .s2x    a8, ilc
    nop     2
1:  add     .l1     a3, a0, a0
||  add     .s1     a3, a1, a1
||  mv      .d1     a4, a5
||  add     .l2     b4, b0, b0
||  add     .s2     b4, b1, b1
||  add     .d2x    b6, a4, b5
    sploop  8
    ldndw   .d1t1   *a0++, a17:a16          /* 0: a */
    ldndw   .d2t2   *b0++, b17:b16          /* 1: c */
    ldndw   .d1t1   *a1++, a19:a18          /* 2: b */
    ldndw   .d2t2   *b1++, b19:b18          /* 3: d */
    nop     3
    dpack2  .l1     a18, a16, a21:a20       /* 7 to 9: words such as a0 a1 b0 b1 */
    dpack2  .l1     a19, a17, a23:a22
||  dpack2  .l2     b19, b17, b23:b22
    dpack2  .l2     b18, b16, b21:b20
||  and     .l1     a9, a20, a24            /* 9 to 13: their even bytes, and their odd */
||  shru2   .s1     a20, 8, a26
    and     .l1     a9, a21, a28            /* 10 */
||  shru2   .s1     a21, 8, a30
||  and     .l2     b9, b22, b25
||  shru2   .s2     b22, 8, b27
    and     .l1x    a9, b20, a25            /* 11 */
||  shru2   .s1x    b20, 8, a27
||  and     .l2x    b9, a22, b24
||  shru2   .s2x    a22, 8, b26
    and     .l1x    a9, b21, a29            /* 12; the sides store to different banks */
||  shru2   .s1x    b21, 8, a31
||  and     .l2     b9, b23, b29
||  shru2   .s2     b23, 8, b31
||  stdw    .d1t1   a25:a24, *a5
||  stdw    .d2t2   b27:b26, *+b5[1]
    and     .l2x    b9, a23, b28            /* 13 */
||  shru2   .s2x    a23, 8, b30
||  stdw    .d1t1   a27:a26, *+a5[1]
||  stdw    .d2t2   b25:b24, *b5
    stdw    .d1t1   a29:a28, *+a5[2]        /* 14 */
||  stdw    .d2t2   b31:b30, *+b5[3]
    spkernel 1, 0                           /* 15 */
||  stdw    .d1t1   a31:a30, *+a5[3]
||  stdw    .d2t2   b29:b28, *+b5[2]
||  add     .s1     a5, a7, a5
||  add     .s2     b5, b7, b5
    lddw    .d1t1   *a6++, a1:a0
||  sub     .l2     b2, 1, b2
||  addk    .s1     32, a4
    lddw    .d1t2   *a6++, b1:b0
|| [b2] b   .s1     1b
|| [!b2] b  .s2     b3
    mvc     .s2x    a8, ilc
    nop     4

/* From strip (a4), stored (b4), row_bytes (a6), the count (b6) and zeros (a8). Side A reads rows 0
 * and 1 through a0 and a1, and side B rows 2 and 3 through b0 and b1. */
    .macro begin_strip
    mvc     .s2     b6, ilc
||  mv      .l1x    b4, a0
||  add     .s1x    a6, b4, a1
||  add     .l2x    b4, a6, b0
    add     .l2x    b0, a6, b0
||  mvk     .s1     0x0101, a9
||  mvk     .s2     0x0101, b9
    add     .l2x    b0, a6, b1
||  pack2   .s1     a9, a9, a9
||  pack2   .s2     b9, b9, b9
    mv      .l2x    a8, b8
    mv      .l2x    a4, b4
    .endm

/* 8 weights of each row in 8 cycles. Multiplying by 1 widens. */
    function dsp_expand_bytes
    begin_strip
    sploop  8
    ldndw   .d1t1   *a0++, a17:a16          /* 0 to 3 */
    ldndw   .d2t2   *b0++, b17:b16
    ldndw   .d1t1   *a1++, a19:a18
    ldndw   .d2t2   *b1++, b19:b18
    nop     2
    mpyu4   .m1     a9, a16, a25:a24        /* 6 to 9 */
||  mpyu4   .m2     b9, b16, b25:b24
    mpyu4   .m1     a9, a17, a27:a26
||  mpyu4   .m2     b9, b17, b27:b26
    mpyu4   .m1     a9, a18, a29:a28
||  mpyu4   .m2     b9, b18, b29:b28
    mpyu4   .m1     a9, a19, a31:a30
||  mpyu4   .m2     b9, b19, b31:b30

    .macro less_zero low, high
    sub2    .l1     a\low, a8, a\low
||  sub2    .s1     a\high, a8, a\high
||  sub2    .l2     b\low, b8, b\low
||  sub2    .s2     b\high, b8, b\high
    .endm

    less_zero 24, 25                        /* 10 */
    less_zero 26, 27                        /* 11 */
    less_zero 28, 29                        /* 12 */
||  stdw    .d1t1   a25:a24, *a4
||  stdw    .d2t2   b25:b24, *+b4[2]
    less_zero 30, 31                        /* 13 */
||  stdw    .d1t1   a27:a26, *+a4[4]
||  stdw    .d2t2   b27:b26, *+b4[6]
    stdw    .d1t1   a29:a28, *+a4[1]        /* 14 */
||  stdw    .d2t2   b29:b28, *+b4[3]
    spkernel 1, 0                           /* 15 */
||  stdw    .d1t1   a31:a30, *+a4[5]
||  stdw    .d2t2   b31:b30, *+b4[7]
||  addk    .s1     64, a4
||  addk    .s2     64, b4
    return

/* 4 weights of each row in 6 cycles. */
    function dsp_expand_halves
    begin_strip
    sploop  6
    ldndw   .d1t1   *a0++, a17:a16          /* 0 to 3 */
    ldndw   .d2t2   *b0++, b17:b16
    ldndw   .d1t1   *a1++, a19:a18
    ldndw   .d2t2   *b1++, b19:b18
    nop     2
    less_zero 16, 17                        /* 6 */
    nop
    less_zero 18, 19                        /* 8 */
    nop
    stdw    .d1t1   a17:a16, *a4            /* 10 */
||  stdw    .d2t2   b17:b16, *+b4[2]
    spkernel 1, 0                           /* 11 */
||  stdw    .d1t1   a19:a18, *+a4[1]
||  stdw    .d2t2   b19:b18, *+b4[3]
||  addk    .s1     32, a4
||  addk    .s2     32, b4
    return

/*
 * acc (a4), panel (b4), strip (a6), quads (b6), tiles (a8), starts (b8).
 *
 * A tile is 4 rows of 4 pixels, and a quad of taps takes 4 cycles: 16 products a cycle, with all
 * eight units busy. Side A has rows 0 and 1, and side B rows 2 and 3. DDOTP4H wants two pixels in
 * one operand and a row's weights twice in the other. So each side loads every other pixel and
 * copies the rest from the other side, and doubles the weights that it loads.
 *
 *   both sides   2 the panel, 3 the strip, 4 to 7 and 8 to 11 the two rows' sums, 12 a product,
 *                16 and 20 pixels, 24 and 28 weights
 *   between      a0 and b1 the tile in rows 0 and 2 of acc, a1 a row's bytes, a14 quads,
 *   tiles        a15 starts, b0 the tiles left
 */

/* A tile's sums begin as its rows' starts, or as acc has them. a17 and b17 point at rows 1 and 3, or
 * b17 at the starts. The sides keep to different banks. */
    .macro load_first_rows starts
    .if \starts
    lddw    .d1t1   *a15, a5:a4
||  lddw    .d2t2   *+b17[2], b5:b4
    lddw    .d1t1   *a15, a7:a6
||  lddw    .d2t2   *+b17[2], b7:b6
    .else
    lddw    .d1t1   *a0, a5:a4
||  lddw    .d2t2   *+b1[1], b7:b6
    lddw    .d1t1   *+a0[1], a7:a6
||  lddw    .d2t2   *b1, b5:b4
    .endif
    .endm

    .macro load_second_rows starts
    .if \starts
    lddw    .d1t1   *+a15[1], a9:a8
||  lddw    .d2t2   *+b17[3], b9:b8
    lddw    .d1t1   *+a15[1], a11:a10
||  lddw    .d2t2   *+b17[3], b11:b10
    .else
    lddw    .d1t1   *a17, a9:a8
||  lddw    .d2t2   *+b17[1], b11:b10
    lddw    .d1t1   *+a17[1], a11:a10
||  lddw    .d2t2   *b17, b9:b8
    .endif
    .endm

    .macro dense starts
    save_registers
    mv      .l1     a4, a0
||  shl     .s1     a8, 4, a1
||  mv      .d1     a6, a3
||  add     .l2x    -1, a8, b0
||  mvc     .s2     b6, ilc
||  add     .d2     b4, 8, b2
    mv      .l1x    b4, a2
||  add     .s1     a0, a1, a17
||  mv      .l2x    a6, b3
    mv      .l1x    b8, a15
||  add     .s1     a17, a1, a18
||  addk    .s2     16, b3
    mv      .l1x    b6, a14
    mv      .l2x    a18, b1
    .if \starts
    mv      .l2     b8, b17
    .else
    add     .l2x    b1, a1, b17
    .endif
    load_first_rows \starts
1:  load_second_rows \starts

    sploop  4
    lddw    .d1t1   *a2++[2], a17:a16       /* 0: pixels 0 and 1 */
||  lddw    .d2t2   *b2++[2], b19:b18
    lddw    .d1t1   *a3++, a25:a24          /* 1: the first row's weights */
||  lddw    .d2t2   *b3++, b25:b24
    lddw    .d1t1   *a3++[3], a29:a28       /* 2: the second row's */
||  lddw    .d2t2   *b3++[3], b29:b28
    lddw    .d1t1   *a2++[2], a21:a20       /* 3: pixels 2 and 3 */
||  lddw    .d2t2   *b2++[2], b23:b22
    nop
    dmv     b18, a18                        /* 5 */
    dmv     a16, b16
    nop
    dmv     a24, a26                        /* 6 */
    dmv     b24, b26
    nop
    dmv     a28, a30                        /* 7 */
    dmv     b28, b30
    ddotp4h a16, a24, a12
    ddotp4h b16, b24, b12
    nop
    dmv     b22, a22                        /* 8 */
    dmv     a20, b20
    ddotp4h a16, a28, a12
    ddotp4h b16, b28, b12
    nop
    ddotp4h a20, a24, a12                   /* 9 */
    ddotp4h b20, b24, b12
    nop
    ddotp4h a20, a28, a12                   /* 10 */
    ddotp4h b20, b28, b12
    nop
    .irp sums, 4, 8, 6, 10                  /* 11 to 14 */
    dadd    a\sums, a12, a\sums
    dadd    b\sums, b12, b\sums
    nop
    .endr
    spkernel 3, 0

    stdw    .d1t1   a5:a4, *a0              /* the next tile starts in the branch's shadow */
||  stdw    .d2t2   b7:b6, *+b1[1]
||  add     .l1     a0, a1, a17
||  add     .l2x    b1, a1, b17
|| [b0] b   .s2     1b
||  shl     .s1     a14, 5, a18
    stdw    .d1t1   a7:a6, *+a0[1]
||  stdw    .d2t2   b5:b4, *b1
||  sub     .l1     a3, a18, a3
||  addk    .s1     16, a0
||  mvc     .s2x    a14, ilc
||  add     .l2     -1, b0, b0
    stdw    .d1t1   a9:a8, *a17
||  stdw    .d2t2   b11:b10, *+b17[1]
||  sub     .l2x    b3, a18, b3
||  addk    .s2     16, b1
    stdw    .d1t1   a11:a10, *+a17[1]
||  stdw    .d2t2   b9:b8, *b17
||  addk    .s1     16, a17
    .if \starts
||  mv      .l2x    a15, b17
    .else
||  addk    .s2     16, b17
    .endif
    load_first_rows \starts
    restore_and_return
    .endm

    function dsp_dense_start
    dense   1

    function dsp_dense_add
    dense   0
