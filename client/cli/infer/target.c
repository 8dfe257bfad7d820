#include "client/cli/infer/target.h"

#include <string.h>

/* Two for each core: one that runs, and one that is being sent or decoded meanwhile. */
static bool choose_window(struct target *target, struct error *err)
{
    struct tidld_error error;
    const struct tidld_info *info = tidld_get_info(target->client, &error);
    if (!info)
        return import_error(&error, err);
    int64_t window = 2 * (int64_t)info->core_count;
    const char *const limits[] = {"max_queue", "max_in_flight"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        int64_t limit = tidld_limit(info, limits[i]);
        window = limit > 0 ? MIN(window, limit) : window;
    }
    tidld_free(info);
    window *= target->server_count;
    target->window = (int)CLAMP(window, 1, MAX_IN_FLIGHT);
    return true;
}

static void forget(struct known_version *known)
{
    tidld_free(known->served.model);
    pool_free(&known->pool);
    *known = (struct known_version){0};
}

static struct known_version *learn(struct target *target, int version, struct error *err)
{
    struct tidld_error error;
    const struct tidld_model *model =
        tidld_get_model(target->client, target->name, version, &error);
    if (!model) {
        import_error(&error, err);
        return NULL;
    }
    struct known_version fresh = {model->digest, .served.model = model};
    struct bytes meta = {(const uint8_t *)model->meta, model->meta ? strlen(model->meta) : 0};
    if (meta.size && !meta_parse(&fresh.pool, meta, &fresh.served.meta, err)) {
        forget(&fresh);
        return NULL;
    }
    struct known_version *known = &target->known[target->known_count++ % TARGET_VERSIONS];
    forget(known);
    *known = fresh;
    return known;
}

const struct served_model *target_describe(struct target *target, const struct tidld_result *result,
                                           struct error *err)
{
    for (size_t i = 0; i < TARGET_VERSIONS; i++)
        if (target->known[i].digest && strcmp(target->known[i].digest, result->digest) == 0)
            return &target->known[i].served;

    /* Servers answer in turn, and on the others the number may stand for other content. */
    struct known_version *known = NULL;
    for (int i = 0; i < 2 * target->server_count; i++) {
        known = learn(target, result->version, err);
        if (!known)
            break;
        if (strcmp(known->digest, result->digest) == 0)
            return &known->served;
    }
    /* It is deleted by now. Its layers are probably like the active version's, but not its labels.
     */
    known = learn(target, 0, err);
    if (!known)
        return NULL;
    if (strcmp(known->digest, result->digest) != 0)
        known->served.meta.labels = (struct labels){0};
    known->digest = pool_copy(&known->pool, result->digest, strlen(result->digest), err);
    return known->digest ? &known->served : NULL;
}

static bool measure_raw_frame(struct target *target, const struct served_model *served,
                              struct error *err)
{
    const struct tidld_model *model = served->model;
    uint64_t bytes = 0;
    for (size_t i = 0; i < model->input_count; i++)
        bytes += model->inputs[i]->size;
    if (bytes > INT32_MAX)
        return fail(err, ERR_TOO_LARGE, "the model's inputs have over 2 GB");
    target->raw_bytes = (size_t)bytes;
    const struct tidld_tensor *first = model->inputs[0];
    if (served->meta.raw_planes < first->channels)
        target->short_raw_bytes =
            first->size / (size_t)first->channels * (size_t)served->meta.raw_planes;
    return true;
}

bool target_open(struct cli *cli, int version, struct target *target, struct error *err)
{
    *target = (struct target){connect_all(cli, err), cli->operands.items[0], cli->servers.count};
    if (!target->client || !choose_window(target, err))
        return false;
    const struct known_version *known = learn(target, version, err);
    return known && measure_raw_frame(target, &known->served, err);
}

void target_close(struct target *target)
{
    for (size_t i = 0; i < TARGET_VERSIONS; i++)
        forget(&target->known[i]);
    tidld_close(target->client);
}
