/* What a fuzz target is made of. targets/NAME.c defines NAME_target; docs/testing.md tells more. */
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/pool.h"
#include "base/rng.h"

/* Takes the inputs that fuzzing starts from. */
struct seeds {
    void (*add)(struct seeds *seeds, struct bytes input);
    struct pool pool; /* for making them */
};

struct fuzz_target {
    const char *name;
    size_t max_size; /* of a mutated input */
    /* The pool is freed afterwards. It has a limit, so its allocations can fail. */
    void (*run)(struct pool *pool, struct bytes input);
    void (*make_seeds)(struct seeds *seeds);
    /* May be NULL. Changes an input with knowledge of its format, or returns false. */
    bool (*mutate)(struct bytes input, struct rng *rng, struct buffer *out);
};

/* Ends in NULL. */
extern const struct fuzz_target *const fuzz_targets[];

/* Exits, with a list of the names, if there is none. */
const struct fuzz_target *fuzz_target_named(const char *name);

/* Runs a target on a copy of the input that has nothing after it. */
void fuzz_run(const struct fuzz_target *target, struct bytes input);

/* Aborts, which is a finding, unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_abort(__FILE__, __LINE__, #condition))
#define REQUIRE_OK(result, err) \
    ((result) ? (void)0 : fuzz_abort(__FILE__, __LINE__, (err)->message))
_Noreturn void fuzz_abort(const char *file, int line, const char *what);

/* Returns `ok`. A failure must have left a code and a message in the error, which is then wiped. */
bool accepted(bool ok, struct error *err);

/* Each takes from the front of the input, and gives zeros or fewer bytes at its end. */
uint8_t take_byte(struct bytes *input);
uint32_t take_word(struct bytes *input);
struct bytes take_bytes(struct bytes *input, size_t size);

/* Reads every byte, so that a sanitizer sees it. */
void touch(struct bytes bytes);
void touch_text(const char *text); /* may be NULL */

bool bytes_equal(struct bytes a, struct bytes b);

/* Adds the seed that is one byte, which picks what the target does, and then `body`. */
void seeds_add(struct seeds *seeds, uint8_t choice, struct bytes body);
