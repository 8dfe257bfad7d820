/*
 * net.bin and param.bin, then placement and a run. A net.bin is 484 KB of mostly zeros, so an input
 * lists its other words:
 *
 *     switches (1 byte), a count (2), that many words, then param.bin
 *     a word: its record (1 byte; 0 is the header), its index in that (2), its value (4)
 */
#include <string.h>

#include "base/endian.h"
#include "engine/model/record.h"
#include "engine/place/place.h"
#include "engine/sample/sample_nets.h"
#include "tests/fuzz/rigs/mutate.h"
#include "tests/fuzz/rigs/networks.h"
#include "tests/support/random_net.h"

enum { OLD_LAYOUT = 1, EXACT_PARAMS = 2, AUTO_GROUPS = 4, REWRITE = 8 };
enum { HEAD_SIZE = 3, WORD_SIZE = 7, VALUE_AT = 3, MAX_PARAM_BYTES = 100000, SEED_PARAMS = 700 };

static size_t start_of(enum net_layout layout, int record)
{
    return record == 0 ? 0 : record_offset(layout, record - 1);
}

static void set_words(uint8_t *file, size_t size, enum net_layout layout, struct bytes words,
                      bool clear)
{
    for (; words.size >= WORD_SIZE; take_bytes(&words, WORD_SIZE)) {
        size_t at = start_of(layout, words.data[0]) + 4 * (size_t)load_le16(words.data + 1);
        if (at + 4 <= size)
            store_le32(file + at, clear ? 0 : load_le32(words.data + VALUE_AT));
    }
}

/* Repeats or cuts the bytes to the size that the network needs. The end, with any priors, stays. */
static bool fit_params(struct pool *pool, struct net_files *files)
{
    struct error err = {0};
    const struct net *net = net_read_graph(pool, files->net, &err);
    if (!accepted(net, &err))
        return false;
    uint64_t size = 0;
    for (int i = 0; i < net->layer_count; i++) {
        const struct params *blocks[] = LAYER_PARAM_BLOCKS(&net->layers[i]);
        for (size_t b = 0; b < COUNT_OF(blocks); b++)
            size += (uint64_t)blocks[b]->count * (uint64_t)blocks[b]->width;
    }
    uint8_t *params = size <= MAX_PARAM_BYTES ? pool_alloc(pool, size, 1, &err) : NULL;
    struct bytes given = files->param;
    for (size_t left = (size_t)size, part; params && given.size && left > 0; left -= part) {
        part = MIN(left, given.size);
        memcpy(params + left - part, given.data + given.size - part, part);
    }
    if (params)
        files->param = (struct bytes){params, (size_t)size};
    return true;
}

static void use(struct pool *pool, const struct net *net, int switches)
{
    struct error err = {0};
    struct place_target target = place_target_of_board(NULL);
    struct place_options options = {&target, {switches & AUTO_GROUPS ? GROUPS_AUTO : GROUPS_FILE}};
    accepted(placement_create(pool, net, options, &err), &err);
    if (switches & REWRITE)
        network_rewrite(pool, net);
    network_run(pool, net, (uint64_t)switches);
}

static void run(struct pool *pool, struct bytes input)
{
    static uint8_t file[NET_FILE_SIZE_NEW]; /* all zeros between inputs */
    if (input.size < HEAD_SIZE)
        return;
    struct bytes head = take_bytes(&input, HEAD_SIZE);
    struct bytes words = take_bytes(&input, WORD_SIZE * (size_t)load_le16(head.data + 1));
    int switches = head.data[0];
    enum net_layout layout = switches & OLD_LAYOUT ? NET_LAYOUT_OLD : NET_LAYOUT_NEW;
    size_t size = layout == NET_LAYOUT_OLD ? NET_FILE_SIZE_OLD : NET_FILE_SIZE_NEW;
    uint8_t *start = file + sizeof file - size;
    set_words(start, size, layout, words, false);

    struct error err = {0};
    struct net_files files = {{start, size}, input};
    if (switches & EXACT_PARAMS || fit_params(pool, &files)) {
        const struct net *net = net_read(pool, files, &err);
        if (accepted(net, &err))
            use(pool, net, switches);
    }
    set_words(start, size, layout, words, true);
}

