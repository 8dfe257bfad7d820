/* Inside the tail: where each tensor lies. */
#pragma once

#include "engine/tail/tail.h"

/* Sets the steps' places and the size of the memory, of a tail whose steps are checked. */
bool tail_lay_out(struct tail *tail, struct error *err);
