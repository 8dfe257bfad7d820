/* A function of one value, as a list of elementwise operators. It may differ by channel. */
#pragma once

#include "engine/tail/operators.h"

enum { FORMULA_MAX_TERMS = 48 };

struct term {
    enum tail_op op;       /* elementwise, TAIL_CONSTANT, or TAIL_INPUT in the first term alone */
    int operands[3];       /* earlier terms */
    float value;           /* of a constant... */
    const float *channels; /* ...unless it has one for each channel */
};

/* The last term is the result. Terms never change once they are in a node. */
struct formula {
    struct term *terms;
    int count; /* above FORMULA_MAX_TERMS once too many have been added */
};

/* The formula x, with room in `terms` for FORMULA_MAX_TERMS. */
struct formula formula_start(struct term *terms);

/* These return the index of the last term that they add. */
int formula_add(struct formula *formula, enum tail_op op, int first, int second);
int formula_add_term(struct formula *formula, struct term term);

/* A constant for each of `count` channels. The array is borrowed. */
int formula_add_constant(struct formula *formula, const float *values, size_t count);

/* Adds another formula, applied to the term `argument`. */
int formula_add_formula(struct formula *formula, struct formula other, int argument);

/* Adds a formula in postfix, such as "x x sigmoid mul". $0 and $1 are the parameters. */
int formula_add_postfix(struct formula *formula, const char *text, const float *parameters);

/* Moves the terms into the pool, with their constants for `channels` channels. */
bool formula_keep(struct pool *pool, struct formula *formula, size_t channels, struct error *err);

bool formula_differs_by_channel(struct formula formula);

void formula_run(struct formula formula, size_t channel, const float *in, float *out, size_t count);
