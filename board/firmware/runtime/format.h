/* As much of vsnprintf as the firmware's messages use. */
#pragma once

#include <stdarg.h>

#include "base/util.h"

/*
 * Knows %d, %u, %x, %c and %s, with the sizes l, ll and z and a precision for text. A real number
 * gets three decimals, whatever was asked. Flags and widths are skipped.
 */
int format_text(char *text, size_t size, const char *format, va_list args) PRINTF_LIKE(3, 0);
