/* The types of numbers that source files hold. */
#pragma once

#include "base/util.h"

enum number_format {
    NUMBER_FLOAT,
    NUMBER_HALF,
    NUMBER_BFLOAT,
    NUMBER_DOUBLE,
    NUMBER_SIGNED,
    NUMBER_UNSIGNED,
    NUMBER_BOOL,
};

/* Zeroed, it is a float. */
struct number_type {
    enum number_format format;
    size_t size; /* bytes */
};

#define NUMBERS_FLOAT ((struct number_type){NUMBER_FLOAT, 4})
#define NUMBERS_INT64 ((struct number_type){NUMBER_SIGNED, 8})
#define NUMBERS_UINT8 ((struct number_type){NUMBER_UNSIGNED, 1})
#define NUMBERS_BOOL ((struct number_type){NUMBER_BOOL, 1})

static inline bool number_is_integer(struct number_type type)
{
    return type.format >= NUMBER_SIGNED;
}

/* Whether a float cannot hold every number of the type. */
static inline bool number_is_wide(struct number_type type)
{
    return type.format != NUMBER_FLOAT && type.size >= 4;
}

/* Of an integer type. */
float number_least(struct number_type type);
float number_greatest(struct number_type type);

/* The number that the low bytes of `bits` encode. */
long double number_from_bits(struct number_type type, uint64_t bits);

/* One of an array of little-endian numbers, which need not be aligned. */
long double number_from_bytes(struct number_type type, const uint8_t *bytes, size_t index);

/* Rounds, truncates or wraps a number as storing it in the type does. */
long double number_as(struct number_type type, long double number);
