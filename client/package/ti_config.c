#include "client/package/ti_config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/wording.h"
#include "engine/image/preprocess.h"

static void cut_value(char *value, struct ti_config_entry *entry)
{
    bool opened = *value == '"' || *value == '\'';
    char *closing = opened ? strchr(value + 1, *value) : NULL;
    if (closing) {
        *closing = '\0';
        entry->value = text_trim(value + 1);
        char next = closing[1 + strspn(closing + 1, " \t,;")];
        entry->has_more = next && (isdigit((unsigned char)next) || strchr("\"'.-", next));
        return;
    }
    entry->value = text_cut_comment(value + opened);
    size_t length = strlen(entry->value);
    bool closed = length && entry->value[length - 1] == '"';
    if (closed)
        entry->value[length - 1] = '\0';
    entry->missing_quote = opened || closed;
}

/* Makes one line of a list in braces that runs over several. Returns how many were joined. */
static int join_list_lines(char *text)
{
    int depth = 0, joined = 0;
    bool comment = false;
    for (char *at = text; *at && (*at != '\n' || depth > 0); at++) {
        comment = *at == '#' || (comment && *at != '\n');
        joined += *at == '\n';
        if (depth > 0 && (comment || *at == '\n'))
            *at = ' ';
        else if (!comment && (depth > 0 || (at > text && strchr("= \t", at[-1]))))
            depth += (*at == '{') - (*at == '}');
    }
    return joined;
}

bool ti_config_next_entry(struct text_lines *lines, struct ti_config_entry *entry,
                          struct error *err)
{
    for (;;) {
        int joined = join_list_lines(lines->rest);
        char *line = text_next_line(lines);
        *entry = (struct ti_config_entry){.line = lines->number};
        lines->number += joined;
        if (!line)
            return true;
        if (!*line || *line == '#' || *line == ';' || strncmp(line, "//", 2) == 0)
            continue;
        char *equals = strchr(line, '=');
        if (!equals || equals == line)
            return fail(err, ERR_INVALID_MODEL, "line %d: '%.60s' is not key = value", entry->line,
                        line);
        *equals = '\0';
        entry->key = text_trim(line);
        cut_value(text_trim(equals + 1), entry);
        return true;
    }
}

static bool read_groups(const char *text, int *groups, struct error *err)
{
    static const char between[] = "{}, \t";
    for (text += strspn(text, between); *text; text += strspn(text, between)) {
        char *end;
        long layer = strtol(text, &end, 10);
        const char *second = end + strspn(end, ", \t");
        long group = strtol(second, &end, 10);
        if (second == text || end == second || layer < 0 || layer >= NET_MAX_LAYERS || group < 1 ||
            group > NET_MAX_LAYERS)
            return fail(err, ERR_INVALID_MODEL,
                        "cannot read '%.30s'; write pairs of a layer below %d and a group from 1, "
                        "as in { {12, 2}, {13, 2} }",
                        text, NET_MAX_LAYERS);
        groups[layer] = (int)group;
        text = end;
    }
    return true;
}

enum key_kind { KEY_PATH, KEY_NUMBER, KEY_GROUPS, KEY_UNUSED };

static const struct key {
    const char *name;
    enum key_kind kind;
    size_t offset;
    int max;
    bool changes_results;
} keys[] = {
    {"netBinFile", KEY_PATH, offsetof(struct ti_config, net_file)},
    {"paramsBinFile", KEY_PATH, offsetof(struct ti_config, param_file)},
    {"inData", KEY_PATH, offsetof(struct ti_config, input_file)},
    {"inWidth", KEY_NUMBER, offsetof(struct ti_config, width), INT32_MAX},
    {"inHeight", KEY_NUMBER, offsetof(struct ti_config, height), INT32_MAX},
    {"inNumChannels", KEY_NUMBER, offsetof(struct ti_config, channels), INT32_MAX},
    {"preProcType", KEY_NUMBER, offsetof(struct ti_config, preprocess_type),
     TI_PREPROCESS_TYPES - 1, .changes_results = true},
    {"layerIndex2LayerGroupId", KEY_GROUPS},
    /* These steer TI's test program, its running ranges and its float subgraphs. */
    {"outData", KEY_UNUSED},
    {"numFrames", KEY_UNUSED},
    {"enableTrace", KEY_UNUSED},
    {"quantHistoryParam1", KEY_UNUSED},
    {"quantHistoryParam2", KEY_UNUSED},
    {"quantMargin", KEY_UNUSED},
    {"inConvType", KEY_UNUSED},
    {"inIsSigned", KEY_UNUSED},
    {"inScaleF2Q", KEY_UNUSED},
    {"inIsNCHW", KEY_UNUSED},
    {"outConvType", KEY_UNUSED},
    {"outIsSigned", KEY_UNUSED},
    {"outScaleF2Q", KEY_UNUSED},
    {"outIsNCHW", KEY_UNUSED},
};

static bool store(const struct key *key, const char *value, struct ti_config *config,
                  struct error *err)
{
    void *field = (char *)config + key->offset;
    int64_t number;
    if (key->kind == KEY_PATH)
        *(const char **)field = *value ? value : NULL;
    if (key->kind == KEY_NUMBER) {
        if (!text_to_int(value, 0, key->max, &number, err))
            return err->code = ERR_INVALID_MODEL, false;
        *(int *)field = (int)number;
    }
    return key->kind != KEY_GROUPS || read_groups(value, config->groups, err);
}

static bool apply(struct pool *pool, const struct ti_config_entry *entry, struct ti_config *config,
                  struct error *err)
{
    const struct key *key = nearest_row(entry->key, keys, COUNT_OF(keys), sizeof *keys);
    bool known = strcasecmp(entry->key, key->name) == 0;
    if (known && !store(key, entry->value, config, err))
        return fail_within(err, "line %d: %s", entry->line, key->name);
    if (!known && key->changes_results && text_distance(entry->key, key->name) <= 2)
        return fail(err, ERR_INVALID_MODEL,
                    "line %d: %.60s would be ignored; write %s, or remove the line", entry->line,
                    entry->key, key->name);
    if (known && !entry->missing_quote)
        return true;
    const char *warning =
        known ? pool_printf(pool, err, "line %d: %s lacks a quote", entry->line, key->name)
              : pool_printf(pool, err, "line %d: ignored the unknown key %.60s; the nearest is %s",
                            entry->line, entry->key, key->name);
    return warning && text_list_add(pool, &config->warnings, warning, err);
}

bool ti_config_parse(struct pool *pool, struct bytes content, struct ti_config *config,
                     struct error *err)
{
    enum { MAX_ENTRIES = 1000 };
    *config = (struct ti_config){0};
    struct text_lines lines = {text_decode(pool, content, err)};
    if (!lines.rest)
        return false;
    for (int count = 0;; count++) {
        struct ti_config_entry entry;
        if (!ti_config_next_entry(&lines, &entry, err))
            return false;
        if (!entry.key)
            break;
        if (count == MAX_ENTRIES)
            return fail(err, ERR_INVALID_MODEL, "it has more than %d settings", MAX_ENTRIES);
        if (!apply(pool, &entry, config, err))
            return false;
    }
    if (!config->net_file || !config->param_file)
        return fail(err, ERR_INVALID_MODEL, "it has no %s; add a line that names the file",
                    config->net_file ? "paramsBinFile" : "netBinFile");
    return true;
}
