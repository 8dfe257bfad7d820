#include "tests/fuzz/rigs/mutate.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <string.h>

int64_t wild_int(struct rng *rng)
{
    static const int edges[] = {4, 5, 6, 7, 8, 10, 12, 14, 15, 16, 20, 24, 28, 30, 31, 32, 62, 63};
    if (rng_chance(rng, 60))
        return rng_between(rng, -2, 9);
    uint64_t value = UINT64_C(1) << edges[pick(rng, COUNT_OF(edges))];
    value += (uint64_t)rng_between(rng, -1, 1);
    return (int64_t)(rng_chance(rng, 20) ? 0 - value : value);
}

double wild_real(struct rng *rng)
{
    static const double values[] = {0,    0.5,  0.999,   1e-7,    1e-30, 1e-44,    1e-320,
                                    1e10, 1e20, FLT_MAX, DBL_MAX, NAN,   INFINITY, 6};
    return values[pick(rng, COUNT_OF(values))] * (rng_chance(rng, 25) ? -1 : 1);
}

struct bytes keep_choice(struct bytes input, struct buffer *out)
{
    struct bytes choice = take_bytes(&input, 1);
    buffer_append(out, choice.data, choice.size);
    return input;
}

struct body_span {
    size_t from, to;
};

static bool in_number(int byte)
{
    return isdigit(byte) || byte == '-' || byte == '.';
}

static bool in_word(int byte)
{
    return isalnum(byte) || byte == '_';
}

static bool in_line(int byte)
{
    return byte != '\n';
}

/* A random one of the runs of such bytes; empty if there is none. */
static struct body_span pick_run(struct bytes text, bool (*within)(int), struct rng *rng)
{
    struct body_span chosen = {0};
    size_t seen = 0;
    for (size_t from = 0, to = 0; from < text.size; from = ++to) {
        while (to < text.size && within(text.data[to]))
            to++;
        if (to > from && pick(rng, ++seen) == 0)
            chosen = (struct body_span){from, to};
    }
    return chosen;
}

bool mutate_text(struct bytes input, struct rng *rng, struct buffer *out)
{
    static bool (*const kinds[])(int) = {in_number, in_number, in_word, in_line};
    bool (*within)(int) = kinds[pick(rng, COUNT_OF(kinds))];
    struct body_span old = pick_run(input, within, rng), other = pick_run(input, within, rng);
    if (old.to == 0)
        return false;
    buffer_append(out, input.data, old.from);
    if (within == in_number && rng_chance(rng, 75))
        buffer_printf(out, "%lld", (long long)wild_int(rng));
    else if (within == in_number)
        buffer_printf(out, "%g", wild_real(rng));
    else if (rng_chance(rng, 70))
        buffer_append(out, input.data + other.from, other.to - other.from);
    size_t rest = within == in_line && rng_chance(rng, 40) && old.from > 0 ? old.from - 1 : old.to;
    buffer_append(out, input.data + rest, input.size - rest);
    return true;
}
