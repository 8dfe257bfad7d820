/*
 * The first instructions. The core leaves reset with interrupts off, and Linux has loaded
 * every variable, so C only lacks its stack pointer (B15) and data pointer (B14).
 */
        .section .start, "ax"
        .global start
start:
        mvkl .s2 stack_top - 8, b15
        mvkh .s2 stack_top - 8, b15
        mvkl .s2 __c6xabi_DSBT_BASE, b14
        mvkh .s2 __c6xabi_DSBT_BASE, b14
        b .s2 dsp_main
        nop 5
