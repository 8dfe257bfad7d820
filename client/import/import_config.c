#include "client/import/import_config.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/wording.h"
#include "client/package/normalisation.h"
#include "client/package/ti_config.h"
#include "engine/model/net.h"

enum key_type { KEY_PATH, KEY_FLAG, KEY_NUMBER, KEY_LIST, KEY_PLANES, KEY_IGNORED };
enum { MAX_LIST = 4096, MAX_SIDE = 1 << 16, MAX_WARNINGS = 100 };

#define SEPARATORS " \t,;\xc2\xa0"
#define FIELD(name) offsetof(struct import_config, name)

static const struct key {
    const char *name;
    enum key_type type;
    size_t offset;
    int32_t min, max;
} keys[] = {
    {"inputNetFile", KEY_PATH, FIELD(network_path)},
    {"inputParamsFile", KEY_PATH, FIELD(weights_path)},
    {"outputNetFile", KEY_PATH, FIELD(output_net_path)},
    {"outputParamsFile", KEY_PATH, FIELD(output_params_path)},
    {"sampleInData", KEY_PATH, FIELD(sample_path)},
    {"rawSampleInData", KEY_FLAG, FIELD(raw_sample)},
    {"randParams", KEY_FLAG, FIELD(random_weights)},
    {"numParamBits", KEY_NUMBER, FIELD(weight_bits), 4, 16},
    {"inElementType", KEY_NUMBER, FIELD(input_signed), 0, 1},
    {"inQuantFactor", KEY_NUMBER, FIELD(input_q), -1, NET_MAX_Q},
    {"preProcType", KEY_NUMBER, FIELD(preprocess_type), 0, TI_PREPROCESS_CUSTOM},
    {"inMean", KEY_PLANES, FIELD(normalisation.mean)},
    {"inScale", KEY_PLANES, FIELD(normalisation.scale)},
    {"inWidth", KEY_NUMBER, FIELD(width), -1, MAX_SIDE},
    {"inHeight", KEY_NUMBER, FIELD(height), -1, MAX_SIDE},
    {"inNumChannels", KEY_NUMBER, FIELD(channels), -1, MAX_SIDE},
    {"layersGroupId", KEY_LIST, FIELD(groups), 0, NET_MAX_LAYERS},
    {"conv2dKernelType", KEY_LIST, FIELD(kernel_types), 0, 1},
    /* These steer TI's tool where this importer decides for itself. */
    {"modelType", KEY_IGNORED},
    {"quantizationStyle", KEY_IGNORED},
    {"quantRoundAdd", KEY_IGNORED},
    {"foldBnInConv2D", KEY_IGNORED},
    {"numSampleInData", KEY_IGNORED},
    {"tidlStatsTool", KEY_IGNORED},
};

struct config_reader {
    struct pool *pool;
    struct import_config *config;
    struct text_list *warnings;
    struct error *err;
    int lines[COUNT_OF(keys)];     /* where each key was last seen */
    struct ti_config_entry planes; /* the last inMean or inScale */
};

static bool warn(struct config_reader *r, const struct ti_config_entry *entry, const char *problem,
                 const char *more)
{
    if (r->warnings->count >= MAX_WARNINGS)
        return true;
    const char *text = pool_printf(r->pool, r->err, "%s: line %d: %s %s%s", r->config->path,
                                   entry->line, entry->key, problem, more);
    return text && text_list_add(r->pool, r->warnings, text, r->err);
}

static bool read_list(struct config_reader *r, const struct key *key,
                      const struct ti_config_entry *entry, struct layer_list *list)
{
    int32_t *values = POOL_NEW(r->pool, int32_t, MIN(strlen(entry->value), MAX_LIST), r->err);
    if (!values)
        return false;
    *list = (struct layer_list){values, .line = entry->line};
    for (char *rest = entry->value, *word; (word = strsep(&rest, SEPARATORS));) {
        int64_t value;
        if (!*word)
            continue;
        if (list->count == MAX_LIST)
            return fail(r->err, ERR_TOO_LARGE, "there are more than %d entries", MAX_LIST);
        if (!text_to_int(word, key->min, key->max, &value, r->err))
            return fail_within(r->err, "entry %d", list->count + 1);
        values[list->count++] = (int32_t)value;
    }
    return true;
}

static bool read_planes(struct config_reader *r, const struct ti_config_entry *entry,
                        double *values)
{
    struct buffer text = {0};
    for (char *rest = entry->value, *word; (word = strsep(&rest, SEPARATORS));)
        if (*word)
            buffer_printf(&text, "%s%s", text.size ? "," : "", word);
    bool is_scale = values == r->config->normalisation.scale;
    bool ok = (is_scale ? normalisation_parse_scale
                        : normalisation_parse_mean)(r->pool, buffer_text(&text), values, r->err);
    buffer_free(&text);
    r->planes = *entry;
    return ok;
}

static bool read_value(struct config_reader *r, const struct key *key,
                       const struct ti_config_entry *entry)
{
    void *field = (char *)r->config + key->offset;
    int64_t number;
    switch (key->type) {
    case KEY_PATH:
        for (char *slash = entry->value; (slash = strchr(slash, '\\'));)
            *slash = '/';
        /* TI's examples write "NA" where a format needs no file. */
        *(const char **)field =
            *entry->value && strcasecmp(entry->value, "NA") != 0 ? entry->value : NULL;
        return true;
    case KEY_FLAG:
        return text_to_bool(entry->value, field, r->err);
    case KEY_NUMBER:
        if (!text_to_int(entry->value, key->min, key->max, &number, r->err))
            return false;
        *(int32_t *)field = (int32_t)MAX(number, 0); /* TI's -1 means "not given" */
        return true;
    case KEY_LIST:
        return read_list(r, key, entry, field);
    case KEY_PLANES:
        return read_planes(r, entry, field);
    default:
        return true;
    }
}

