#include "engine/place/groups.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/wording.h"
#include "engine/model/layer_set.h"

#define SPEC_EXAMPLE "write groups as 1-11:eve,12-14:dsp, or auto"

struct spec_parser {
    const char *const *names;
    int name_count;
    struct layer_range *ranges; /* NET_MAX_LAYERS of them */
    int range_count;
};

static bool is_number(const char *text)
{
    return text[0] && !text[strspn(text, "0123456789")];
}

/* A number is an index even where layers have numbers for names, as from PyTorch. Else -1. */
static int find_layer(const struct spec_parser *parser, const char *word)
{
    if (is_number(word))
        return strlen(word) < 9 ? (int)strtol(word, NULL, 10) : -1;
    int other_case = -1;
    for (int i = 0; i < parser->name_count; i++) {
        if (parser->names[i] && strcmp(parser->names[i], word) == 0)
            return i;
        if (other_case < 0 && parser->names[i] && strcasecmp(parser->names[i], word) == 0)
            other_case = i;
    }
    return word[0] ? other_case : -1;
}

struct word {
    char text[256];
};

static const char *trimmed(struct word *word, const char *text, size_t length)
{
    length = MIN(length, sizeof word->text - 1);
    memcpy(word->text, text, length);
    word->text[length] = '\0';
    return text_trim(word->text);
}

static bool fail_unknown_layer(const struct spec_parser *parser, const char *word,
                               struct error *err)
{
    struct nearest nearest = {word};
    for (int i = 0; i < parser->name_count; i++)
        nearest_offer(&nearest, parser->names[i]);
    if (!word[0] || is_number(word))
        return fail(err, ERR_INVALID_ARGUMENT, "a range needs layers from 0 to %d; " SPEC_EXAMPLE,
                    NET_MAX_LAYERS - 1);
    if (nearest.name)
        return fail(err, ERR_INVALID_ARGUMENT, "no layer is named '%s'; the nearest name is '%s'",
                    word, nearest.name);
    return fail(err, ERR_INVALID_ARGUMENT,
                "'%s' is no layer index, and this model has no layer names; " SPEC_EXAMPLE, word);
}

/* "7", "1-11" or "conv1-pool5". Names may hold dashes, so each dash is tried as the divider. */
static bool read_range(const struct spec_parser *parser, const char *text,
                       struct layer_range *range, struct error *err)
{
    range->first = range->last = find_layer(parser, text);
    const char *unknown = text;
    struct word left, right;
    for (const char *dash = text; range->last < 0 && (dash = strchr(dash, '-')); dash++) {
        const char *first = trimmed(&left, text, (size_t)(dash - text));
        const char *last = trimmed(&right, dash + 1, strlen(dash + 1));
        range->first = find_layer(parser, first);
        range->last = range->first < 0 ? -1 : find_layer(parser, last);
        unknown = range->first < 0 ? first : last;
    }
    return range->last >= 0 || fail_unknown_layer(parser, unknown, err);
}

/* "1-5+9:eve" */
static bool read_group(struct spec_parser *parser, char *text, int number, struct error *err)
{
    char *colon = strrchr(text, ':');
    if (!colon)
        return fail(err, ERR_INVALID_ARGUMENT, "'%.100s' names no core; " SPEC_EXAMPLE, text);
    *colon = '\0';
    const char *core = text_trim(colon + 1);
    struct layer_range range = {.group = number};
    if (!core_kind_named(core, strlen(core), &range.core, err))
        return false;
    for (char *part; (part = strsep(&text, "+"));) {
        if (parser->range_count == NET_MAX_LAYERS)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "more ranges than the %d layers that a network can have; name each once",
                        NET_MAX_LAYERS);
        if (!read_range(parser, text_trim(part), &range, err))
            return false;
        parser->ranges[parser->range_count++] = range;
    }
    return true;
}

bool groups_parse(struct pool *pool, const char *spec, const char *const *names, int name_count,
                  struct group_request *request, struct error *err)
{
    char *text = pool_copy(pool, spec, strlen(spec), err);
    if (!text)
        return false;
    text = text_trim(text);
    bool automatic = strcasecmp(text, "auto") == 0;
    if (automatic || strcasecmp(text, "file") == 0) {
        *request = (struct group_request){.source = automatic ? GROUPS_AUTO : GROUPS_FILE};
        return true;
    }
    struct spec_parser parser = {names, names ? name_count : 0};
    parser.ranges = POOL_NEW(pool, struct layer_range, NET_MAX_LAYERS, err);
    if (!parser.ranges)
        return false;
    int groups = 0;
    for (char *group; (group = strsep(&text, ","));) {
        group = text_trim(group);
        if (group[0] && !read_group(&parser, group, ++groups, err))
            return fail_within(err, "groups '%.200s'", spec);
    }
    if (groups == 0)
        return fail(err, ERR_INVALID_ARGUMENT, "no groups are given; " SPEC_EXAMPLE);
    *request = (struct group_request){GROUPS_RANGES, parser.ranges, parser.range_count};
    return true;
}

static bool same_group(const struct layer_range *a, const struct layer_range *b)
{
    return a == b || (a->group != GROUP_UNNUMBERED && a->group == b->group);
}

void groups_format(struct buffer *out, const struct layer_range *ranges, int count)
{
    for (int i = 0; i < count; i++) {
        int leader = 0;
        while (!same_group(&ranges[leader], &ranges[i]))
            leader++;
        if (leader < i)
            continue;
        for (int j = i; j < count; j++) {
            if (!same_group(&ranges[i], &ranges[j]))
                continue;
            buffer_printf(out, "%s%d", j > i ? "+" : i > 0 ? "," : "", ranges[j].first);
            if (ranges[j].last != ranges[j].first)
                buffer_printf(out, "-%d", ranges[j].last);
        }
        buffer_printf(out, ":%s", core_kind_name(ranges[i].core));
    }
}

int groups_list_ranges(const struct net *net, const int *numbers, const enum core_kind *kinds,
                       struct layer_range *ranges)
{
    int count = 0;
    struct layer_set layers = net_all_layers(net);
    FOR_EACH_LAYER (layer, &layers) {
        if (count > 0 && ranges[count - 1].group == numbers[layer])
            ranges[count - 1].last = layer;
        else
            ranges[count++] = (struct layer_range){layer, layer, kinds[layer], numbers[layer]};
    }
    return count;
}

bool groups_of_net(struct pool *pool, const struct net *net, struct group_request *request,
                   struct error *err)
{
    int numbers[NET_MAX_LAYERS] = {0};
    enum core_kind kinds[NET_MAX_LAYERS] = {0};
    for (int layer = 0; layer < net->layer_count; layer++) {
        numbers[layer] = MAX(net->layers[layer].group, 0);
        kinds[layer] = groups_file_kind(numbers[layer]);
    }
    struct layer_range *ranges = POOL_NEW(pool, struct layer_range, net->layer_count, err);
    if (!ranges)
        return false;
    int range_count = groups_list_ranges(net, numbers, kinds, ranges);
    *request = (struct group_request){GROUPS_RANGES, ranges, range_count};
    return true;
}
