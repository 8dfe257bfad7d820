/* Rows of bytes, 8 at a time. One loop runs through all rows, and jumps at the end of each. */
#include "board/firmware/kernels/loops/c66x.inc"

/*
 * From to (a4), to_pitch (b4), from (a6), from_pitch (b6), width (a8) and rows (b8), for loops that
 * read 8 << in and write 8 << out bytes a step. The reading side has its pointer in a3, the steps
 * left in a0, a row's steps in a7 and the jump in a5. The writing side has b5, b0, b9 and b7.
 */
    .macro begin_rows in, out
1:  shru    .s1     a8, 3, a7
||  shru    .s2x    a8, 3, b9
||  mv      .l1     a6, a3
    mpy32   .m2     b9, b8, b2
||  shl     .s1     a7, 3 + \in, a5
||  shl     .s2     b9, 3 + \out, b7
||  mv      .l2x    a4, b5
    sub     .l1x    b6, a5, a5
||  sub     .l2     b4, b7, b7
||  mv      .s1     a7, a0
||  mv      .s2     b9, b0
    and     .l1     7, a8, a1
||  sub     .d1     a8, 8, a2
    nop
    mvc     .s2     b2, ilc
    nop     3
    .endm

/* A width that is no multiple of 8 takes a second pass, over the last 8 of each row. */
    .macro end_rows in, out
    [a1] b  .s1     1b
|| [!a1] b  .s2     b3
    shl     .s1     a2, \in, a7
    shl     .s1     a2, \out, a5
    add     .l1     a6, a7, a6
||  add     .s1     a4, a5, a4
||  mvk     .d1     8, a8
    nop     2
    .endm

    function dsp_copy_rows
    begin_rows 0, 0
    sploop  2
    ldndw   .d1t1   *a3++, a17:a16          /* 0 */
||  sub     .l1     a0, 1, a0
    [!a0] add .d1   a3, a5, a3              /* 1 */
|| [!a0] mv .l1     a7, a0
    nop     3
    xor     .s1     a16, a10, a18           /* 5 */
    xor     .s1     a17, a10, a19           /* 6 */
    stndw   .d2t1   a19:a18, *b5++          /* 7 */
||  sub     .l2     b0, 1, b0
    spkernel 4, 0                           /* 8 */
|| [!b0] add .d2    b5, b7, b5
|| [!b0] mv .l2     b9, b0
    end_rows 0, 0

/* The second load starts a byte early, so that it does not pass the last pixel. */
    function dsp_even_rows
    begin_rows 1, 0
    sploop  3
    ldndw   .d1t1   *+a3(7), a19:a18        /* 0 */
    ldndw   .d1t1   *a3++[2], a17:a16       /* 1 */
||  sub     .l1     a0, 1, a0
    [!a0] add .d1   a3, a5, a3              /* 2 */
|| [!a0] mv .s1     a7, a0
    nop     2
    packh4  .l1     a19, a18, a21           /* 5 */
    packl4  .l1     a17, a16, a20           /* 6 */
||  xor     .s1     a21, a10, a23
    xor     .s1     a20, a10, a22           /* 7 */
    stndw   .d2t1   a23:a22, *b5++          /* 8 */
||  sub     .l2     b0, 1, b0
    spkernel 3, 0                           /* 9 */
|| [!b0] add .d2    b5, b7, b5
|| [!b0] mv .l2     b9, b0
    end_rows 1, 0

/* Each side makes 4 outputs: the greater of the two rows, and then of its even and odd bytes. */
    function dsp_pool_rows
    mv      .l1x    b10, a9
    begin_rows 1, 0
    sploop  5
    ldndw   .d1t1   *+a3(a9), a17:a16       /* 0 */
    ldndw   .d1t1   *a3++, a19:a18          /* 1 */
    ldndw   .d1t2   *+a3(a9), b17:b16       /* 2 */
    ldndw   .d1t2   *a3++, b19:b18          /* 3 */
||  sub     .s1     a0, 1, a0
    [!a0] add .d1   a3, a5, a3              /* 4 */
    nop
    maxu4   .l1     a16, a18, a20           /* 6 */
