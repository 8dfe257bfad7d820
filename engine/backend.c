#include "engine/backend.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *core_kind_name(enum core_kind kind)
{
    static const char *const names[CORE_KIND_COUNT] = {"eve", "dsp", "cpu"};
    return names[kind];
}

const char *core_state_name(enum core_state state)
{
    static const char *const names[CORE_STATE_COUNT] = {"ready", "restarting", "offline"};
    return names[state];
}

bool core_kind_named(const char *name, size_t length, enum core_kind *kind, struct error *err)
{
    for (enum core_kind each = 0; each < CORE_KIND_COUNT; each++) {
        if (length == strlen(core_kind_name(each)) &&
            strncasecmp(name, core_kind_name(each), length) == 0) {
            *kind = each;
            return true;
        }
    }
    return fail(err, ERR_INVALID_ARGUMENT, "'%.*s' is no kind of core; use eve, dsp or cpu",
                (int)MIN(length, 40), name);
}

bool core_counts_parse(const char *text, int counts[CORE_KIND_COUNT], struct error *err)
{
    memset(counts, 0, CORE_KIND_COUNT * sizeof counts[0]);
    for (const char *at = text; *(at += strspn(at, ", "));) {
        enum core_kind kind;
        size_t length = strcspn(at, "=, ");
        if (!core_kind_named(at, length, &kind, err))
            return false;
        at += length + strspn(at + length, " ");
        char *end = NULL;
        long count = *at == '=' ? strtol(at + 1, &end, 10) : -1;
        if (count < 0 || count > BACKEND_MAX_CORES || end == at + 1 || !strchr(", ", *end))
            return fail(err, ERR_INVALID_ARGUMENT,
                        "'%s' gives %s no count from 0 to %d; write it as eve=2,dsp=2,cpu=1", text,
                        core_kind_name(kind), BACKEND_MAX_CORES);
        counts[kind] = (int)count;
        at = end;
    }
    int total = counts[CORE_EVE] + counts[CORE_DSP] + counts[CORE_CPU];
    if (total < 1 || total > BACKEND_MAX_CORES)
        return fail(err, ERR_INVALID_ARGUMENT, "'%s' makes %d cores; ask for 1 to %d", text, total,
                    BACKEND_MAX_CORES);
    return true;
}