static void append_word(struct buffer *out, int record, size_t index, uint32_t value)
{
    uint8_t word[WORD_SIZE] = {(uint8_t)record};
    store_le16(word + 1, (uint16_t)index);
    store_le32(word + VALUE_AT, value);
    buffer_append(out, word, sizeof word);
}

/* Of an input's descriptor, only the id is read. */
static bool is_read(size_t offset)
{
    return offset < RECORD_INPUTS || offset >= RECORD_OUTPUTS ||
           (offset - RECORD_INPUTS) % DESCRIPTOR_SIZE == DESCRIPTOR_ID;
}

static void add_net(struct seeds *seeds, const struct net *net, int switches)
{
    struct error err;
    struct net_files files;
    enum net_layout layout = switches & OLD_LAYOUT ? NET_LAYOUT_OLD : NET_LAYOUT_NEW;
    REQUIRE_OK(net_write(&seeds->pool, net, layout, &files, &err), &err);
    struct buffer body = {0};
    buffer_append(&body, "\0", 2);
    for (int record = 0; record <= net->layer_count; record++) {
        size_t start = start_of(layout, record);
        for (size_t at = 0; start + at < start_of(layout, record + 1); at += 4)
            if (is_read(at) && load_le32(files.net.data + start + at))
                append_word(&body, record, at / 4, load_le32(files.net.data + start + at));
    }
    REQUIRE(!body.failed);
    store_le16(body.data, (uint16_t)(body.size / WORD_SIZE));
    if (!(switches & EXACT_PARAMS) && files.param.size > SEED_PARAMS)
        take_bytes(&files.param, files.param.size - SEED_PARAMS);
    buffer_append(&body, files.param.data, files.param.size);
    seeds_add(seeds, (uint8_t)switches, buffer_bytes(&body));
    buffer_free(&body);
    pool_free(&seeds->pool);
}

static void make_seeds(struct seeds *seeds)
{
    struct error err;
    for (enum sample_kind kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
        const struct net *net = sample_net(&seeds->pool, kind, 16, 1, &err);
        REQUIRE_OK(net, &err);
        add_net(seeds, net, kind == SAMPLE_CLASSIFIER ? EXACT_PARAMS | OLD_LAYOUT : REWRITE);
    }
    for (int seed = 0; seed < 64; seed++) {
        struct random_net_options options = {1 + seed % 4, true, .extended = seed >= 40};
        add_net(seeds, random_net(&seeds->pool, (uint64_t)seed, options), 4 * seed);
    }
}

/* Changes one word, or every word of that value, as a size stands in several, or adds one. */
static bool mutate(struct bytes input, struct rng *rng, struct buffer *out)
{
    size_t count = input.size >= HEAD_SIZE ? load_le16(input.data + 1) : 0;
    if (count == 0 || HEAD_SIZE + count * WORD_SIZE > input.size)
        return false;
    const uint8_t *chosen = input.data + HEAD_SIZE + WORD_SIZE * pick(rng, count);
    uint32_t old = load_le32(chosen + VALUE_AT);
    uint32_t value =
        rng_chance(rng, 30) ? old + (uint32_t)rng_between(rng, -2, 2) : (uint32_t)wild_int(rng);
    buffer_append(out, input.data, HEAD_SIZE + count * WORD_SIZE);
    if (out->failed)
        return false;
    if (rng_chance(rng, 25)) {
        append_word(out, chosen[0], pick(rng, RECORD_INPUTS / 4), value);
        store_le16(out->data + 1, (uint16_t)(count + 1));
    } else {
        bool all = rng_chance(rng, 40);
        for (size_t at = HEAD_SIZE; at < out->size; at += WORD_SIZE)
            if (all ? load_le32(out->data + at + VALUE_AT) == old : input.data + at == chosen)
                store_le32(out->data + at + VALUE_AT, value);
    }
    take_bytes(&input, HEAD_SIZE + count * WORD_SIZE);
    buffer_append(out, input.data, input.size);
    return true;
}

const struct fuzz_target model_target = {"model", 8192, run, make_seeds, mutate};
