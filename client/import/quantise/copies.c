#include "client/import/quantise/copies.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "client/import/parallel.h"

/* Only a sample of the validation frames is judged on, so a large set need not be read whole. */
enum { MOST_VALIDATION_FRAMES = 1000 };

struct candidate {
    uint8_t hash[crypto_generichash_BYTES_MIN];
    struct frames *frames;
    size_t index, order;
    bool is_copy;
};

static bool hash_candidate(void *context, int worker, size_t order, struct error *err)
{
    (void)worker;
    struct candidate *candidate = (struct candidate *)context + order;
    struct pool pool = {0};
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof candidate->hash);
    bool ok = true;
    for (int list = 0; ok && list < candidate->frames->list_count; list++) {
        struct bytes stored;
        ok = frames_read_stored(&pool, candidate->frames, list, candidate->index, &stored, err);
        if (ok)
            crypto_generichash_update(&state, stored.data, stored.size);
    }
    crypto_generichash_final(&state, candidate->hash, sizeof candidate->hash);
    pool_free(&pool);
    return ok;
}

static int by_order(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    return (first->order > second->order) - (first->order < second->order);
}

static int by_hash(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    int difference = memcmp(first->hash, second->hash, sizeof first->hash);
    return difference ? difference : by_order(a, b);
}

static bool keep_originals(struct pool *pool, struct frames *frames,
                           const struct candidate *candidates, size_t count, struct error *err)
{
    size_t *kept = POOL_NEW(pool, size_t, count, err);
    if (!kept)
        return false;
    frames->kept = kept;
    frames->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!candidates[i].is_copy)
            kept[frames->count++] = candidates[i].index;
    return true;
}

bool copies_leave_out(struct pool *pool, struct frames *calibration, struct frames *validation,
                      struct error *err)
{
    if (calibration->list_count == 0)
        return true;
    size_t fitted = calibration->count, judged = MIN(validation->count, MOST_VALIDATION_FRAMES);
    struct candidate *all = POOL_NEW(pool, struct candidate, (uint64_t)fitted + judged, err);
    if (!all)
        return false;
    size_t count = fitted + judged;
    for (size_t i = 0; i < fitted; i++)
        all[i] = (struct candidate){.frames = calibration, .index = i, .order = i};
    for (size_t i = 0; i < judged; i++)
        all[fitted + i] =
            (struct candidate){.frames = validation,
                               .index = (size_t)((uint64_t)i * validation->count / judged),
                               .order = fitted + i};
    int workers = parallel_workers(net_frame_bytes(calibration->net));
    if (!parallel_run(workers, count, hash_candidate, all, err))
        return false;
    qsort(all, count, sizeof *all, by_hash);
    for (size_t i = 1; i < count; i++)
        all[i].is_copy = memcmp(all[i].hash, all[i - 1].hash, sizeof all[i].hash) == 0;
    qsort(all, count, sizeof *all, by_order);
    return keep_originals(pool, calibration, all, fitted, err) &&
           keep_originals(pool, validation, all + fitted, judged, err);
}
