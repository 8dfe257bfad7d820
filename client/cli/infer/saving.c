#include "client/cli/infer/saving.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "client/cli/infer/served_model.h"
#include "client/cli/output/overwrite.h"
#include "client/compare/trace_folder.h"
#include "client/draw/draw.h"
#include "client/pictures/picture_write.h"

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

/* The numbered drawings of an earlier run may have become inputs of this one. */
static bool check_numbered_drawings(struct pool *pool, const char *draw, struct text_list inputs,
                                    struct error *err)
{
    bool is_folder = names_folder(draw);
    const char *folder = is_folder ? draw : file_parent(pool, draw, err), *name = file_name(draw);
    size_t stem = is_folder ? 0 : (size_t)(strrchr(name, '.') - name);
    const char *pattern =
        is_folder ? "[0-9][0-9][0-9][0-9][0-9][0-9]*-*.jpg" : "-[0-9][0-9][0-9][0-9][0-9][0-9]*.*";
    for (int i = 0; folder && i < inputs.count; i++) {
        const char *other = file_name(inputs.items[i]);
        if (strncmp(other, name, stem) != 0 || fnmatch(pattern, other + stem, 0) != 0)
            continue;
        const char *path = pool_printf(pool, err, "%s/%s", folder, other);
        if (!path ||
            !overwrite_check("--draw", path, "", (struct text_list){&inputs.items[i], 1}, err))
            return false;
    }
    return folder;
}

bool saving_check(struct pool *pool, const struct saving *saving, struct text_list inputs,
                  struct error *err)
{
    if (is_stdout(saving->out) && is_stdout(saving->draw))
        return fail(err, ERR_INVALID_ARGUMENT, "--out and --draw both want standard output");
    if (saving_takes_stdout(saving) && isatty(STDOUT_FILENO))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "standard output is a terminal; send the bytes to a file or a pipe");
    if (saving->draw && !is_stdout(saving->draw) && !names_folder(saving->draw) &&
        !picture_write_check_name(saving->draw, err))
        return fail_within(err, "--draw");
    return (is_stdout(saving->out) || overwrite_check("--out", saving->out, NULL, inputs, err)) &&
           (!saving->draw || is_stdout(saving->draw) ||
            (overwrite_check("--draw", saving->draw, IMAGE_MARK, inputs, err) &&
             check_numbered_drawings(pool, saving->draw, inputs, err)));
}

static bool save_outputs(struct saving *saving, const struct tidld_result *result,
                         struct error *err)
{
    if (!saving->out_file)
        saving->out_file = is_stdout(saving->out) ? stdout : fopen(saving->out, "wbe");
    bool ok = saving->out_file;
    for (size_t i = 0; ok && i < result->output_count; i++)
        ok = result->outputs[i]->data &&
             fwrite(result->outputs[i]->data, result->outputs[i]->size, 1, saving->out_file) == 1;
    for (size_t i = 0; ok && i < result->region_count; i++)
        ok = save_outputs(saving, result->regions[i], err);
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

static bool recover_picture(struct pool *pool, const struct target *target,
                            const struct input *input, struct image *image, struct error *err)
{
    if (!input->is_raw)
        return picture_decode(pool, &input->picture, (struct picture_limits){0}, image, err);
    const struct tidld_tensor *port = target->model->inputs[0];
    if (port->count > input->picture.data.size)
        return fail(err, ERR_INVALID_ARGUMENT, "the frame is smaller than the model's input");
    struct tensor tensor = served_model_tensor(port);
    struct preprocess preprocess = meta_preprocess(&target->meta, &tensor);
    return preprocess_undo(pool, &preprocess, tensor.shape, tensor.dtype, input->picture.data.data,
                           image, err);
}

static bool save_drawing(struct pool *pool, const struct saving *saving,
                         const struct target *target, const struct frame_result *done,
                         struct error *err)
{
    struct image image;
    if (!recover_picture(pool, target, &done->input, &image, err) ||
        !image_make_colour(pool, &image, err))
        return fail_within(err, "cannot draw on %s", input_name(&done->input).text);
    struct canvas canvas = canvas_of_image(&image);
    draw_results(&canvas, done->results, done->result_count);
    if (is_stdout(saving->draw))
        return stream_drawing(&image, err);
    const char *path = saving->draw;
    if (names_folder(path))
        path = path_in_folder(pool, path, done, err);
    else if (saving->expected != 1)
        path = numbered_path(pool, path, done->number, err);
    return path && overwrite_check("--draw", path, IMAGE_MARK, (struct text_list){0}, err) &&
           picture_write(path, &image, err);
}

static bool save_trace(struct pool *pool, const struct saving *saving,
                       const struct frame_result *done, struct error *err)
{
    const char *folder = saving->expected == 1
                             ? saving->trace
                             : pool_printf(pool, err, "%s/%06" PRIu64, saving->trace, done->number);
    if (!folder || !file_make_folder(folder, err))
        return false;
    const struct tidld_result *result = done->results[0];
    for (size_t i = 0; i < result->trace_count; i++) {
        struct tensor tensor = served_model_tensor(result->trace[i]);
        if (result->trace[i]->data &&
            !trace_folder_write(folder, &tensor, result->trace[i]->data, err))
            return false;
    }
    return true;
}

bool saving_add(struct pool *scratch, struct saving *saving, const struct target *target,
                const struct frame_result *done, struct error *err)
{
    saving->frames = done->number + 1;
    for (size_t i = 0; saving->out && i < done->result_count; i++)
        if (!save_outputs(saving, done->results[i], err))
            return false;
    return (!saving->draw || save_drawing(scratch, saving, target, done, err)) &&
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