|| [!a0] mv .s1     a7, a0
    maxu4   .l1     a17, a19, a21           /* 7 */
    packl4  .l1     a21, a20, a22           /* 8 */
||  maxu4   .l2     b16, b18, b20
    packh4  .l1     a21, a20, a23           /* 9 */
||  maxu4   .l2     b17, b19, b21
    maxu4   .l1     a22, a23, a24           /* 10 */
||  packl4  .l2     b21, b20, b22
    packh4  .l2     b21, b20, b23           /* 11 */
    maxu4   .l2     b22, b23, b24           /* 12 */
    nop
    xor     .s1x    a10, b24, a27           /* 14 */
    xor     .s1     a10, a24, a26           /* 15 */
    nop     3
    stndw   .d2t1   a27:a26, *b5++          /* 19 */
||  sub     .s2     b0, 1, b0
    spkernel 4, 0                           /* 20 */
|| [!b0] add .d2    b5, b7, b5
|| [!b0] mv .s2     b9, b0
    end_rows 1, 0

/* With bytes named by row and column: a0 a1 b0 b1, then a0 b0 a2 b2, then a0 b0 a1 b1. */
    function dsp_interleave_rows
    begin_rows 0, 1
    sploop  8
    ldndw   .d1t1   *+a3(a10), a17:a16      /* 0 */
    ldndw   .d1t1   *a3++, a19:a18          /* 1 */
||  sub     .s1     a0, 1, a0
    [!a0] add .d1   a3, a5, a3              /* 2 */
|| [!a0] mv .s1     a7, a0
    nop     3
    dpack2  .l1     a16, a18, a21:a20       /* 6 */
    dpack2  .l1     a17, a19, a23:a22       /* 7 */
    packl4  .l1     a21, a20, a24           /* 8 */
    packh4  .l1     a21, a20, a25           /* 9 */
    packl4  .l1     a23, a22, a26           /* 10 */
    packh4  .l1     a23, a22, a27           /* 11 */
    dpack2  .l1     a25, a24, a29:a28       /* 12 */
    dpack2  .l1     a27, a26, a31:a30       /* 13 */
||  stndw   .d2t1   a29:a28, *b5++
    stndw   .d2t1   a31:a30, *b5++          /* 14 */
||  sub     .l2     b0, 1, b0
    spkernel 1, 0                           /* 15 */
|| [!b0] add .d2    b5, b7, b5
|| [!b0] mv .l2     b9, b0
    end_rows 0, 1

/*
 * Rows of 5 to 7 bytes, as two words that overlap; a row in 4 cycles. With a step of 2, the second
 * load starts a byte early, as in dsp_even_rows.
 */
    .macro short_rows step
    mvc     .s2     b8, ilc
||  sub     .d1     a8, 4, a8
||  mv      .l1x    b6, a7
||  mv      .l2x    a4, b5
    add     .l2x    b5, a8, b7
||  add     .l1     a6, a8, a9
    .if \step == 2
    add     .l1     a9, a8, a9
    sub     .d1     a9, 1, a9
    .else
    nop     2
    .endif
    sploop  4
    .if \step == 2
    ldndw   .d1t1   *a6++(a7), a17:a16      /* 0 */
    ldndw   .d1t1   *a9++(a7), a19:a18      /* 1 */
    nop     3
    packl4  .l1     a17, a16, a20           /* 5 */
    packh4  .l1     a19, a18, a21           /* 6 */
    .else
    ldnw    .d1t1   *a6, a20                /* 0 */
||  add     .l1     a6, a7, a6
    ldnw    .d1t1   *a9, a21                /* 1 */
||  add     .l1     a9, a7, a9
    nop     5
    .endif
    xor     .s1     a20, a10, a22           /* 7 */
    xor     .s1     a21, a10, a23           /* 8 */
    nop
    stnw    .d2t1   a22, *b5                /* 10 */
||  add     .l2     b5, b4, b5
    spkernel 2, 0                           /* 11 */
||  stnw    .d2t1   a23, *b7
||  add     .l2     b7, b4, b7
    return
    .endm

    function dsp_copy_short_rows
    short_rows 1

    function dsp_even_short_rows
    short_rows 2
