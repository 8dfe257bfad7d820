#include "client/cli/models/frames.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "client/cli/input/pictures.h"
#include "client/import/quantise/frames.h"
#include "client/pictures/picture_file.h"

bool model_frames_read_words(struct cli *cli, struct text_list words,
                             struct import_file_lists *lists, struct error *err)
{
    struct import_files *list = NULL;
    for (int i = 0; i < words.count; i++) {
        const char *word = words.items[i], *sign = file_exists(word) ? NULL : strchr(word, '=');
        if (sign || !list) {
            if (lists->count == NET_MAX_PORTS)
                return fail_usage(cli, err, "a model has at most %d inputs", NET_MAX_PORTS);
            list = &lists->items[lists->count++];
        }
        if (sign && !(list->input = pool_copy(cli->pool, word, (size_t)(sign - word), err)))
            return false;
        if (!text_list_add(cli->pool, &list->paths, sign ? sign + 1 : word, err))
            return false;
    }
    for (list = lists->items; list < lists->items + lists->count; list++) {
        struct text_list given = list->paths;
        list->paths = (struct text_list){0};
        if (!pictures_expand(cli->pool, given, &list->paths, err))
            return false;
    }
    return true;
}

/* What one file fills: an input, or with ALL_INPUTS the whole frame. */
enum { ALL_INPUTS = -1 };

static size_t filled_bytes(const struct model_ref *ref, int input)
{
    return input == ALL_INPUTS ? ref->frame_bytes : shape_count(ref->inputs[input].tensor.shape);
}

/* A .y file may leave out planes that the network ignores. */
static size_t stored_bytes(const struct model_ref *ref, int input)
{
    size_t planes = shape_area(ref->inputs->tensor.shape) * (size_t)ref->meta.raw_planes;
    return planes && input <= 0 ? MIN(planes, filled_bytes(ref, input)) : filled_bytes(ref, input);
}

static bool assign_lists(const struct model_ref *ref, const struct import_file_lists *lists,
                         struct input_files inputs[NET_MAX_PORTS], struct error *err)
{
    const char *names[NET_MAX_PORTS] = {0};
    for (int i = 0; i < ref->input_count; i++)
        names[i] = ref->inputs[i].name;
    return input_files_assign(lists, names, ref->input_count, inputs, err) ||
           fail_within(err, "%s", ref->operand);
}

static bool names_further_inputs(const struct model_ref *ref, const struct input_files *inputs)
{
    for (int i = 1; i < ref->input_count; i++)
        if (inputs[i].paths.count)
            return true;
    return false;
}

bool model_frames_list(struct pool *pool, const struct model_ref *ref,
                       const struct import_file_lists *lists, struct frame_files *files,
                       struct error *err)
{
    struct input_files inputs[NET_MAX_PORTS] = {0};
    if (!assign_lists(ref, lists, inputs, err))
        return false;
    size_t each = stored_bytes(ref, names_further_inputs(ref, inputs) ? 0 : ALL_INPUTS);
    if (!input_files_count(pool, inputs, each, err))
        return false;
    *files =
        (struct frame_files){POOL_NEW(pool, struct frame_file, inputs->count, err), inputs->count};
    for (size_t at = 0; files->items && at < files->count; at++)
        files->items[at].path = input_files_find(inputs, at, &files->items[at].index);
    return files->items;
}

bool model_frames_pair(struct pool *pool, const struct model_ref *ref,
                       const struct import_file_lists *lists, struct frame_files files,
                       struct error *err)
{
    struct input_files inputs[NET_MAX_PORTS] = {{.count = files.count}};
    if (!assign_lists(ref, lists, inputs, err))
        return false;
    if (!names_further_inputs(ref, inputs))
        return true;
    size_t each = (size_t)ref->input_count - 1;
    struct frame_file *further =
        POOL_NEW(pool, struct frame_file, (uint64_t)files.count * each, err);
    for (int i = 1; further && i < ref->input_count; i++) {
        if (!input_files_count(pool, &inputs[i], stored_bytes(ref, i), err) ||
            !input_files_check_paired(inputs, i, err))
            return false;
        for (size_t at = 0; at < files.count; at++) {
            struct frame_file *own = &further[at * each + (size_t)i - 1];
            own->path = input_files_find(&inputs[i], at, &own->index);
            files.items[at].further = further + at * each;
        }
    }
    return further;
}

static bool refuse_size(const struct model_ref *ref, int input, uint64_t size, struct error *err)
{
    return fail(err, ERR_INVALID_ARGUMENT, "it has %llu bytes, and %s takes raw frames of %zu",
                (unsigned long long)size, ref->operand, stored_bytes(ref, input));
}

