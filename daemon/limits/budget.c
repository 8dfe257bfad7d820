#include "daemon/limits/budget.h"

#include "base/text.h"

/*
 * A 32nd of the budget is reserved for connections that hold at most a 256th, so that large uploads
 * cannot starve a camera.
 */
enum { RESERVE_DIVISOR = 32, MODEST_DIVISOR = 256 };

bool budget_could_fit(const struct budget *budget, uint64_t bytes, const char *what,
                      struct error *err)
{
    if (bytes > budget->limit / 2)
        return fail(
            err, ERR_TOO_LARGE,
            "%s needs %s of memory, and may have half of the daemon's %s; raise --max-memory", what,
            text_of_size(bytes).text, text_of_size(budget->limit).text);
    return budget_fits_beside_models(budget, bytes, what, err);
}

bool budget_fits_beside_models(const struct budget *budget, uint64_t bytes, const char *what,
                               struct error *err)
{
    size_t reserve = budget->limit / RESERVE_DIVISOR, models = atomic_load(&budget->models);
    size_t left = budget->limit - reserve - MIN(models, budget->limit - 2 * reserve);
    return bytes <= left || fail(err, ERR_TOO_LARGE,
                                 "%s needs %s of memory, and the models leave %s of the daemon's "
                                 "%s; unload a model or raise --max-memory",
                                 what, text_of_size(bytes).text, text_of_size(left).text,
                                 text_of_size(budget->limit).text);
}

bool budget_take(struct budget *budget, uint64_t bytes, const char *what, struct error *err)
{
    return budget_take_more(budget, 0, bytes, what, err);
}

bool budget_take_more(struct budget *budget, size_t held, uint64_t bytes, const char *what,
                      struct error *err)
{
    if (!budget_could_fit(budget, bytes, what, err))
        return false;
    bool modest = held + bytes <= budget->limit / MODEST_DIVISOR;
    size_t ceiling = budget->limit - (modest ? 0 : budget->limit / RESERVE_DIVISOR);
    size_t used = atomic_load(&budget->used);
    do {
        if (used > ceiling - bytes)
            return fail(err, ERR_BUSY,
                        "%s needs %s of memory, and %s of %s are in use; try again, unload a "
                        "model or raise --max-memory",
                        what, text_of_size(bytes).text, text_of_size(used).text,
                        text_of_size(budget->limit).text);
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + (size_t)bytes));
    return true;
}

void budget_add(struct budget *budget, size_t bytes)
{
    atomic_fetch_add(&budget->used, bytes);
}

void budget_give(struct budget *budget, size_t bytes)
{
    atomic_fetch_sub(&budget->used, bytes);
}

void budget_add_model(struct budget *budget, size_t bytes)
{
    atomic_fetch_add(&budget->models, bytes);
    budget_add(budget, bytes);
}

void budget_give_model(struct budget *budget, size_t bytes)
{
    atomic_fetch_sub(&budget->models, bytes);
    budget_give(budget, bytes);
}

size_t budget_left(const struct budget *budget)
{
    size_t used = atomic_load(&budget->used);
    return budget->limit - MIN(used, budget->limit);
}
