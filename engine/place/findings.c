#include "engine/place/findings.h"

#include <stdio.h>
#include <string.h>

const char *findings_severity_name(enum severity severity)
{
    static const char *const names[] = {"note", "warning", "error"};
    return names[severity];
}

static bool make_room(struct pool *pool, struct findings *findings, struct error *err)
{
    if (findings->count < findings->capacity)
        return true;
    int capacity = MAX(8, 2 * findings->capacity);
    struct finding *items = POOL_NEW(pool, struct finding, capacity, err);
    if (!items)
        return false;
    for (int i = 0; i < findings->count; i++)
        items[i] = findings->items[i];
    findings->items = items;
    findings->capacity = capacity;
    return true;
}

bool findings_add(struct pool *pool, struct findings *findings, struct finding finding,
                  struct error *err)
{
    finding.reason = pool_copy(pool, finding.reason, strlen(finding.reason), err);
    finding.way_out = pool_copy(pool, finding.way_out, strlen(finding.way_out), err);
    if (!finding.reason || !finding.way_out || !make_room(pool, findings, err))
        return false;
    int at = findings->count++;
    for (; at > 0 && findings->items[at - 1].layer > finding.layer; at--)
        findings->items[at] = findings->items[at - 1];
    findings->items[at] = finding;
    return true;
}

int findings_count(const struct findings *findings, enum severity severity)
{
    int count = 0;
    for (int i = 0; i < findings->count; i++)
        count += findings->items[i].severity == severity;
    return count;
}

const struct finding *findings_worst_of_layer(const struct findings *findings, int layer)
{
    const struct finding *worst = NULL;
    for (int i = 0; i < findings->count; i++) {
        const struct finding *each = &findings->items[i];
        if (each->layer == layer && (!worst || each->severity > worst->severity))
            worst = each;
    }
    return worst;
}

static bool says_the_same(const struct finding *a, const struct finding *b)
{
    return strcmp(a->rule, b->rule) == 0 && strcmp(a->reason, b->reason) == 0;
}

bool findings_repeats(const struct findings *findings, const struct finding *finding)
{
    for (const struct finding *earlier = findings->items; earlier < finding; earlier++)
        if (says_the_same(earlier, finding))
            return true;
    return false;
}

char *findings_text(struct pool *pool, const struct findings *findings,
                    const struct finding *finding, const struct net *net, const char *const *names,
                    struct error *err)
{
    if (finding->layer == WHOLE_NETWORK)
        return pool_printf(pool, err, "%s; %s", finding->reason, finding->way_out);
    int more = 0;
    for (const struct finding *later = finding + 1; later < findings->items + findings->count;
         later++)
        more += says_the_same(later, finding);
    char others[32] = "";
    if (more)
        snprintf(others, sizeof others, " and %d more", more);
    return pool_printf(pool, err, "%s%s: %s; %s", place_label(net, names, finding->layer).text,
                       others, finding->reason, finding->way_out);
}
