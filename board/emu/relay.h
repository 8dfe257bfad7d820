/*
 * The IPU in front of the EVEs. It speaks rpmsg with the portable firmware's own code, and passes
 * each request on to the process of its EVE. No such firmware exists for a board, where the code
 * that boots and drives an EVE is TI's alone.
 */
#pragma once

#include "board/emu/processor.h"

_Noreturn void relay_main(const struct emulated *ipu);
