#include "client/cli/input/pictures.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "client/pictures/picture_file.h"
#include "engine/image/picture.h"

bool pictures_is_picture(const char *path)
{
    static const char *const extensions[] = {".gif", ".heic", ".heif", ".avif", ".jxl", ".jp2",
                                             ".pbm", ".pam",  ".tga",  ".exr",  ".hdr", ".dng",
                                             ".cr2", ".cr3",  ".nef",  ".arw",  ".psd"};
    static const struct {
        size_t at;
        const char *bytes;
    } signatures[] = {{0, "\xff\xd8\xff"}, {0, "\x89PNG"}, {0, "GIF8"},    {0, "II*"},
                      {8, "WEBP"},         {4, "ftyphei"}, {4, "ftypavif"}};
    if (picture_has_extension(path))
        return true;
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (file_has_extension(path, extensions[i]))
            return true;
    uint8_t start[16] = {0};
    file_read_start(path, start, sizeof start);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (memcmp(start + signatures[i].at, signatures[i].bytes, strlen(signatures[i].bytes)) == 0)
            return true;
    return false;
}

/* The folders above one, so that a symbolic link back to any of them is not followed. */
struct ancestor {
    struct stat status;
    const struct ancestor *parent;
};

static bool add_folder(struct pool *pool, const char *folder, const struct ancestor *parent,
                       struct text_list *paths, struct error *err)
{
    struct ancestor self = {.parent = parent};
    if (stat(folder, &self.status) != 0)
        return fail_errno(err, errno, "cannot list %s", folder);
    for (const struct ancestor *above = parent; above; above = above->parent)
        if (above->status.st_dev == self.status.st_dev &&
            above->status.st_ino == self.status.st_ino)
            return true;
    struct file_list entries;
    struct text_list subfolders = {0};
    if (!file_list_folder(pool, folder, &entries, err))
        return false;
    for (size_t i = 0; i < entries.count; i++) {
        const char *path = entries.paths[i];
        bool is_folder = file_is_folder(path);
        if ((is_folder || file_has_extension(path, ".y") || pictures_is_picture(path)) &&
            !text_list_add(pool, is_folder ? &subfolders : paths, path, err))
            return false;
    }
    for (int i = 0; i < subfolders.count; i++)
        if (!add_folder(pool, subfolders.items[i], &self, paths, err))
            return false;
    return true;
}

bool pictures_expand(struct pool *pool, struct text_list operands, struct text_list *paths,
                     struct error *err)
{
    *paths = (struct text_list){0};
    for (int i = 0; i < operands.count; i++) {
        const char *operand = operands.items[i];
        int before = paths->count;
        if (file_is_folder(operand) ? !add_folder(pool, operand, NULL, paths, err)
                                    : !text_list_add(pool, paths, operand, err))
            return false;
        if (paths->count == before)
            return fail(err, ERR_NOT_FOUND, "%s holds no pictures and no .y files", operand);
    }
    return true;
}
