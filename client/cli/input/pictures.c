#include "client/cli/input/pictures.h"

#include "base/file.h"
#include "engine/image/picture.h"

enum { MAX_DEPTH = 4 }; /* also ends a loop of symbolic links */

static bool add_folder(struct pool *pool, const char *folder, int depth, struct text_list *paths,
                       struct error *err)
{
    struct file_list entries;
    if (!file_list_folder(pool, folder, &entries, err))
        return false;
    int before = paths->count;
    for (size_t i = 0; i < entries.count; i++) {
        const char *path = entries.paths[i];
        if (is_frame_file(path) && !file_is_folder(path) && !text_list_add(pool, paths, path, err))
            return false;
    }
    if (paths->count > before || depth == MAX_DEPTH)
        return true;
    for (size_t i = 0; i < entries.count; i++)
        if (file_is_folder(entries.paths[i]) &&
            !add_folder(pool, entries.paths[i], depth + 1, paths, err))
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
        if (file_is_folder(operand) ? !add_folder(pool, operand, 0, paths, err)
                                    : !text_list_add(pool, paths, operand, err))
            return false;
        if (paths->count == before)
            return fail(
                err, ERR_NOT_FOUND,
                "%s holds no pictures; their names must end in .jpg, .png, .ppm, .pgm or .y",
                operand);
    }
    return true;
}
