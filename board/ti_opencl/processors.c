#include "board/ti_opencl/processors.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "board/memory_map.h"
#include "board/remoteproc/sysfs.h"

/* A send that is blocked on a hung core holds up its stop for 15 s. */
#define RESET_TIMEOUT_NS (20 * NS_PER_S)

static bool serves(const struct rproc *rproc, unsigned kinds)
{
    return file_has_extension(rproc->name, ".dsp")
               ? kinds & TI_KIND_BIT(CORE_DSP)
               : strcmp(rproc->name, IPU1_NAME) == 0 && kinds & TI_KIND_BIT(CORE_EVE);
}

bool ti_processors_list(struct pool *pool, const char *root, unsigned kinds,
                        struct rproc_list *list, struct error *err)
{
    bool listed = rproc_list(pool, root, list, err);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (serves(&list->items[i], kinds))
            list->items[kept++] = list->items[i];
    list->count = kept;
    return listed;
}

/* Images give the file different names, but it always holds the name of its message queue. */
bool ti_processor_has_opencl(const struct rproc *rproc)
{
    const char *queue = strcmp(rproc->name, IPU1_NAME) == 0 ? "OCL:EVEProxy" : "OCL:DSP";
    char firmware[256];
    sysfs_read(rproc->path, "firmware", firmware, sizeof firmware);
    struct sysfs_path path = sysfs_path("%s/lib/firmware/%s", rproc->root, firmware);
    struct pool pool = {0};
    struct bytes content;
    bool has = file_read(&pool, path.text, &content, &(struct error){0}) &&
               memmem(content.data, content.size, queue, strlen(queue));
    pool_free(&pool);
    return has;
}

bool ti_processors_keep_awake(const char *root, unsigned kinds, struct error *err)
{
    struct pool pool = {0};
    struct rproc_list list;
    bool ok = ti_processors_list(&pool, root, kinds, &list, err);
    for (size_t i = 0; ok && i < list.count; i++)
        ok = rproc_keep_awake(&list.items[i]) || errno == ENOENT ||
             fail(err, ERR_UNAVAILABLE,
                  "cannot keep %s from being suspended: %s; see tidld --doctor", list.items[i].name,
                  strerror(errno));
    pool_free(&pool);
    return ok;
}

void ti_processors_let_sleep(const char *root, unsigned kinds)
{
    struct pool pool = {0};
    struct rproc_list list;
    ti_processors_list(&pool, root, kinds, &list, &(struct error){0});
    for (size_t i = 0; i < list.count; i++)
        sysfs_write(list.items[i].path, "device/power/control", "auto");
    pool_free(&pool);
}

static bool stop(const struct rproc *rproc, struct error *err)
{
    if (rproc_state(rproc) == RPROC_SUSPENDED)
        rproc_keep_awake(rproc);
    return rproc_stop(rproc, clock_ns() + RESET_TIMEOUT_NS, err) ||
           fail_within(err, "%s", rproc->name);
}

static bool start(const struct rproc *rproc, struct error *err)
{
    char firmware[256];
    sysfs_read(rproc->path, "firmware", firmware, sizeof firmware);
    log_info("resetting %s", rproc->name);
    return rproc_start(rproc, firmware, clock_ns() + RESET_TIMEOUT_NS, err) ||
           fail_within(err, "%s", rproc->name);
}

/* All stop before any starts, since the DSPs wait for each other as they boot. */
bool ti_processors_reset(const char *root, unsigned kinds, struct error *err)
{
    struct pool pool = {0};
    struct rproc_list list;
    bool ok = ti_processors_list(&pool, root, kinds, &list, err);
    size_t count = 0;
    for (size_t i = 0; i < list.count; i++)
        if (ti_processor_has_opencl(&list.items[i]))
            list.items[count++] = list.items[i];
    for (size_t i = 0; i < count; i++)
        ok &= stop(&list.items[i], err);
    for (size_t i = 0; i < count; i++)
        if (rproc_state(&list.items[i]) == RPROC_OFFLINE)
            ok &= start(&list.items[i], err);
    pool_free(&pool);
    return ok;
}
