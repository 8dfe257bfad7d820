/* JSON text, through our parser and through jansson's. The first byte gives the flags. */
#include <string.h>

#include "base/json/text.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

static void require_round_trip(const json_t *value)
{
    struct buffer text = {0};
    json_text_append(&text, value, JSON_COMPACT);
    REQUIRE(!text.failed);
    json_t *again = json_text_parse((const char *)text.data, text.size, JSON_ALLOW_NUL, NULL);
    REQUIRE(json_equal(value, again));
    json_decref(again);
    buffer_free(&text);
}

static void run(struct pool *pool, struct bytes input)
{
    (void)pool;
    size_t flags = take_byte(&input) & (JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES);
    const char *text = (const char *)input.data;
    json_error_t problem;
    json_t *ours = json_text_parse(text, input.size, flags, &problem);
    /* jansson overlooks a NUL byte after a number or a word. */
    bool has_nul = input.size && memchr(text, 0, input.size);
    json_t *theirs = has_nul ? NULL : json_loadb(text, input.size, flags, NULL);
    if (theirs) {
        REQUIRE(json_equal(ours, theirs));
        require_round_trip(ours);
    } else {
        REQUIRE(!ours && problem.text[0] && problem.line >= 1 && problem.column >= 1);
        REQUIRE(text_is_utf8(bytes_of_text(problem.text)));
    }
    json_decref(ours);
    json_decref(theirs);
}

static void make_seeds(struct seeds *seeds)
{
    static const char *const texts[] = {
        "{\"size\": [224, 224], \"mean\": -1.25e2, \"size\": null}\r\n",
        "[true, false, {\"\": []}, 9223372036854775807, 1.7e308, -0]",
        "[\"\\t\\\\ \\u0000 \\u00fc \\uD83D\\uDE97 \xe2\x82\xac\"]",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        seeds_add(seeds, JSON_ALLOW_NUL, bytes_of_text(texts[i]));
}

const struct fuzz_target json_target = {"json", 4200, run, make_seeds};
