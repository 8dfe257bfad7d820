#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"
#include "base/text.h"

enum { POOL_LIMIT = 32 << 20 };

void fuzz_run(const struct fuzz_target *target, struct bytes input)
{
    uint8_t *copy = malloc(MAX(input.size, 1));
    REQUIRE(copy);
    if (input.size)
        memcpy(copy, input.data, input.size);
    struct pool pool = {.limit = POOL_LIMIT};
    target->run(&pool, (struct bytes){copy, input.size});
    pool_free(&pool);
    free(copy);
}

void fuzz_abort(const char *file, int line, const char *what)
{
    struct buffer printable = {0};
    text_append_printable(&printable, what);
    fprintf(stderr, "%s:%d: FAILED: %s\n", file, line, buffer_text(&printable));
    abort();
}

bool accepted(bool ok, struct error *err)
{
    if (!ok) {
        REQUIRE(err->code > ERR_NONE && err->code < ERROR_CODE_COUNT);
        REQUIRE(err->message[0] && memchr(err->message, 0, sizeof err->message));
    }
    err->code = ERR_NONE;
    err->message[0] = '\0';
    return ok;
}

struct bytes take_bytes(struct bytes *input, size_t size)
{
    struct bytes taken = {input->data, MIN(size, input->size)};
    if (taken.size)
        *input = (struct bytes){input->data + taken.size, input->size - taken.size};
    return taken;
}

uint8_t take_byte(struct bytes *input)
{
    struct bytes taken = take_bytes(input, 1);
    return taken.size ? taken.data[0] : 0;
}

uint32_t take_word(struct bytes *input)
{
    struct bytes taken = take_bytes(input, sizeof(uint32_t));
    return taken.size == sizeof(uint32_t) ? load_le32(taken.data) : 0;
}

void touch(struct bytes bytes)
{
    /* One call that a sanitizer checks as a whole is much quicker than an instrumented loop. */
    static int (*volatile const compare)(const void *, const void *, size_t) = memcmp;
    if (bytes.size)
        REQUIRE(compare(bytes.data, bytes.data, bytes.size) == 0);
}

void touch_text(const char *text)
{
    if (text)
        touch(bytes_of_text(text));
}

bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

void seeds_add(struct seeds *seeds, uint8_t choice, struct bytes body)
{
    struct buffer input = {0};
    buffer_append(&input, &choice, 1);
    buffer_append(&input, body.data, body.size);
    REQUIRE(!input.failed);
    seeds->add(seeds, buffer_bytes(&input));
    buffer_free(&input);
}
