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
    struct error err;
    jmp_buf no_memory;
};

static _Thread_local struct parse *current;

static void *allocate(size_t size)
{
    if (!current)
        return malloc(size);
    void *block = pool_alloc(&current->pool, size, 1, &current->err);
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

static json_t *parse_into_pool(const char *text, size_t size, size_t flags, json_error_t *problem)
{
    if (setjmp(current->no_memory))
        return NULL;
    return json_loadb(text, size, flags, problem);
}

json_t *json_text_parse(const char *text, size_t size, size_t flags, json_error_t *problem)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, take_over_allocation);

    struct parse parse = {0};
    current = &parse;
    json_t *pooled = parse_into_pool(text, size, flags, problem);
    current = NULL;
    json_t *json = json_deep_copy(pooled);
    pool_free(&parse.pool);
    return json;
}

static int append_piece(const char *text, size_t size, void *out)
{
    buffer_append(out, text, size);
    return 0;
}

void json_text_append(struct buffer *out, const json_t *value, size_t flags)
{
    if (!value || json_dump_callback(value, append_piece, out, flags) != 0)
        out->failed = true;
}
