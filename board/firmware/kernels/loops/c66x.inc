/*
 * What GNU as lacks for the C66x, and the few macros that every loop uses.
 *
 * Arguments arrive in a4, b4, a6, b6, a8, b8, a10 and b10. A load's result can be read 5 cycles
 * later, a product's 4, and a branch lands after 6. The loops rely on that: a register often holds
 * one value while the next is on its way, so interrupts must stay off.
 *
 * Under SPLOOP n, the body is one iteration, and the core starts another every n cycles. The
 * comments number an iteration's cycles; no unit appears in two that are a multiple of n apart.
 */

    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    .set .Lnumber_a\n, \n
    .set .Lnumber_b\n, \n
    .set .Lside_a\n, 0
    .set .Lside_b\n, 1
    .endr

/*
 * The C66x's own instructions. An operand names the lowest register of its pair or quad, and the
 * result's side is the unit's. The assembler cannot put || after a word, so each of these runs in
 * parallel with the line that follows it, and a packet ends with an ordinary instruction or a nop.
 */
    .macro c66x_word operation, first, second, result, top=1
    .set .Lcross, .Lside_\second ^ .Lside_\result
    .set .Lfields, (\top << 28) | (.Lnumber_\result << 23) | (.Lnumber_\second << 18) | (\first << 13)
    .word .Lfields | (.Lcross << 12) | (\operation << 2) | (.Lside_\result << 1) | 1
    .endm

/* On .M, from two quads: the dot products of their low pairs and of their high, as four s16 each. */
    .macro ddotp4h first, second, result
    c66x_word 0x100, .Lnumber_\first, \second, \result
    .endm

/* On .L: two 32-bit sums. */
    .macro dadd first, second, result
    c66x_word 0x01e, .Lnumber_\first, \second, \result
    .endm

/* On .S: copies a pair, also from the other side. It is DADD with a constant 0. */
    .macro dmv from, result
    c66x_word 0x218, 0, \from, \result, top=0
    .endm

/* For packets that a macro puts together: `op` adds an instruction, and `end_cycle` closes. */
    .set .Lopen, 0
    .macro op instruction:vararg
    .if .Lopen
||  \instruction
    .else
    \instruction
    .endif
    .set .Lopen, 1
    .endm

    .macro end_cycle
    .if !.Lopen
    nop
    .endif
    .set .Lopen, 0
    .endm

    .macro function name
    .section .text.\name, "ax"
    .align 5
    .global \name
    .type \name, @function
\name:
    .endm

    .macro return
    b       .s2     b3
    nop     5
    .endm

/* For loops that need a10 to a15, b10 to b13 and b3, which belong to the caller. */
    .macro save_registers
    mv      .l1x    b15, a3
||  stdw    .d2t2   b13:b12, *-b15[1]
    stdw    .d1t1   a15:a14, *-a3[3]
||  stdw    .d2t2   b11:b10, *-b15[2]
    stdw    .d1t1   a13:a12, *-a3[4]
||  stw     .d2t2   b3, *-b15[12]
    stdw    .d1t1   a11:a10, *-a3[5]
    .endm

    .macro restore_and_return
    mv      .l1x    b15, a3
||  ldw     .d2t2   *-b15[12], b3
    lddw    .d1t1   *-a3[3], a15:a14
||  lddw    .d2t2   *-b15[2], b11:b10
    lddw    .d1t1   *-a3[4], a13:a12
||  lddw    .d2t2   *-b15[1], b13:b12
    lddw    .d1t1   *-a3[5], a11:a10
    nop
    return
    .endm
