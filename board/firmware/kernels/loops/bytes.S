/* Runs of bytes, 8 at a time. These wait for DDR, so most use one side only. */
#include "board/firmware/kernels/loops/c66x.inc"

/* to (a4), a (b4), b (a6), octets (b6) */
    function dsp_greater
    mvc     .s2     b6, ilc
    nop     3
    sploop  3
    ldndw   .d2t1   *b4++, a17:a16          /* 0 */
    ldndw   .d1t1   *a6++, a19:a18          /* 1 */
    nop     4
    maxu4   .l1     a16, a18, a20           /* 6 */
    maxu4   .l1     a17, a19, a21           /* 7 */
    spkernel 2, 0                           /* 8 */
||  stdw    .d1t1   a21:a20, *a4++
    return

/* best (a4), greatest (b4), in (a6), octets (b6), channels (a8), flips (b8) */
    function dsp_argmax
    mvc     .s2     b6, ilc
||  mv      .l1x    b4, a5
||  mv      .l2x    a4, b5
    mv      .l1x    b8, a9
    nop     2
    sploop  6
    ldndw   .d1t1   *a6++, a17:a16          /* 0: the input */
    lddw    .d1t1   *a5++, a19:a18          /* 1: the greatest */
    lddw    .d1t1   *a4++, a21:a20          /* 2: the best */
    nop     2
    xor     .d1     a16, a9, a22            /* 5 */
||  xor     .s1     a17, a9, a23
    maxu4   .l1     a18, a22, a24           /* 6 */
||  cmpgtu4 .s1     a18, a22, a26
    maxu4   .l1     a19, a23, a25           /* 7 */
||  cmpgtu4 .s1     a19, a23, a27
||  xpnd4   .m1     a26, a28
    xpnd4   .m1     a27, a29                /* 8 */
    andn    .l1     a8, a28, a0             /* 9: the channel, or 0 where it loses */
||  stdw    .d2t1   a25:a24, *b4++
    andn    .s1     a8, a29, a1             /* 10 */
||  maxu4   .l1     a20, a0, a30
    maxu4   .l1     a21, a1, a31            /* 11 */
    nop     4
    spkernel 2, 0                           /* 16 */
||  stdw    .d2t1   a31:a30, *b5++
    return

/* to (a4), from (b4), table (a6), octets (b6). Each side looks 4 bytes up. */
    function dsp_look_up
    mvc     .s2     b6, ilc
||  mv      .l2x    a6, b7
    nop     3
    sploop  6
    ldndw   .d2t1   *b4++, a17:a16          /* 0 */
    nop     4
    mv      .s2x    a17, b16                /* 5 */
    extu    .s1     a16, 24, 24, a18        /* 6 */
||  extu    .s2     b16, 24, 24, b18
    extu    .s1     a16, 16, 24, a18        /* 7 */
||  extu    .s2     b16, 16, 24, b18
||  ldbu    .d1t1   *+a6[a18], a20
||  ldbu    .d2t2   *+b7[b18], b20
    extu    .s1     a16, 8, 24, a18         /* 8 */
||  extu    .s2     b16, 8, 24, b18
||  ldbu    .d1t1   *+a6[a18], a21
||  ldbu    .d2t2   *+b7[b18], b21
    extu    .s1     a16, 0, 24, a18         /* 9 */
||  extu    .s2     b16, 0, 24, b18
||  ldbu    .d1t1   *+a6[a18], a22
||  ldbu    .d2t2   *+b7[b18], b22
    ldbu    .d1t1   *+a6[a18], a23          /* 10 */
||  ldbu    .d2t2   *+b7[b18], b23
    nop     2
    pack2   .l1     a21, a20, a24           /* 13 */
||  pack2   .l2     b21, b20, b24
    nop
    pack2   .l1     a23, a22, a25           /* 15 */
||  pack2   .l2     b23, b22, b25
    packl4  .l2     b25, b24, b26           /* 16 */
    packl4  .l1     a25, a24, a26           /* 17 */
    mv      .l1x    b26, a27                /* 18 */
    nop     4
    spkernel 3, 0                           /* 23 */
||  stndw   .d1t1   a27:a26, *a4++
    return