static bool fill_from_content(struct pool *pool, const struct model_ref *ref, int input,
                              struct bytes content, struct preprocess_target *target,
                              struct error *err)
{
    struct picture picture;
    bool is_picture = picture_file_identify(pool, content, &picture, err);
    if (!is_picture && content.size == filled_bytes(ref, input))
        return memcpy(target->elements, content.data, content.size);
    if (input == ALL_INPUTS && ref->input_count > 1)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "it fills one input, and %s has %d; add --input %s=FILE_OR_DIR and so on for "
                    "the others, or give .y files with the inputs end to end",
                    ref->operand, ref->input_count,
                    ref->inputs[1].name ? ref->inputs[1].name : "NAME");
    return is_picture && preprocess_picture(pool, &ref->inputs[MAX(input, 0)].preprocess, &picture,
                                            (struct picture_limits){0}, target, err);
}

static bool fill(struct pool *pool, const struct model_ref *ref, int input, struct frame_file file,
                 uint8_t *elements, struct picture_region *region, struct error *err)
{
    const struct tensor *tensor = &ref->inputs[MAX(input, 0)].tensor;
    struct shape shape = tensor->shape;
    struct preprocess_target target = {
        shape, tensor->dtype, elements, {shape.w, shape.h, 0, 0, shape.w, shape.h}};
    struct stat status;
    struct bytes content;
    size_t stored = stored_bytes(ref, input);
    bool ok;
    if (file_has_extension(file.path, ".y") && stat(file.path, &status) == 0) {
        uint64_t size = (uint64_t)status.st_size;
        ok = ((size > 0 && size % stored == 0) || refuse_size(ref, input, size, err) ||
              fail_within(err, "%s", file.path)) &&
             frames_read_raw(file.path, file.index, elements, stored, err);
    } else {
        ok = file_read(pool, file.path, &content, err) &&
             (fill_from_content(pool, ref, input, content, &target, err) ||
              fail_within(err, "%s", file.path));
    }
    if (region)
        *region = target.region;
    return ok;
}

uint8_t *model_frames_read(struct pool *pool, const struct model_ref *ref, struct frame_file file,
                           struct picture_region *region, struct error *err)
{
    uint8_t *frame = pool_alloc(pool, ref->frame_bytes, 1, err), *at = frame;
    bool ok = frame && fill(pool, ref, file.further ? 0 : ALL_INPUTS, file, frame, region, err);
    for (int i = 1; ok && file.further && i < ref->input_count; i++) {
        at += filled_bytes(ref, i - 1);
        ok = fill(pool, ref, i, file.further[i - 1], at, NULL, err);
    }
    return ok ? frame : NULL;
}

static void convert(const struct model_input *wanted, const struct model_input *given,
                    const uint8_t *elements, float *out)
{
    struct shape shape = wanted->tensor.shape;
    bool reversed =
        shape.c == PREPROCESS_PLANES && given->preprocess.order != wanted->preprocess.order;
    for (int c = 0; c < shape.c; c++) {
        int from = reversed ? shape.c - 1 - c : c, p = input_plane(c);
        const uint8_t *plane = elements + (size_t)from * shape_area(shape);
        for (size_t at = 0; at < shape_area(shape); at++) {
            double pixel = preprocess_pixel(&given->preprocess, reversed ? from : p,
                                            given->tensor.dtype, plane[at]);
            *out++ = (float)((pixel - wanted->seen.mean[p]) * wanted->seen.scale[p]);
        }
    }
}

float *model_frames_to_float(struct pool *pool, const struct model_ref *source,
                             const struct model_ref *owner, const uint8_t *frame, struct error *err)
{
    float *input = POOL_NEW(pool, float, source->frame_bytes, err), *out = input;
    for (int i = 0; input && i < source->input_count; i++) {
        if (filled_bytes(source, i) > filled_bytes(owner, i)) {
            error_set(err, ERR_INVALID_ARGUMENT,
                      "%s takes " SHAPE_FORMAT " and %s takes " SHAPE_FORMAT
                      "; compare the same network",
                      source->operand, SHAPE_ARGS(source->inputs[i].tensor.shape), owner->operand,
                      SHAPE_ARGS(owner->inputs[i].tensor.shape));
            return NULL;
        }
        convert(&source->inputs[i], &owner->inputs[i], frame, out);
        frame += filled_bytes(owner, i);
        out += filled_bytes(source, i);
    }
    return input;
}
