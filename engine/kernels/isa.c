#include "engine/kernels/isa.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

const struct isa *isa_available(int index)
{
    return index == 0 ? &isa_reference : NULL;
}

const struct isa *isa_best(void)
{
    int best = 0;
    while (isa_available(best + 1))
        best++;
    return isa_available(best);
}

const struct isa *isa_named(const char *name, struct error *err)
{
    if (strcasecmp(name, "auto") == 0)
        return isa_best();
    char choices[64] = "auto";
    const struct isa *isa;
    for (int i = 0; (isa = isa_available(i)); i++) {
        if (strcasecmp(name, isa->name) == 0)
            return isa;
        size_t used = strlen(choices);
        snprintf(choices + used, sizeof choices - used, ", %s", isa->name);
    }
    error_set(err, ERR_UNSUPPORTED, "this processor cannot run '%.40s' kernels; use one of %s",
              name, choices);
    return NULL;
}
