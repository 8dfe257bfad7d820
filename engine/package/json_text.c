/*
 * When an allocation fails in jansson's lexer (2.14), it drops a character and goes on: a label
 * changes, or a string loses its closing quote and is read past its end. Other failures come out as
 * syntax errors. So the parser never sees one. It works in a pool, which we leave by longjmp.
 */
#include "engine/package/json_text.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

#include "base/pool.h"

struct parse {
    struct pool pool;
    struct error *err;
    jmp_buf no_memory;
};

static _Thread_local struct parse *current;

static void *allocate(size_t size)
{
    if (!current)
        return malloc(size);
    void *block = pool_alloc(&current->pool, size, 1, current->err);
    if (!block)
        longjmp(current->no_memory, 1);
    return block;
}

static void release(void *block)
{
    if (!current)
        free(block);
}

static void take_over_allocation(void)
{
    json_set_alloc_funcs(allocate, release);
}

static json_t *parse_into_pool(struct parse *parse, const char *text)
{
    if (setjmp(parse->no_memory))
        return NULL;
    json_error_t problem;
    json_t *json = json_loads(text, 0, &problem);
    if (!json)
        error_set(parse->err, ERR_INVALID_MODEL, "line %d, column %d is not valid JSON: %s",
                  problem.line, problem.column, problem.text);
    return json;
}

json_t *json_text_parse(const char *text, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, take_over_allocation);

    struct parse parse = {.err = err};
    current = &parse;
    json_t *pooled = parse_into_pool(&parse, text);
    current = NULL;
    json_t *json = pooled ? json_deep_copy(pooled) : NULL;
    if (pooled && !json)
        error_no_memory(err, parse.pool.size);
    pool_free(&parse.pool);
    return json;
}
