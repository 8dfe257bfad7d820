/* Weak, since some tests bring their own. */
#include "tests/c66x/torture/libc.h"

#define WEAK __attribute__((weak))

WEAK void *malloc(size_t size)
{
    return calloc(1, size);
}

WEAK int abs(int value)
{
    return value < 0 ? -value : value;
}

WEAK void *memchr(const void *memory, int byte, size_t size)
{
    for (const unsigned char *at = memory; size; size--, at++)
        if (*at == (unsigned char)byte)
            return (void *)at;
    return NULL;
}

WEAK char *strrchr(const char *text, int letter)
{
    for (size_t i = strlen(text) + 1; i--;)
        if (text[i] == (char)letter)
            return (char *)text + i;
    return NULL;
}

WEAK int strncmp(const char *a, const char *b, size_t most)
{
    for (; most && *a && *a == *b; most--)
        a++, b++;
    return most ? (unsigned char)*a - (unsigned char)*b : 0;
}

WEAK int strcmp(const char *a, const char *b)
{
    return strncmp(a, b, (size_t)-1);
}

WEAK char *strcpy(char *to, const char *from)
{
    return memcpy(to, from, strlen(from) + 1);
}

WEAK char *strncpy(char *to, const char *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = *from ? *from++ : '\0';
    return to;
}

WEAK char *strcat(char *to, const char *from)
{
    memcpy(to + strlen(to), from, strlen(from) + 1);
    return to;
}

WEAK int sprintf(char *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, 1 << 16, format, arguments);
    va_end(arguments);
    return length;
}

WEAK int puts(const char *text)
{
    return printf("%s\n", text);
}

WEAK int putchar(int letter)
{
    printf("%c", letter);
    return letter;
}
