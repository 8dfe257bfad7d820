/*
 * Small networks that each depend on one rule of arithmetic which TI's published results could not
 * confirm. A core that differs on one shows, by its bytes, what the rule really is.
 *
 * A layer without a range shows range mode `frame`, which TI's library cannot be asked for. The
 * layer types Scale and PReLU have no probe, as no file can hold their parameters.
 */
#pragma once

#include "client/cli/selftest/cases.h"
#include "engine/sample/builder.h"

/* What becomes of the last layer's calibrated range. */
enum probe_range { PROBE_CALIBRATED, PROBE_QUARTERED, PROBE_ZERO, PROBE_UNCALIBRATED };

/* The rule is that of the network's last layer. */
struct probe {
    const char *name, *rule;
    void (*build)(struct net_builder *builder);
    enum probe_range range;
};

/* It ends with an empty one. */
extern const struct probe selftest_probes[];

bool probe_make_case(struct pool *pool, const struct probe *probe, struct test_case *test_case,
                     struct error *err);
