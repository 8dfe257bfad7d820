/*
 * The part of the C library that the engine uses. The toolchain has none, so the Makefile makes
 * <string.h> and the other standard names lead here.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

/* There is no errno, but base/error.c names these. */
enum { ENOENT = 2, ENOTDIR = 20, EISDIR = 21, ENAMETOOLONG = 36 };
enum { ENOMEM = 12, ENFILE = 23, EMFILE = 24, ENOBUFS = 105 };

void *memcpy(void *restrict to, const void *restrict from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
size_t strlen(const char *text);
char *strchr(const char *text, int letter);

/* Only declared: their callers are not reached from the firmware, and the linker drops them. */
int strcmp(const char *a, const char *b);
int strcasecmp(const char *a, const char *b);
char *strerror(int number);

int vsnprintf(char *text, size_t size, const char *format, va_list args);
int snprintf(char *text, size_t size, const char *format, ...);

void *calloc(size_t count, size_t size);
void free(void *memory);
_Noreturn void abort(void);
