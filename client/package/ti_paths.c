/* Finding the files that TI's configs name, which were often written on Windows. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "client/package/ti_config.h"

/* Gives the last part of a path the letter case that it has on the disk. */
static bool match_case(char *path)
{
    if (file_exists(path))
        return true;
    char *name = (char *)file_name(path), folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    const struct dirent *entry;
    do
        entry = readdir(listing);
    while (entry && strcasecmp(entry->d_name, name) != 0);
    bool found = entry != NULL;
    if (found)
        memcpy(name, entry->d_name, strlen(name) + 1);
    closedir(listing);
    return found;
}

static bool match_path(char *path)
{
    for (char *slash = path; *path && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool found = match_case(path);
        *slash = '/';
        if (!found)
            return false;
    }
    return match_case(path);
}

static bool try_in(const char *folder, const char *relative, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, relative) < PATH_MAX && match_path(path);
}

static bool try_in_parents(const char *folder, const char *relative, char path[PATH_MAX])
{
    char parent[PATH_MAX];
    if (!realpath(folder, parent))
        return false;
    while (!try_in(parent, relative, path)) {
        char *slash = strrchr(parent, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
    return true;
}

static bool have_same_content(const char *first, const char *second)
{
    struct pool scratch = {0};
    struct error ignored;
    struct bytes a, b;
    bool same = file_read(&scratch, first, &a, &ignored) &&
                file_read(&scratch, second, &b, &ignored) && a.size == b.size &&
                memcmp(a.data, b.data, a.size) == 0;
    pool_free(&scratch);
    return same;
}

char *ti_config_find_file(struct pool *pool, const char *config_path, const char *written,
                          struct error *err)
{
    char *wanted = pool_copy(pool, written, strlen(written), err);
    const char *folder = file_parent(pool, config_path, err);
    if (!wanted || !folder)
        return NULL;
    for (char *at = wanted; (at = strchr(at, '\\'));)
        *at = '/';
    char path[PATH_MAX], beside[PATH_MAX];
    bool is_relative = wanted[0] != '/';
    if (is_relative && try_in(folder, wanted, path))
        return pool_copy(pool, path, strlen(path), err);
    bool found = snprintf(path, sizeof path, "%s", wanted) < PATH_MAX && match_path(path);
    found = found || (is_relative && try_in_parents(folder, wanted, path));
    /* A config that was copied from another machine, with its files beside it. */
    bool is_beside = *file_name(wanted) && try_in(folder, file_name(wanted), beside);
    if (found && is_beside && is_relative && !have_same_content(path, beside)) {
        error_set(err, ERR_INVALID_ARGUMENT,
                  "%s could be %s or %s, which differ; give its path from the config's folder",
                  written, beside, path);
        return NULL;
    }
    if (found || is_beside)
        return pool_printf(pool, err, "%s", found ? path : beside);
    error_set(err, ERR_NOT_FOUND,
              "cannot find %s from %s, from a folder above it or from the working directory; "
              "correct the path",
              written, folder);
    return NULL;
}
