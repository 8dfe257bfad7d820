#include "client/import/frontend/numbers.h"

#include <math.h>
#include <string.h>

#include "base/endian.h"

static float half_to_float(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? ldexpf((float)fraction, -24)
                                      : ldexpf((float)(fraction + 1024), exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

float number_least(struct number_type type)
{
    return type.format == NUMBER_SIGNED ? -ldexpf(1, 8 * (int)type.size - 1) : 0;
}

float number_greatest(struct number_type type)
{
    return number_least(type) + ldexpf(1, 8 * (int)type.size) - 1;
}

long double number_from_bits(struct number_type type, uint64_t bits)
{
    union {
        uint32_t bits;
        float value;
    } single = {(uint32_t)(type.format == NUMBER_BFLOAT ? bits << 16 : bits)};
    union {
        uint64_t bits;
        double value;
    } twice = {bits};
    size_t unused = (64 - 8 * type.size) % 64;
    switch (type.format) {
    case NUMBER_HALF:
        return half_to_float((uint16_t)bits);
    case NUMBER_DOUBLE:
        return twice.value;
    case NUMBER_SIGNED:
        return (long double)((int64_t)(bits << unused) >> unused);
    case NUMBER_UNSIGNED:
        return (long double)(bits << unused >> unused);
    case NUMBER_BOOL:
        return bits != 0;
    default:
        return single.value;
    }
}

long double number_from_bytes(struct number_type type, const uint8_t *bytes, size_t index)
{
    if (type.format == NUMBER_FLOAT)
        return load_le_float(bytes + index * sizeof(float));
    uint64_t bits = 0;
    for (size_t j = 0; j < type.size; j++)
        bits |= (uint64_t)bytes[index * type.size + j] << 8 * j;
    return number_from_bits(type, bits);
}

/* To a float of `digits` bits, whose smallest step is 2^`least`. */
static long double rounded(long double number, int digits, int least, long double greatest)
{
    int exponent;
    (void)frexpl(number, &exponent);
    int step = MAX(exponent - digits, least);
    long double result = ldexpl(nearbyintl(ldexpl(number, -step)), step);
    return fabsl(result) > greatest ? copysignl(INFINITY, number) : result;
}

static long double wrapped(struct number_type type, long double number)
{
    long double span = ldexpl(1, 8 * (int)type.size);
    long double least = type.format == NUMBER_SIGNED ? -span / 2 : 0;
    number = isfinite(number) ? truncl(number) : 0;
    /* Where long double is double, the greatest 64-bit integer has been rounded up. */
    if (number >= least && number <= least + span - 1)
        return number;
    return number - floorl((number - least) / span) * span;
}

long double number_as(struct number_type type, long double number)
{
    switch (type.format) {
    case NUMBER_FLOAT:
        return (float)number;
    case NUMBER_DOUBLE:
        return (double)number;
    case NUMBER_HALF:
        return isfinite(number) ? rounded(number, 11, -24, 65504) : number;
    case NUMBER_BFLOAT:
        return isfinite(number) ? rounded(number, 8, -133, 0x1.fep127L) : number;
    case NUMBER_BOOL:
        return number != 0;
    default:
        return wrapped(type, number);
    }
}
