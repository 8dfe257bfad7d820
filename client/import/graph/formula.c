#include "client/import/graph/formula.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 256 };

struct formula formula_start(struct term *terms)
{
    terms[0] = (struct term){TAIL_INPUT};
    return (struct formula){terms, 1};
}

int formula_add_term(struct formula *formula, struct term term)
{
    if (formula->count < FORMULA_MAX_TERMS)
        formula->terms[formula->count] = term;
    return formula->count++;
}

int formula_add(struct formula *formula, enum tail_op op, int first, int second)
{
    return formula_add_term(formula, (struct term){op, {first, second}});
}

int formula_add_constant(struct formula *formula, const float *values, size_t count)
{
    struct term term = {TAIL_CONSTANT, .value = values[0]};
    for (size_t c = 1; c < count; c++)
        term.channels = values[c] != values[0] ? values : term.channels;
    return formula_add_term(formula, term);
}

int formula_add_formula(struct formula *formula, struct formula other, int argument)
{
    int shift = formula->count - 1;
    for (int i = 1; i < other.count; i++) {
        struct term term = other.terms[i];
        for (int j = 0; j < tail_op_operands(term.op); j++)
            term.operands[j] = term.operands[j] ? term.operands[j] + shift : argument;
        formula_add_term(formula, term);
    }
    return formula->count - 1;
}

static struct term parse_word(const char *word, size_t length, const float *parameters)
{
    for (enum tail_op op = 0; tail_op_is_elementwise(op); op++)
        if (strlen(tail_op_name(op)) == length && memcmp(tail_op_name(op), word, length) == 0)
            return (struct term){op};
    return (struct term){TAIL_CONSTANT,
                         .value = *word == '$' ? parameters[word[1] - '0'] : strtof(word, NULL)};
}

int formula_add_postfix(struct formula *formula, const char *text, const float *parameters)
{
    int stack[FORMULA_MAX_TERMS] = {0}, depth = 0;
    for (size_t length; (length = strcspn(text, " ")) > 0; text += length + (text[length] == ' ')) {
        if (length == 1 && *text == 'x') {
            stack[depth++] = 0;
            continue;
        }
        struct term term = parse_word(text, length, parameters);
        assert(depth >= tail_op_operands(term.op));
        for (int j = tail_op_operands(term.op) - 1; j >= 0 && depth > 0; j--)
            term.operands[j] = stack[--depth];
        stack[depth++] = formula_add_term(formula, term);
    }
    return formula->count - 1;
}

bool formula_keep(struct pool *pool, struct formula *formula, size_t channels, struct error *err)
{
    if (formula->count == 0)
        return true;
    formula->terms =
        pool_copy(pool, formula->terms, (size_t)formula->count * sizeof(struct term), err);
    for (int i = 0; formula->terms && i < formula->count; i++) {
        const float **values = &formula->terms[i].channels;
        if (*values && !(*values = pool_copy(pool, *values, channels * sizeof(float), err)))
            return false;
    }
    return formula->terms != NULL;
}

bool formula_differs_by_channel(struct formula formula)
{
    for (int i = 0; i < formula.count; i++)
        if (formula.terms[i].channels)
            return true;
    return false;
}

void formula_run(struct formula formula, size_t channel, const float *in, float *out, size_t count)
{
    float values[FORMULA_MAX_TERMS][BLOCK];
    for (int i = 1; i < formula.count; i++) {
        const struct term *term = &formula.terms[i];
        for (size_t j = 0; term->op == TAIL_CONSTANT && j < MIN(count, BLOCK); j++)
            values[i][j] = term->channels ? term->channels[channel] : term->value;
    }
    for (size_t done = 0; done < count; done += BLOCK) {
        for (int i = 1; i < formula.count; i++) {
            const struct term *term = &formula.terms[i];
            const float *operands[3];
            for (int j = 0; j < 3; j++)
                operands[j] = term->operands[j] ? values[term->operands[j]] : in + done;
            if (term->op != TAIL_CONSTANT)
                tail_map(term->op, operands, i == formula.count - 1 ? out + done : values[i],
                         MIN(count - done, BLOCK));
        }
    }
}
