#include "client/compare/class_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unicase.h>
#include <unictype.h>
#include <unistr.h>

#include "base/buffer.h"
#include "base/wording.h"

/*
 * A folder cannot be called "T-shirt/top", and macOS and file servers each put something else for
 * the slash. macOS also writes an accent apart from its letter.
 */
static void append_letters(struct buffer *out, const char *name, size_t length)
{
    uint8_t *folded = u8_casefold((const uint8_t *)name, length, NULL, UNINORM_NFKC, NULL, &length);
    for (size_t at = 0, size; folded && at < length; at += size) {
        ucs4_t character;
        size = (size_t)u8_mbtouc(&character, folded + at, length - at);
        if (uc_is_alnum(character) || uc_is_general_category(character, UC_MARK))
            buffer_append(out, folded + at, size);
    }
    free(folded);
}

static bool add_key(json_t *map, const char *key, size_t index)
{
    const json_t *known = json_object_get(map, key);
    bool is_shared = known && (size_t)json_integer_value(known) != index;
    return !*key || json_is_null(known) ||
           json_object_set_new_nocheck(
               map, key, is_shared ? json_null() : json_integer((json_int_t)index)) == 0;
}

static bool add_alike(json_t *map, const char *name, size_t length, size_t index)
{
    struct buffer key = {0};
    append_letters(&key, name, length);
    bool ok = add_key(map, buffer_text(&key), index);
    buffer_free(&key);
    return ok;
}

bool class_names_index(struct class_names *names, const struct labels *labels, size_t class_count,
                       struct error *err)
{
    *names = (struct class_names){labels, class_count, json_object(), json_object()};
    bool ok = names->exact && names->alike;
    for (size_t i = 0; ok && i < labels->count && (i < class_count || !class_count); i++) {
        const char *name = labels->items[i].name, *id = labels->items[i].id;
        /* Of a synset's names, the first will do. */
        ok = (!id || add_alike(names->alike, id, strlen(id), i)) &&
             (!name ||
              (add_key(names->exact, name, i) && add_alike(names->alike, name, strlen(name), i) &&
               add_alike(names->alike, name, strcspn(name, ","), i)));
    }
    return ok || fail(err, ERR_TOO_LARGE, "the labels do not fit in memory");
}

void class_names_free(struct class_names *names)
{
    json_decref(names->exact);
    json_decref(names->alike);
}

static const json_t *look_up(const struct class_names *names, const char *name)
{
    struct buffer key = {0};
    append_letters(&key, name, strlen(name));
    const json_t *found = json_object_get(names->exact, name);
    found = found ? found : json_object_get(names->alike, buffer_text(&key));
    buffer_free(&key);
    return found;
}

bool class_names_find_label(const struct class_names *names, const char *name, size_t *index)
{
    const json_t *found = look_up(names, name);
    *index = (size_t)json_integer_value(found);
    return json_is_integer(found);
}

bool class_names_find(const struct class_names *names, const char *name, size_t *index)
{
    if (class_names_find_label(names, name, index))
        return true;
    char *end;
    *index = strtoul(name, &end, 10);
    return isdigit((unsigned char)*name) && strchr("_-. ", *end) && *index < names->class_count;
}

bool class_names_refuse(const struct class_names *names, const char *name, struct error *err)
{
    if (json_is_null(look_up(names, name)))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "several of the model's classes are called '%.80s'; give the index instead",
                    name);
    struct nearest nearest = {name};
    for (size_t i = 0; i < names->labels->count; i++)
        nearest_offer(&nearest, names->labels->items[i].name);
    return fail(err, ERR_INVALID_ARGUMENT,
                "'%.80s' is neither a label of the model nor an index below %zu; %s%.80s", name,
                names->class_count,
                nearest.name ? "the nearest label is " : "give the labels with --labels FILE",
                nearest.name ? nearest.name : "");
}
