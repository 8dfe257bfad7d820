#include "client/cli/infer/saving.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "client/cli/output/overwrite.h"
#include "client/compare/trace_folder.h"

static bool is_stdout(const char *path)
{
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0);
}

static bool names_folder(const char *path)
{
    return !*file_name(path) || file_is_folder(path);
}

bool saving_takes_stdout(const struct saving *saving)
{
    return is_stdout(saving->out) || is_stdout(saving->draw);
}

bool saving_check(const struct saving *saving, struct text_list inputs, struct error *err)
{
    if (is_stdout(saving->out) && is_stdout(saving->draw))
        return fail(err, ERR_INVALID_ARGUMENT, "--out and --draw both want standard output");
    if (saving_takes_stdout(saving) && isatty(STDOUT_FILENO))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "standard output is a terminal; send the bytes to a file or a pipe");
    if (saving->draw && !is_stdout(saving->draw) && !names_folder(saving->draw) &&
        !image_check_file_name(saving->draw, err))
        return fail_within(err, "--draw");
    return (is_stdout(saving->out) || overwrite_check("--out", saving->out, NULL, inputs, err)) &&
           (is_stdout(saving->draw) || overwrite_check("--draw", saving->draw, "", inputs, err));
}

static bool save_outputs(struct saving *saving, const struct tidld_result *result,
                         struct error *err)
{
    if (!saving->out_file)
        saving->out_file = is_stdout(saving->out) ? stdout : fopen(saving->out, "wbe");
    bool ok = saving->out_file;
    for (size_t i = 0; ok && i < result->output_count; i++)
        ok = fwrite(result->outputs[i]->data, result->outputs[i]->size, 1, saving->out_file) == 1;
    return (ok && fflush(saving->out_file) == 0) ||
           fail_errno(err, errno, "cannot write %s", saving->out);
}

/* boxes.png becomes boxes-000012.png. */
static const char *numbered_path(struct pool *pool, const char *path, uint64_t number,
                                 struct error *err)
{
    const char *extension = strrchr(path, '.');
    return pool_printf(pool, err, "%.*s-%06" PRIu64 "%s", (int)(extension - path), path, number,
                       extension);
}

/* The number keeps the order, and keeps pictures of one name from different folders apart. */
static const char *path_in_folder(struct pool *pool, const char *folder,
                                  const struct frame_result *done, struct error *err)
{
    const char *name =
        strcmp(done->input.path, STANDARD_INPUT) == 0 ? "stdin" : file_name(done->input.path);
    const char *extension = strrchr(name, '.');
    int length = (int)MIN(extension ? (size_t)(extension - name) : strlen(name), 200);
    if (!file_make_folder(folder, err))
        return NULL;
    return pool_printf(pool, err, "%s/%06" PRIu64 "-%.*s.jpg", folder, done->number, length, name);
}

static bool stream_drawing(const struct image *image, struct error *err)
{
    struct buffer jpeg = {0};
    bool ok = image_encode_jpeg(image, &jpeg, err) &&
              ((fwrite(jpeg.data, jpeg.size, 1, stdout) == 1 && fflush(stdout) == 0) ||
               fail_errno(err, errno, "cannot write to standard output"));
    buffer_free(&jpeg);
    return ok;
}

static bool save_drawing(struct pool *pool, const struct saving *saving,
                         const struct frame_result *done, struct error *err)
{
    struct image image;
    if (!frame_result_draw(pool, done, &image, err))
        return fail_within(err, "cannot draw on %s", input_name(&done->input).text);
    if (is_stdout(saving->draw))
        return stream_drawing(&image, err);
    const char *path = saving->draw;
    if (names_folder(path))
        path = path_in_folder(pool, path, done, err);
    else if (saving->expected != 1)
        path = numbered_path(pool, path, done->number, err);
    return path && image_write(path, &image, err);
}

static bool save_trace(struct pool *pool, const struct saving *saving,
                       const struct frame_result *done, struct error *err)
{
    const char *folder = saving->expected == 1
                             ? saving->trace
                             : pool_printf(pool, err, "%s/%06" PRIu64, saving->trace, done->number);
    if (!folder || !file_make_folder(folder, err))
        return false;
    for (size_t i = 0; i < done->result->trace_count; i++) {
        struct tensor tensor = tensor_of(done->result->trace[i]);
        if (!trace_folder_write(folder, &tensor, done->result->trace[i]->data, err))
            return false;
    }
    return true;
}

bool saving_add(struct pool *scratch, struct saving *saving, const struct frame_result *done,
                struct error *err)
{
    saving->frames = done->number + 1;
    return (!saving->out || save_outputs(saving, done->result, err)) &&
           (!saving->draw || save_drawing(scratch, saving, done, err)) &&
           (!saving->trace || save_trace(scratch, saving, done, err));
}

bool saving_finish(struct pool *scratch, struct saving *saving, struct error *err)
{
    if (saving->out_file && saving->out_file != stdout && fclose(saving->out_file) != 0)
        return fail_errno(err, errno, "cannot write %s", saving->out);

    /* A stream that turned out to be one picture needs no number. */
    if (!saving->draw || saving->expected || saving->frames != 1 || is_stdout(saving->draw) ||
        names_folder(saving->draw))
        return true;
    const char *numbered = numbered_path(scratch, saving->draw, 0, err);
    return numbered && (rename(numbered, saving->draw) == 0 ||
                        fail_errno(err, errno, "cannot write %s", saving->draw));
}
