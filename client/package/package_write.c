/*
 * All three files are written under other names first, so a full disk changes nothing. Only renames
 * within the folder follow. net.bin goes away first and comes back last: a crash among them leaves
 * a folder that is plainly no package, with every file of both versions, and never a mixture.
 */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "client/package/package.h"
#include "engine/verify/verify.h"

enum { PACKAGE_FILES = 3 };

struct slot {
    const char *path, *fresh, *old;
    bool set_aside, placed;
};

static const char *const names[PACKAGE_FILES] = {PACKAGE_NET_FILE, PACKAGE_PARAM_FILE,
                                                 PACKAGE_META_FILE};

static bool check_destination(struct pool *pool, const char *folder, struct error *err)
{
    const char *existing = folder;
    while (existing && !file_exists(existing) && errno != EACCES)
        existing = file_parent(pool, existing, err);
    if (!existing)
        return false;
    if (!*folder || (file_exists(existing) && !file_is_folder(existing)))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "'%s' is not a folder, and a package is one; choose another name",
                    *folder ? existing : folder);
    if (access(existing, W_OK | X_OK) != 0)
        return fail_errno(err, errno, "cannot write in %s", existing);
    for (int i = 0; i < PACKAGE_FILES; i++) {
        const char *path = pool_printf(pool, err, "%s/%s", folder, names[i]);
        if (!path)
            return false;
        if (file_is_folder(path))
            return fail(err, ERR_INVALID_ARGUMENT, "%s is a folder; move it away", path);
    }
    return true;
}

bool package_check_destination(const char *folder, struct error *err)
{
    struct pool scratch = {0};
    bool ok = check_destination(&scratch, folder, err);
    pool_free(&scratch);
    return ok;
}

static bool write_fresh(struct pool *pool, const char *folder, const struct bytes *contents,
                        struct slot *slots, struct error *err)
{
    for (int i = 0; i < PACKAGE_FILES; i++) {
        struct slot *slot = &slots[i];
        slot->path = pool_printf(pool, err, "%s/%s", folder, names[i]);
        slot->fresh = pool_printf(pool, err, "%s/.%s.new", folder, names[i]);
        slot->old = pool_printf(pool, err, "%s/.%s.old", folder, names[i]);
        if (!slot->path || !slot->fresh || !slot->old ||
            !file_write_durably(slot->fresh, contents[i], err))
            return false;
    }
    return true;
}

static bool swap_in(struct slot *slots, struct error *err)
{
    for (int i = 0; i < PACKAGE_FILES; i++) {
        slots[i].set_aside = rename(slots[i].path, slots[i].old) == 0;
        if (!slots[i].set_aside && errno != ENOENT)
            return fail_errno(err, errno, "cannot replace %s", slots[i].path);
    }
    for (int i = PACKAGE_FILES - 1; i >= 0; i--) {
        slots[i].placed = rename(slots[i].fresh, slots[i].path) == 0;
        if (!slots[i].placed)
            return fail_errno(err, errno, "cannot write %s", slots[i].path);
    }
    return true;
}

static void tidy_up(const struct slot *slots, bool succeeded)
{
    for (const struct slot *slot = slots + PACKAGE_FILES; slot-- > slots;) {
        if (slot->set_aside && succeeded)
            unlink(slot->old);
        else if (slot->set_aside)
            rename(slot->old, slot->path);
        else if (slot->placed && !succeeded)
            unlink(slot->path);
        if (slot->fresh && !slot->placed)
            unlink(slot->fresh);
    }
}

bool package_write(const char *folder, struct net_files files, const struct meta *meta,
                   struct error *err)
{
    struct pool scratch = {0};
    struct buffer text = {0};
    struct slot slots[PACKAGE_FILES] = {0};
    struct meta recorded = *meta;
    verify_record_digests(files, &recorded);
    bool existed = file_exists(folder);
    bool ok =
        check_destination(&scratch, folder, err) && meta_format(&recorded, &text, err) &&
        file_make_folder(folder, err) &&
        write_fresh(&scratch, folder, (struct bytes[]){files.net, files.param, buffer_bytes(&text)},
                    slots, err) &&
        swap_in(slots, err) && file_sync_folder(folder, err);
    tidy_up(slots, ok);
    if (!ok && !existed)
        rmdir(folder);
    buffer_free(&text);
    pool_free(&scratch);
    return ok;
}
