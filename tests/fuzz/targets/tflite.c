/* A TFLite model. */
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"
#include "tests/fuzz/rigs/mutate.h"
#include "tests/fuzz/rigs/sources.h"

/*
 * FlatBuffers as text: {a table's fields in order, _ if absent}, [a vector of tables or words],
 * <bytes, given as words> and 'a string'. A word is an integer, or a float if it has a point.
 */
static void put_word(struct buffer *out, uint32_t word)
{
    uint8_t bytes[4];
    store_le32(bytes, word);
    buffer_append(out, bytes, sizeof bytes);
}

static const char *after_item(const char *text)
{
    if (*text == '\'')
        return strchr(text + 1, '\'') + 1;
    if (!strchr("{[<", *text))
        return text + strcspn(text, " }]>");
    for (text++; !strchr("}]>", *text);)
        text = *text == ' ' ? text + 1 : after_item(text);
    return text + 1;
}

static uint32_t word_of(const char *text)
{
    uint8_t bytes[4];
    if (!memchr(text, '.', (size_t)(after_item(text) - text)))
        return (uint32_t)strtol(text, NULL, 0);
    store_le_float(bytes, strtof(text, NULL));
    return load_le32(bytes);
}

/* Appends a table, a vector or a string, and points the word at `slot` to it. */
static void put_item(struct buffer *out, size_t slot, const char *text)
{
    const char *items[128];
    uint32_t count = 0;
    for (const char *at = text + 1; *text != '\'' && !strchr("}]>", *at); at += *at == ' ')
        at = after_item(items[count++] = at);
    size_t layout = out->size;
    if (*text == '{') {
        put_word(out, (4 + 2 * count) | (4 + 4 * count) << 16);
        for (uint32_t i = 0; i < count; i += 2)
            put_word(out, (*items[i] == '_' ? 0 : 4 + 4 * i) |
                              (i + 1 == count || *items[i + 1] == '_' ? 0 : 8 + 4 * i) << 16);
    }
    size_t start = out->size, length = (size_t)(after_item(text) - text) - 2;
    store_le32(out->data + slot, (uint32_t)(start - slot));
    put_word(out, (uint32_t)(*text == '{'    ? start - layout
                             : *text == '\'' ? length
                             : *text == '<'  ? 4 * count
                                             : count));
    if (*text == '\'') {
        buffer_append(out, text + 1, length);
        buffer_append(out, "\0\0\0", 4 - length % 4);
    }
    for (uint32_t i = 0; i < count; i++)
        put_word(out, word_of(items[i]));
    for (uint32_t i = 0; i < count; i++)
        if (strchr("{[<'", *items[i]))
            put_item(out, start + 4 + 4 * (size_t)i, items[i]);
}

/*
 * Tensor 0 is the input, of 1x4x4x2, 1 to 7 and 14 are constants, and operators write from 8 on. An
 * operator is {its code's index, inputs, outputs, _, options, custom options}.
 */
static const char model[] =
    "{3 [%s] [{[{[1 4 4 2] 3 0 'x' {_ _ [0.0078125] [128]}} {[2 1 1 2] 9 1 'w' {_ _ [0.1 0.2]}} "
    "{[2] 0 2 'b'} {[2] 2 3} {[4] 2 4} {[4] 2 5} {[4 2] 2 6} {[2 4] 0 7} {} {} {} {} {} {} "
    "{[2 1 1 2] 0 2 _ _ _ {[0 1 2 3] [] [{0 2} {0 1} {0 1} {1 0 1 {[0 1 2]} 1 {[1 0]}}]}}] [0] "
    "[%s] [%s]}] _ "
    "[{} {<0x0102f0e0>} {<0.5 -1.0>} {<1 2>} {<1 8 8 2>} {<1 1 2 1>} {<0 0 1 0 0 1 0 0>} "
    "{<0.5 0.5 0.2 0.2 0.4 0.4 0.3 0.1>} {%s}] _ [{'TFLITE_METADATA' 8}]}";

static const struct {
    const char *codes, *outputs, *operators;
} graphs[] = {
    {"{3} {17} {40} {25}", "11",
     "{0 [0 1 2] [8] _ {0 1 1 3 1 1}} {1 [8] [9] _ {0 2 2 2 2}} {2 [9 3] [10] _ {0}} {3 [10] [11] "
     "_ {1.0}}"},
    {"{124} {3}", "9", "{0 [14] [8]} {1 [0 8 2] [9] _ {0 1 1 0 1 1}}"},
    {"{67} {117} {23} {56}", "10",
     "{0 [4 1 0 2] [8] _ {0 2 2}} {1 [8] [9]} {2 [9 3] [10] _ {_ _ 1}}"},
    {"{34} {14} {18} {2}", "11",
     "{0 [0 6] [8]} {1 [8] [9]} {2 [8 9] [10]} {3 [10 9] [11] _ {3 1}}"},
    {"{45} {9} {83} {88}", "11 12",
     "{0 [0 5 4 5] [8] _ {13 0 0 0 2}} {1 [8 7 2] [9]} {2 [9 9] [10] _ {2 1}} {3 [10] [11 12] _ {2 "
     "1}}"},
    {"{26} {5} {100} {69}", "11",
     "{0 [0] [8] _ {2}} {1 [8] [9] _ {2}} {2 [9 6] [10] _ {1}} {3 [10 5] [11]}"},
    {"{22} {65} {32 'TFLite_Detection_PostProcess'}", "9 10 11 12",
     "{0 [0] [8] _ {[1 2 16]}} {2 [8 8 7] [9 10 11 12] _ _ @}"},
};