/* An unknown key like these is misspelt or a later tool's, and says what the model should see. */
static bool describes_input(const char *key)
{
    static const char *const prefixes[] = {"in", "pre", "raw", "resize"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncasecmp(key, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static bool read_entry(struct config_reader *r, const struct ti_config_entry *entry)
{
    const struct key *key = nearest_row(entry->key, keys, COUNT_OF(keys), sizeof *keys);
    bool known = strcasecmp(key->name, entry->key) == 0;
    if (!known && describes_input(entry->key))
        return fail(r->err, ERR_INVALID_ARGUMENT,
                    "line %d: %s is no key of TI's import tool, and ignoring it could change the "
                    "input; correct or remove it. The nearest is %s",
                    entry->line, entry->key, key->name);
    if (!known)
        return warn(r, entry, "is no key of TI's import tool, and is ignored; the nearest is ",
                    key->name);
    if (entry->has_more && (key->type == KEY_LIST || key->type == KEY_PLANES))
        return fail(r->err, ERR_INVALID_ARGUMENT,
                    "line %d: %s has more values after its closing quote; remove the quotes",
                    entry->line, key->name);
    if (entry->missing_quote &&
        !warn(r, entry, "lacks its closing quote; it is read as ", entry->value))
        return false;
    if (r->lines[key - keys] && !warn(r, entry, "is given again, and this value counts", ""))
        return false;
    r->lines[key - keys] = entry->line;
    return read_value(r, key, entry) || fail_within(r->err, "line %d: %s", entry->line, key->name);
}

static bool check_preprocess_type(struct config_reader *r)
{
    int32_t *type = &r->config->preprocess_type;
    if (*type < 0 && r->planes.key)
        *type = TI_PREPROCESS_CUSTOM;
    if (*type > TI_PREPROCESS_TORCHVISION && *type < TI_PREPROCESS_CUSTOM)
        return fail(r->err, ERR_INVALID_ARGUMENT,
                    "there is no preProcType %d; give 0 to 6, or 256 with inMean and inScale",
                    (int)*type);
    if (*type == TI_PREPROCESS_CUSTOM && !r->planes.key)
        return fail(r->err, ERR_INVALID_ARGUMENT,
                    "preProcType 256 takes inMean and inScale, and neither is given; add them");
    return *type == TI_PREPROCESS_CUSTOM || !r->planes.key ||
           fail(r->err, ERR_INVALID_ARGUMENT,
                "line %d: %s has no effect with preProcType %d; remove it, or give type 256",
                r->planes.line, r->planes.key, (int)*type);
}

static bool read_entries(struct config_reader *r, struct bytes content)
{
    struct text_lines lines = {text_decode(r->pool, content, r->err)};
    if (!lines.rest)
        return false;
    struct ti_config_entry entry;
    do {
        if (!ti_config_next_entry(&lines, &entry, r->err) || (entry.key && !read_entry(r, &entry)))
            return false;
    } while (entry.key);
    if (!r->config->network_path)
        return fail(r->err, ERR_INVALID_ARGUMENT,
                    "inputNetFile is missing; name the prototxt or ONNX file with it");
    if (!r->config->width != !r->config->height)
        return fail(r->err, ERR_INVALID_ARGUMENT,
                    "only one of inWidth and inHeight is given; give both or neither");
    return check_preprocess_type(r);
}

static bool find_file(struct pool *pool, const struct import_config *config, const char *key,
                      const char **path, struct error *err)
{
    const char *found = ti_config_find_file(pool, config->path, *path, err);
    if (!found)
        return fail_within(err, "%s: %s", config->path, key);
    *path = found;
    return true;
}

bool import_config_parse(struct pool *pool, const char *path, struct bytes content,
                         struct import_config *config, struct text_list *warnings,
                         struct error *err)
{
    *config = (struct import_config){path, .input_signed = -1, .preprocess_type = -1,
                                     .normalisation = NORMALISATION_NONE};
    struct config_reader reader = {pool, config, warnings, err};
    return read_entries(&reader, content) || fail_within(err, "%s", path);
}

bool import_config_find_files(struct pool *pool, struct import_config *config, bool needs_weights,
                              struct error *err)
{
    if (!find_file(pool, config, "inputNetFile", &config->network_path, err))
        return false;
    if (config->weights_path &&
        !find_file(pool, config, "inputParamsFile", &config->weights_path, err)) {
        if (needs_weights || err->code != ERR_NOT_FOUND)
            return false;
        config->weights_path = NULL;
    }
    return !config->sample_path ||
           find_file(pool, config, "sampleInData", &config->sample_path, err) ||
           err->code == ERR_NOT_FOUND;
}

bool import_config_recognise(struct bytes start)
{
    struct pool pool = {0};
    struct error ignored;
    struct text_lines lines = {text_normalise(&pool, start, &ignored)};
    bool found = false;
    for (const char *line; !found && lines.rest && (line = text_next_line(&lines));)
        for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
            /* Keys such as inWidth are in inference configs too, but no path is. */
            found |= key->type == KEY_PATH && strncasecmp(line, key->name, strlen(key->name)) == 0;
    pool_free(&pool);
    return found;
}
