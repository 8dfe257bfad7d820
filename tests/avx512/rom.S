/*
 * The ROM of an emulated PC, which runs one static Linux program and switches off. It stands in
 * for a BIOS and a kernel, which would take longer to boot than the program takes to run.
 *
 * The disk holds the program's file and, from byte INPUT_OFFSET, its standard input. There are no
 * exception handlers, so an illegal instruction is a triple fault, at which the emulator stops.
 */
#include <asm/errno.h>
#include <asm/prctl.h>
#include <asm/unistd.h>
#include <linux/auxvec.h>

/* The memory map. */
#define PAGE_TABLES 0x1000
#define HEAP_END    0x3000     /* a variable */
#define INPUT_NEXT  0x3008     /* a variable */
#define FETCHED     0x3010     /* a variable: sectors copied from the disk */
#define STACK_TOP   0x400000   /* the linker starts a program here */
#define HEAP        0x1000000
#define DISK        0x20000000 /* a copy of it; the heap ends here */

#define PORT_ATA      0x1f0
#define PORT_CONSOLE  0xe9
#define PORT_SHUTDOWN 0x8900

#define MSR_EFER    0xc0000080
#define MSR_STAR    0xc0000081
#define MSR_LSTAR   0xc0000082
#define MSR_FS_BASE 0xc0000100

#define CODE 8 /* the segment's selector */

.macro write_msr number, low, high=$0
    mov \low, %eax
    mov \high, %edx
    mov $\number, %ecx
    wrmsr
.endm

.macro write_ata register, value
    mov \value, %eax
    mov $PORT_ATA + \register, %edx
    out %al, %dx
.endm

.macro print text
    mov $\text, %esi
    mov $\text\()_end - \text, %ecx
    rep outsb
.endm

.code16
.globl _start
_start:
    /* One page of 1 GB maps all memory to itself. */
    movl $PAGE_TABLES + 0x1003, PAGE_TABLES
    movl $0x83, PAGE_TABLES + 0x1000
    mov $PAGE_TABLES, %eax
    mov %eax, %cr3
    mov $0x40620, %eax /* PAE, OSFXSR, OSXMMEXCPT, OSXSAVE */
    mov %eax, %cr4
    write_msr MSR_EFER, $0x101 /* long mode, syscall */
    lgdtl %cs:gdt_pointer - _start
    lidtl %cs:no_handlers - _start
    mov $0x80000023, %eax /* paging, protection, the FPU */
    mov %eax, %cr0
    ljmpl $CODE, $long_mode

.code64
long_mode:
    write_msr MSR_STAR, $0, $CODE
    write_msr MSR_LSTAR, $system_call
    fninit
    /* Switches on those of x87, SSE, AVX and AVX-512 that the processor has. */
    mov $0xd, %eax
    xor %ecx, %ecx
    cpuid
    and $0xe7, %eax
    xor %edx, %edx
    xor %ecx, %ecx
    xsetbv

    mov $STACK_TOP, %esp
    mov $DISK + INPUT_OFFSET, %eax
    mov %rax, INPUT_NEXT
    call fetch
    mov DISK + 32, %rbx /* e_phoff */
    movzwl DISK + 56, %edx /* e_phnum */
load_segment:
    cmpl $1, DISK(%rbx) /* PT_LOAD */
    jne 1f
    mov DISK + 8(%rbx), %rsi /* p_offset */
    add $DISK, %rsi
    mov DISK + 16(%rbx), %rdi /* p_vaddr */
    mov DISK + 32(%rbx), %rcx /* p_filesz; the rest is zero, as all memory is at first */
    rep movsb
1:  add $56, %rbx
    dec %edx
    jnz load_segment

    movq $HEAP, HEAP_END
    mov $STACK_TOP - (first_stack_end - first_stack), %esp
    mov %rsp, %rdi
    mov $first_stack, %esi
    mov $first_stack_end - first_stack, %ecx
    rep movsb
    jmp *DISK + 24 /* e_entry */

