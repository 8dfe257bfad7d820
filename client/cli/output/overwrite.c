#include "client/cli/output/overwrite.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "client/cli/input/pictures.h"

static bool is_model_or_video(const char *path)
{
    static const char *const extensions[] = {".onnx", ".tflite", ".caffemodel", ".prototxt",
                                             ".json", ".txt",    ".mjpeg",      ".mjpg",
                                             ".y4m",  ".mp4",    ".avi",        ".mkv"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (file_has_extension(path, extensions[i]))
            return true;
    const char *name = file_name(path);
    return file_has_extension(name, ".bin") &&
           (strstr(name, "param") || strncmp(name, "net.", 4) == 0 ||
            strncmp(name, "tidl_net", 8) == 0);
}

static bool holds_mark(const char *path, const char *mark)
{
    uint8_t room[1024];
    struct bytes start = file_read_start(path, room, sizeof room);
    return memmem(start.data, start.size, mark, strlen(mark));
}

bool overwrite_check(const char *option, const char *path, const char *mark,
                     struct text_list inputs, struct error *err)
{
    struct stat target, input;
    if (!path || stat(path, &target) != 0 || !S_ISREG(target.st_mode))
        return true;
    const char *extension = strrchr(file_name(path), '.');
    bool is_like_an_input = false;
    for (int i = 0; i < inputs.count; i++) {
        const char *other = inputs.items[i];
        if ((strcmp(other, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(other, &input)) != 0)
            continue;
        if (input.st_dev == target.st_dev && input.st_ino == target.st_ino)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "%s %s would overwrite an input; choose another name", option, path);
        /* Results are often named .bin like the raw frames that they come from. */
        is_like_an_input |= extension && file_has_extension(other, extension) &&
                            (strcmp(extension, ".bin") != 0 || input.st_size == target.st_size);
    }
    bool is_foreign =
        mark ? !holds_mark(path, mark)
             : is_like_an_input || pictures_is_picture(path) || is_model_or_video(path);
    return !is_foreign || target.st_size == 0 ||
           fail(err, ERR_INVALID_ARGUMENT,
                "%s %s would overwrite a file that looks like an input; put the output's name "
                "right after %s, or remove that file first",
                option, path, option);
}
