#include "client/import/input_files.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

bool input_files_assign(const struct import_file_lists *lists, const char *const *names,
                        int input_count, struct input_files *files, struct error *err)
{
    for (const struct import_files *list = lists->items; list < lists->items + lists->count;
         list++) {
        int i = 0;
        while (list->input && i < input_count && !(names[i] && strcmp(names[i], list->input) == 0))
            i++;
        if (list->input && i == input_count)
            return fail(err, ERR_NOT_FOUND,
                        "there is no file %s=..., and the model has no input '%s'", list->input,
                        list->input);
        if (files[i].paths.count)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "files are named twice for input %d; name them once", i);
        files[i].paths = list->paths;
    }
    return true;
}

bool input_files_is_raw(const struct input_files *files, const char *path)
{
    return files->all_raw || file_has_extension(path, ".y");
}

bool input_files_count(struct pool *pool, struct input_files *files, size_t frame_bytes,
                       struct error *err)
{
    files->count = 0;
    files->ends = POOL_NEW(pool, size_t, (uint64_t)files->paths.count, err);
    for (int i = 0; files->ends && i < files->paths.count; i++) {
        const char *path = files->paths.items[i];
        struct stat status;
        bool raw = input_files_is_raw(files, path) && frame_bytes && stat(path, &status) == 0;
        files->count += raw ? MAX((size_t)((uint64_t)status.st_size / frame_bytes), 1) : 1;
        files->ends[i] = files->count;
    }
    return files->ends;
}

bool input_files_check_paired(const struct input_files *files, int input, struct error *err)
{
    return files[input].count == files[0].count ||
           fail(err, ERR_INVALID_ARGUMENT,
                "there are %zu frames for input 0 and %zu for input %d; give as many for each, as "
                "they are paired in order",
                files[0].count, files[input].count, input);
}

const char *input_files_find(const struct input_files *files, size_t frame, size_t *index)
{
    int first = 0, last = files->paths.count - 1;
    while (first < last) {
        int middle = first + (last - first) / 2;
        if (files->ends[middle] <= frame)
            first = middle + 1;
        else
            last = middle;
    }
    *index = frame - (first ? files->ends[first - 1] : 0);
    return files->paths.items[first];
}
