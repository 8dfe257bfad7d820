/* What the self-test found on one daemon, as text and as JSON. */
#pragma once

#include "base/json.h"
#include "client/cli/selftest/cores.h"

struct selftest_findings {
    const char *url, *note;
    const struct tidld_info *info;
    const struct net *net;
    struct core_findings *cores;
    bool independent_frames; /* as the daemon declares */
};

size_t findings_count_failed(const struct selftest_findings *all);

bool findings_print(const struct selftest_findings *all, struct error *err);

json_t *findings_to_json(const struct selftest_findings *all);