static const char metadata[] =
    "{_ _ _ [{_ _ [{_ _ _ _ [{1 {[127.5] [64.0]}}]}] [{_ _ _ _ _ _ [{'l' _ 2}]}]}]}";

/* A zip's header for a stored file named "l", and its content. */
static const char packed_labels[] =
    "PK\3\4\0\0\0\0\0\0\0\0\0\0\0\0\0\0\4\0\0\0\4\0\0\0\1\0\0\0la\nb\n";

static void put_root(struct buffer *out, const char *text)
{
    put_word(out, 0);
    buffer_append(out, "TFL3", 4);
    put_item(out, 0, text);
}

/* The detection operator's options, as a FlexBuffers map of words. */
static void put_detection_options(struct buffer *out)
{
    static const char *const keys[] = {"h_scale", "max_detections", "num_classes",
                                       "w_scale", "x_scale",        "y_scale"};
    enum {
        COUNT = COUNT_OF(keys),
        KEY_SIZE = 16,
        KEYS_END = COUNT * KEY_SIZE,
        INTEGER = 6,
        MAP = 38
    };
    for (size_t i = 0; i < COUNT; i++) {
        buffer_append(out, keys[i], strlen(keys[i]));
        buffer_append(out, (char[KEY_SIZE]){0}, KEY_SIZE - strlen(keys[i]));
    }
    for (uint32_t i = 0; i < COUNT; i++)
        put_word(out, KEYS_END + 4 * i - KEY_SIZE * i);
    const uint32_t words[] = {4 * COUNT, 4, COUNT, 5, 3, 15, 5, 10, 10};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        put_word(out, words[i]);
    buffer_append(out,
                  (uint8_t[]){INTEGER, INTEGER, INTEGER, INTEGER, INTEGER, INTEGER, 0, 0, 0,
                              5 * COUNT + 3, MAP, 1},
                  12);
}

static void put_as_words(struct buffer *text, struct buffer *content)
{
    for (size_t at = 0; at < content->size; at += 4)
        buffer_printf(text, "%s%d", at ? " " : "<", (int)load_le32(content->data + at));
    buffer_printf(text, ">");
    buffer_free(content);
}

static void run(struct pool *pool, struct bytes input)
{
    (void)pool;
    source_use("net.tflite", input, (struct bytes){0});
}

static void make_seeds(struct seeds *seeds)
{
    for (size_t i = 0; i < COUNT_OF(graphs); i++) {
        struct buffer content = {0}, described = {0}, operators = {0}, text = {0}, file = {0};
        put_root(&content, metadata);
        put_as_words(&described, &content);
        const char *custom = strchr(graphs[i].operators, '@');
        buffer_append(&operators, graphs[i].operators, strcspn(graphs[i].operators, "@"));
        if (custom) {
            put_detection_options(&content);
            put_as_words(&operators, &content);
            buffer_printf(&operators, "%s", custom + 1);
        }
        buffer_printf(&text, model, graphs[i].codes, graphs[i].outputs, buffer_text(&operators),
                      buffer_text(&described));
        put_root(&file, buffer_text(&text));
        buffer_append(&file, packed_labels, sizeof packed_labels - 1);
        REQUIRE(source_use("net.tflite", buffer_bytes(&file), (struct bytes){0}));
        seeds->add(seeds, buffer_bytes(&file));
        buffer_free(&described);
        buffer_free(&operators);
        buffer_free(&text);
        buffer_free(&file);
    }
}

/* Nearly every number in the format is an aligned word. */
static bool mutate(struct bytes input, struct rng *rng, struct buffer *out)
{
    if (input.size < 12)
        return false;
    buffer_append(out, input.data, input.size);
    int64_t word =
        rng_chance(rng, 60) ? rng_between(rng, -1, rng_chance(rng, 70) ? 12 : 160) : wild_int(rng);
    if (!out->failed)
        store_le32(out->data + out->size - input.size + 8 + 4 * pick(rng, input.size / 4 - 2),
                   (uint32_t)word);
    return true;
}

const struct fuzz_target tflite_target = {"tflite", 4096, run, make_seeds, mutate};