/* Copies the disk as far as the address in rax. Changes rax and rcx. */
fetch:
    push %rdx
    push %rdi
    push %rax
next_sector:
    mov FETCHED, %edi
    shl $9, %edi
    add $DISK, %edi
    cmp (%rsp), %rdi
    jae fetched
    cmpb $0, FETCHED
    jne 1f
    write_ata 2, $0 /* the count: 256 sectors */
    write_ata 3, $0 /* the first one's number, in three bytes */
    write_ata 4, FETCHED+1
    write_ata 5, FETCHED+2
    write_ata 6, $0xe0 /* the first drive, by sector numbers */
    write_ata 7, $0x20 /* read */
1:  mov $PORT_ATA + 7, %edx
    in %dx, %al
    test $1, %al /* an error */
    jnz disk_failed
    test $8, %al /* data */
    jz 1b
    mov $PORT_ATA, %edx
    mov $512 / 4, %ecx
    rep insl
    incl FETCHED
    jmp next_sector
fetched:
    pop %rax
    pop %rdi
    pop %rdx
    ret
disk_failed:
    ud2

/* The few calls that glibc needs. The program runs in ring 0, so a jump returns to it. */
system_call:
    lea -128(%rsp), %rsp /* past the caller's red zone */
    push %rcx
    push %rdx
    push %rsi
    push %rdi
    cmp $__NR_read, %eax
    je sys_read
    cmp $__NR_write, %eax
    je sys_write
    cmp $__NR_brk, %eax
    je sys_brk
    cmp $__NR_arch_prctl, %eax
    je sys_arch_prctl
    cmp $__NR_mprotect, %eax
    je sys_mprotect
    cmp $__NR_exit_group, %eax
    je sys_exit_group
refuse:
    mov $-ENOSYS, %rax
return:
    pop %rdi
    pop %rsi
    pop %rdx
    pop %rcx
    lea 128(%rsp), %rsp
    jmp *%rcx

/* The input has no end; its content must tell the program where to stop. */
sys_read:
    mov INPUT_NEXT, %rax
    add %rdx, %rax
    call fetch
    mov %rsi, %rdi
    mov INPUT_NEXT, %rsi
    mov %rdx, %rcx
    rep movsb
    mov %rsi, INPUT_NEXT
    mov %rdx, %rax
    jmp return

sys_write:
    mov %rdx, %rax
    mov %rdx, %rcx
    mov $PORT_CONSOLE, %edx
    rep outsb
    jmp return

/* The heap only grows, so that what it gains is zero. malloc accepts that, and the lack of mmap. */
sys_brk:
    mov HEAP_END, %rax
    cmp %rax, %rdi
    jbe return
    cmp $DISK, %rdi
    ja return
    mov %rdi, HEAP_END
    mov %rdi, %rax
    jmp return

sys_arch_prctl:
    cmp $ARCH_SET_FS, %edi
    jne refuse
    write_msr MSR_FS_BASE, %esi
sys_mprotect:
    xor %eax, %eax
    jmp return

sys_exit_group:
    test %edi, %edi
    jnz 1f
    mov $PORT_CONSOLE, %edx
    print success
1:  mov $PORT_SHUTDOWN, %edx
    print shutdown
    hlt

success:
    .ascii "exit status 0\n"
success_end:
shutdown:
    .ascii "Shutdown"
shutdown_end:
name:
    .asciz "program"

first_stack:
    .quad 1, name, 0 /* the arguments */
    .quad 0          /* the environment */
    .quad AT_PAGESZ, 4096, AT_RANDOM, _start, AT_NULL, 0
first_stack_end:

gdt:
    .quad 0, 0x00209b0000000000 /* 64-bit code */
gdt_pointer:
    .word gdt_pointer - gdt - 1
    .long gdt
no_handlers:
    .word 0
    .long 0

/* Where the processor starts. */
.code16
.org 0xfff0
    ljmp $0xf000, $0
.org 0x10000
