/* The daemon's memory budget, --max-memory. Any thread may call anything here. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

struct budget {
    size_t limit;
    atomic_size_t used;
    atomic_size_t models; /* the part of `used` that models hold, which waiting does not free */
};

/* Fails with ERR_TOO_LARGE if `what` would take over half, or more than the models leave. */
bool budget_could_fit(const struct budget *budget, uint64_t bytes, const char *what,
                      struct error *err);

/* Only the second of those checks. */
bool budget_fits_beside_models(const struct budget *budget, uint64_t bytes, const char *what,
                               struct error *err);

/* As budget_could_fit, and fails with ERR_BUSY if it does not fit now. */
bool budget_take(struct budget *budget, uint64_t bytes, const char *what, struct error *err);

/* The same for a caller that has `held` bytes. One that holds much cannot use the reserve. */
bool budget_take_more(struct budget *budget, size_t held, uint64_t bytes, const char *what,
                      struct error *err);

/* Counts memory that is held already, even past the limit. */
void budget_add(struct budget *budget, size_t bytes);

void budget_give(struct budget *budget, size_t bytes);

/* As budget_add and budget_give, for what a model holds. */
void budget_add_model(struct budget *budget, size_t bytes);
void budget_give_model(struct budget *budget, size_t bytes);

size_t budget_left(const struct budget *budget);
