#include "daemon/store/content.h"

#include <sodium.h>
#include <string.h>
#include <strings.h>

#include "base/bytes.h"
#include "base/endian.h"
#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

static const char *const range_names[] = {"auto", "stored", "frame", "history", NULL};

const char *content_range_name(enum content_range range)
{
    return range_names[range];
}

enum content_range content_range_named(const char *name)
{
    int range = text_find_choice(name, range_names);
    return range < 0 ? CONTENT_RANGE_COUNT : (enum content_range)range;
}

/* Each part goes in after its length, so that no two lists of parts give the same stream. */
static void hash_parts(const struct bytes parts[3], char hex[2 * DIGEST_BYTES + 1])
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, DIGEST_BYTES);
    for (int i = 0; i < 3; i++) {
        uint8_t length[4];
        store_le32(length, (uint32_t)parts[i].size);
        crypto_generichash_update(&state, length, sizeof length);
        crypto_generichash_update(&state, parts[i].data, parts[i].size);
    }
    uint8_t hash[DIGEST_BYTES];
    crypto_generichash_final(&state, hash, sizeof hash);
    sodium_bin2hex(hex, 2 * DIGEST_BYTES + 1, hash, sizeof hash);
}

struct fingerprint content_fingerprint(const struct content *content)
{
    struct fingerprint print;
    hash_parts((struct bytes[]){content->files.net, content->files.param, content->meta},
               print.digest);
    hash_parts((struct bytes[]){bytes_of_text(print.digest),
                                bytes_of_text(content_range_name(content->range)),
                                bytes_of_text(content->groups)},
               print.identity);
    return print;
}

size_t content_bytes(const struct content *content)
{
    return content->files.net.size + content->files.param.size + content->meta.size;
}

static bool copy_bytes(struct pool *pool, struct bytes *bytes, struct error *err)
{
    bytes->data = pool_copy(pool, bytes->data, bytes->size, err);
    return bytes->data;
}

bool content_copy(struct pool *pool, const struct content *content, struct content *copy,
                  struct error *err)
{
    *copy = *content;
    copy->groups = pool_copy(pool, content->groups, strlen(content->groups), err);
    return copy->groups && copy_bytes(pool, &copy->files.net, err) &&
           copy_bytes(pool, &copy->files.param, err) && copy_bytes(pool, &copy->meta, err);
}

bool model_name_check(const char *name, struct error *err)
{
    size_t length = strlen(name);
    if (length == 0 || length > MODEL_NAME_MAX || strspn(name, NAME_CHARACTERS) < length ||
        name[0] == '.' || name[0] == '-')
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"%.80s\" cannot name a model; use up to %d ASCII letters, digits, '_', '-' "
                    "and '.', and start with neither of the last two",
                    name, MODEL_NAME_MAX);
    if (strcmp(name, "stats") == 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"stats\" cannot name a model, as it is a path in KServe's protocol; choose "
                    "another name");
    return true;
}
