/* The integer operations that also have encodings outside the usual layout. */
#pragma once

#include "board/emu/c66x/isa/opcode.h"

extern op_function *const c66x_move, *const c66x_add;

/* The high half of the first source and the low half of the second. */
extern op_function *const c66x_move_high;

/* EXTU, EXT, SET and CLR. */
extern op_function *const c66x_field_operations[4];