/* a (a4), b (b4), octets (a6) */
    function dsp_dot
    mvc     .s2x    a6, ilc
||  mv      .l1     a4, a5
||  mvk     .s1     0, a4
    nop     3
    sploop  3
    ldndw   .d1t1   *a5++, a17:a16          /* 0 */
    ldndw   .d2t1   *b4++, a19:a18          /* 1 */
    nop     4
    dotpsu4 .m1     a18, a16, a20           /* 6 */
    dotpsu4 .m1     a19, a17, a20           /* 7 */
    nop     2
    add     .l1     a4, a20, a4             /* 10 */
    spkernel 3, 0                           /* 11 */
||  add     .l1     a4, a20, a4
    return

/* extremes (a4), bytes (b4), count (a6), flips (b6). The last 8 go first, and cover any tail. */
    function dsp_byte_extremes
    add     .l1x    a6, b4, a5
||  shru    .s2x    a6, 3, b2
    ldndw   .d1t1   *-a5[1], a21:a20
||  mvc     .s2     b2, ilc
||  mv      .l1x    b6, a8
    nop     4
    xor     .l1     a8, a20, a20            /* the greatest */
||  xor     .s1     a8, a21, a21
    nop
    mv      .l2x    a20, b20                /* the least */
    mv      .l2x    a21, b21
    sploop  2
    ldndw   .d2t1   *b4++, a17:a16          /* 0 */
    nop     4
    xor     .s1     a8, a16, a18            /* 5 */
||  xor     .s2x    b6, a16, b18
    xor     .s1     a8, a17, a18            /* 6 */
||  xor     .s2x    b6, a17, b18
||  maxu4   .l1     a18, a20, a20
||  minu4   .l2     b18, b20, b20
    spkernel 3, 0                           /* 7 */
||  maxu4   .l1     a18, a21, a21
||  minu4   .l2     b18, b21, b21
    maxu4   .l1     a20, a21, a20           /* over the words, the halves and the bytes */
||  minu4   .l2     b20, b21, b20
    shru    .s1     a20, 16, a21
||  shru    .s2     b20, 16, b21
    maxu4   .l1     a20, a21, a20
||  minu4   .l2     b20, b21, b20
    b       .s2     b3
||  swap4   .l1     a20, a21
||  swap4   .l2     b20, b21
    maxu4   .l1     a20, a21, a20
||  minu4   .l2     b20, b21, b20
    extu    .s1     a20, 24, 24, a20
||  extu    .s2     b20, 24, 24, b20
    stw     .d1t2   b20, *a4
    stw     .d1t1   a20, *+a4[1]
    nop

/* line (a4), columns (b4), count (a6), row (b6). One in 3 cycles. */
    function dsp_stretch
    mvc     .s2x    a6, ilc
||  mv      .l1x    b6, a5
    nop     3
    sploop  3
    lddw    .d2t1   *b4++, a17:a16          /* 0: offset : weights */
    nop     4
    add     .l1     a5, a17, a18            /* 5 */
    mvd     .m1     a16, a19                /* 6: the weights wait for the pixels */
    ldnw    .d1t1   *a18, a20               /* 7 */
    nop     2
    mv      .l1     a19, a21                /* 10 */
    nop     2
    dotpu4  .m1     a21, a20, a22           /* 13 */
    nop     3
    spkernel 5, 0                           /* 17 */
||  sth     .d1t1   a22, *a4++
    return

/* places (a4), bytes (b4), count (a6), value (b6). One in 2 cycles. */
    function dsp_list_unequal
    mvc     .s2x    a6, ilc
||  mv      .l1     a4, a5
||  mvk     .s1     0, a7
    nop     3
    sploop  2
    ldbu    .d2t2   *b4++, b16              /* 0 */
    nop     4
    cmpeq   .l2     b16, b6, b0             /* 5 */
    nop
    spkernel 3, 0                           /* 7 */
|| [!b0] stw .d1t1  a7, *a5++
||  add     .l1     1, a7, a7
    b       .s2     b3
||  sub     .l1     a5, a4, a4
    shr     .s1     a4, 2, a4
    nop     4
