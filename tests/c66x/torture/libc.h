/* What GCC's torture tests take from a C library, beyond the firmware's own. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define NULL_STREAM ((FILE *)0)
#define stdout NULL_STREAM
#define stderr NULL_STREAM
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define assert(condition) ((condition) ? (void)0 : abort())

typedef struct file FILE;

void abort(void);
void exit(int status);
void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void free(void *memory);
int abs(int value);

void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
void *memchr(const void *memory, int byte, size_t size);
size_t strlen(const char *text);
char *strchr(const char *text, int letter);
char *strrchr(const char *text, int letter);
int strcmp(const char *a, const char *b);
int strncmp(const char *a, const char *b, size_t most);
char *strcpy(char *to, const char *from);
char *strncpy(char *to, const char *from, size_t size);
char *strcat(char *to, const char *from);

int printf(const char *format, ...);
int fprintf(FILE *stream, const char *format, ...);
int sprintf(char *text, const char *format, ...);
int snprintf(char *text, size_t size, const char *format, ...);
int vsnprintf(char *text, size_t size, const char *format, va_list arguments);
int puts(const char *text);
int putchar(int letter);
