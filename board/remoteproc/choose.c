#include "board/remoteproc/choose.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "board/memory_map.h"
#include "board/remoteproc/sysfs.h"

enum { APPEAR_MS = 2000, APPEAR_CHECK_MS = 20 };

/* The driver, or the emulator, may have been started at the same moment as we were. */
static bool list_present(struct pool *pool, const char *root, struct rproc_list *list,
                         struct error *err)
{
    uint64_t deadline = clock_ns() + APPEAR_MS * NS_PER_MS;
    while (rproc_list(pool, root, list, err)) {
        if (list->count)
            return true;
        if (clock_ns() > deadline)
            return fail(err, ERR_NOT_FOUND, "%s/sys/class/remoteproc lists no processor; %s", root,
                        root[0] ? "start tidld-emu with the same --root"
                                : "load omap_remoteproc, and see tidld --doctor");
        clock_sleep_until(clock_ns() + APPEAR_CHECK_MS * NS_PER_MS);
    }
    return false;
}

static struct sysfs_path names_of(const struct rproc_list *list)
{
    struct sysfs_path names = sysfs_path("%s", list->items[0].name);
    for (size_t i = 1; i < list->count; i++)
        names = sysfs_path("%s, %s", names.text, list->items[i].name);
    return names;
}

static bool add(struct pool *pool, const struct rproc *rproc, const char *firmware,
                struct choice *choice, struct error *err)
{
    for (size_t i = 0; i < choice->count; i++)
        if (choice->items[i].rproc.path == rproc->path)
            return fail(err, ERR_INVALID_ARGUMENT, "--processor names %s twice; give it once",
                        rproc->name);
    firmware = firmware ? firmware : pool_printf(pool, err, FIRMWARE_FILE_FORMAT, rproc->name);
    choice->items[choice->count++] = (struct chosen_processor){*rproc, firmware};
    return firmware != NULL;
}

static bool add_named(struct pool *pool, const struct rproc_list *list, const char *setting,
                      struct choice *choice, struct error *err)
{
    char *firmware = pool_copy(pool, setting, strlen(setting), err);
    if (!firmware)
        return false;
    const char *name = text_trim(strsep(&firmware, "="));
    if (firmware) {
        /* The kernel wants a name below its firmware folder. */
        static const char folder[] = "/lib/firmware/";
        firmware = text_trim(firmware);
        firmware += strncmp(firmware, folder, strlen(folder)) == 0 ? strlen(folder) : 0;
        if (firmware[0] == '\0' || firmware[0] == '/')
            return fail(err, ERR_INVALID_ARGUMENT,
                        "--processor %s names no file in %s; put the firmware there", setting,
                        folder);
    }
    for (size_t i = 0; i < list->count; i++)
        if (strcasecmp(list->items[i].name, name) == 0)
            return add(pool, &list->items[i], firmware, choice, err);
    return fail(err, ERR_NOT_FOUND, "there is no processor '%s'; choose from %s", name,
                names_of(list).text);
}

static bool add_installed(struct pool *pool, const struct rproc_list *list, struct choice *choice,
                          struct error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct rproc *rproc = &list->items[i];
        struct sysfs_path file =
            sysfs_path("%s/lib/firmware/" FIRMWARE_FILE_FORMAT, rproc->root, rproc->name);
        if (file_exists(file.text) && !add(pool, rproc, NULL, choice, err))
            return false;
    }
    return choice->count ||
           fail(err, ERR_NOT_FOUND,
                "%s/lib/firmware has no " FIRMWARE_FILE_FORMAT " for any of %s; install the "
                "firmware, or name it with --processor",
                list->items[0].root, "NAME", names_of(list).text);
}

bool choose_processors(struct pool *pool, const struct remoteproc_options *options,
                       struct choice *choice, struct error *err)
{
    struct rproc_list list;
    *choice = (struct choice){0};
    if (!list_present(pool, options->root ? options->root : "", &list, err) ||
        !(choice->items = POOL_NEW(pool, struct chosen_processor, list.count, err)))
        return false;
    for (int i = 0; i < options->processors.count; i++)
        if (!add_named(pool, &list, options->processors.items[i], choice, err))
            return false;
    return choice->count || add_installed(pool, &list, choice, err);
}
