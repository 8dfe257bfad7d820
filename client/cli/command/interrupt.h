/* Ctrl-C for commands that run until told to stop. */
#pragma once

#include <stdbool.h>

/* From now on the first SIGINT or SIGTERM only asks to stop; a second one ends the program. */
void interrupt_catch(void);

bool interrupt_was_asked(void);
