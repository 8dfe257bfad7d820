/* CMake lists the files of targets/ in FUZZ_TARGETS. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

#define X(name) extern const struct fuzz_target name##_target;
FUZZ_TARGETS
#undef X

#define X(name) &name##_target,
const struct fuzz_target *const fuzz_targets[] = {FUZZ_TARGETS NULL};
#undef X

const struct fuzz_target *fuzz_target_named(const char *name)
{
    for (size_t i = 0; fuzz_targets[i]; i++)
        if (strcmp(fuzz_targets[i]->name, name) == 0)
            return fuzz_targets[i];
    fprintf(stderr, "there is no target '%s'; the targets are:", name);
    for (size_t i = 0; fuzz_targets[i]; i++)
        fprintf(stderr, " %s", fuzz_targets[i]->name);
    fputc('\n', stderr);
    exit(2);
}
