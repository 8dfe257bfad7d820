#include "client/cli/infer/target.h"

#include <string.h>

/* Two for each core: one that runs, and one that is being sent or decoded meanwhile. */
static bool choose_window(struct target *target, struct error *err)
{
    struct tidld_error error;
    const struct tidld_info *info = tidld_get_info(target->client, &error);
    if (!info)
        return errors_import(&error, err);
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

static bool measure_raw_frame(struct target *target, struct error *err)
{
    const struct tidld_model *model = target->model;
    uint64_t bytes = 0;
    for (size_t i = 0; i < model->input_count; i++)
        bytes += model->inputs[i]->size;
    if (bytes > INT32_MAX)
        return fail(err, ERR_TOO_LARGE, "the model's inputs have over 2 GB");
    target->raw_bytes = (size_t)bytes;
    const struct tidld_tensor *first = model->inputs[0];
    if (target->meta.raw_planes < first->channels)
        target->short_raw_bytes =
            first->size / (size_t)first->channels * (size_t)target->meta.raw_planes;
    return true;
}

bool target_open(struct cli *cli, int version, struct target *target, struct error *err)
{
    *target = (struct target){connect_all(cli, err), cli->operands.items[0], cli->servers.count};
    if (!target->client || !choose_window(target, err))
        return false;
    struct tidld_error error;
    target->model = tidld_get_model(target->client, target->name, version, &error);
    if (!target->model)
        return errors_import(&error, err);
    const char *meta = target->model->meta;
    return (!meta || meta_parse(cli->pool, (struct bytes){(const uint8_t *)meta, strlen(meta)},
                                &target->meta, err)) &&
           measure_raw_frame(target, err);
}

void target_close(struct target *target)
{
    tidld_free(target->model);
    tidld_close(target->client);
}
