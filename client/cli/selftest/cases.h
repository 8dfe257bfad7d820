/* Networks whose right answers are known. */
#pragma once

#include "client/lib/include/tidld.h"
#include "engine/backend.h"

/* A network, a frame, and what the reference kernels make of it. */
struct test_case {
    struct net *net;
    const uint8_t *frame;
    const struct tensor_slot *expected; /* every tensor; NULL until case_compute_expected */
};

/* With a seeded random frame. `net` may be NULL after a failure to make it. */
bool case_of_net(struct pool *pool, struct net *net, struct test_case *test_case,
                 struct error *err);

bool case_compute_expected(struct pool *pool, struct test_case *test_case, struct error *err);

/* With `extended`, also the types that TI's library lacks. */
bool case_of_every_layer(struct pool *pool, bool extended, struct test_case *test_case,
                         struct error *err);

/* One of its layers as a network, with the inputs that it has there. The layer becomes `*index`. */
bool case_of_one_layer(struct pool *pool, const struct test_case *whole, int layer,
                       struct test_case *test_case, int *index, struct error *err);

/* The last layer that is not a Data layer. */
int case_last_layer(const struct test_case *test_case);

/* The frame at an eighth of its brightness, which moves any range that follows the frames. */
uint8_t *case_dim_frame(struct pool *pool, const struct test_case *test_case, struct error *err);

/* A tensor of the network in a trace, or NULL. */
const struct tidld_tensor *case_find_traced(const struct net *net, int tensor,
                                            const struct tidld_result *traced);

/*
 * Recomputes a layer from the inputs that it has in the trace, so that a fault further up does not
 * count against it. The error says how its output differs.
 */
bool case_check_layer(const struct test_case *test_case, int layer,
                      const struct tidld_result *traced, struct error *err);

bool case_check_outputs(const struct test_case *test_case, const struct tidld_result *result,
                        struct error *err);
