/* For both DSPs, each of which has its own MMU. The Makefile passes this through the preprocessor. */
#include "board/memory_map.h"

#define STACK_SIZE 0x20000

/* The prefetcher reads ahead, and must not reach an address that the MMU refuses. */
#define PREFETCH_MARGIN 0x1000

ENTRY(start)

PHDRS
{
    table PT_LOAD;
    code PT_LOAD;
    data PT_LOAD;
}

SECTIONS
{
    /* Loaded, as the kernel writes its answers here. The trace buffer follows, in no segment. */
    .resource_table RESOURCE_TABLE_ADDRESS : { KEEP(*(.resource_table)) } :table

    /* L1P is direct-mapped, so what a convolution runs over and over lies within 32 KB. */
    .text ENTRY_ADDRESS : {
        KEEP(*(.start))
        *.S.o(.text .text.*) *libgcc.a:_*divsi3.o(.text .text.*)
        *:conv_run.c.o(.text.*) *:conv_kernels.c.o(.text.*) *:conv_measure.c.o(.text.*)
        *:conv_emit.c.o(.text.*) *:move.c.o(.text.*) *:requantise.c.o(.text.*)
        *(.text.conv_axis_inside)
        *(.text .text.*)
        . = ALIGN(32);
    } :code
    .const : { *(.const .const.* .rodata .rodata.*) } :code

    .data ALIGN(CACHE_LINE) : {
        __c6xabi_DSBT_BASE = .;
        LONG(0) /* so that the file holds the zeroed variables too, whatever comes first */
        *(.neardata .neardata.* .fardata .fardata.* .data .data.*)
        *(.bss .bss.* .far .far.* .scommon COMMON)
    } :data

    /* The stack, and then the heap in all that is left. */
    stack_top = ALIGN(CACHE_LINE) + STACK_SIZE;
    heap_start = stack_top;
    heap_end = IMAGE_ADDRESS + IMAGE_SIZE - PREFETCH_MARGIN;

    /* Nothing unwinds, but libgcc's divisions name the unwinder, and that names its table. */
    __exidx_start = 0;
    __exidx_end = 0;
    /DISCARD/ : { *(.c6xabi.exidx* .c6xabi.extab* .comment) }
}

ASSERT(SIZEOF(.resource_table) <= TRACE_ADDRESS - RESOURCE_TABLE_ADDRESS, "the table meets the log")
ASSERT(start % 1024 == 0, "a DSP boots only from a 1 KB boundary")
ASSERT(heap_start + 0x200000 <= heap_end, "less than 2 MB is left for the heap")
