/* A small bitmap font for captions. */
#pragma once

#include <stdbool.h>

enum { FONT_WIDTH = 5, FONT_HEIGHT = 8 /* the last row is for tails, as of g and y */ };

/* Whether a dot of a letter is set. What is not printable ASCII shows as a question mark. */
bool font_dot(int letter, int x, int y);
