#include "client/import/quantise/frames.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/rng.h"
#include "client/import/import_input.h"
#include "client/pictures/picture_file.h"

enum { NOISE_FRAMES = 4 };

/* The bytes of a frame that one list fills. */
static size_t list_bytes(const struct frames *frames, int list)
{
    const struct net *net = frames->net;
    return frames->list_count == 1 ? net_frame_bytes(net)
                                   : tensor_bytes(&net->tensors[net->inputs[list]]);
}

/* A picture would leave further planes empty, and no range would then suit real frames. */
static bool check_picture(const struct frames *frames, int list, const char *path,
                          struct error *err)
{
    const struct net *net = frames->net;
    int planes = net->tensors[net->inputs[list]].shape.c;
    if (net->input_count > frames->list_count)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s is a picture, and the model has %d inputs; name the files of each as "
                    "NAME=FILE_OR_DIR, or give .y files of raw frames with the inputs end to end",
                    path, net->input_count);
    return planes == 1 || planes == PREPROCESS_PLANES ||
           fail(err, ERR_INVALID_ARGUMENT,
                "%s is a picture, which cannot fill an input of %d planes; give .y files of raw "
                "frames of %zu bytes",
                path, planes, list_bytes(frames, list));
}

static bool check_file(const struct frames *frames, int list, const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(err, errno, "cannot read %s", path);
    uint64_t size = (uint64_t)status.st_size, each = list_bytes(frames, list);
    if (!input_files_is_raw(&frames->lists[list], path))
        return check_picture(frames, list, path, err);
    return (size > 0 && size % each == 0) ||
           fail(err, ERR_INVALID_ARGUMENT,
                "%s has %llu bytes, which is no whole number of raw frames of %llu bytes "
                "(" SHAPE_FORMAT "); give pictures, or the frames' size with --size",
                path, (unsigned long long)size, (unsigned long long)each,
                SHAPE_ARGS(frames->net->tensors[frames->net->inputs[list]].shape));
}

bool frames_count(struct pool *pool, struct frames *frames, struct error *err)
{
    frames->count = NOISE_FRAMES;
    for (int list = 0; list < frames->list_count; list++) {
        struct input_files *files = &frames->lists[list];
        for (int i = 0; i < files->paths.count; i++)
            if (!check_file(frames, list, files->paths.items[i], err))
                return false;
        if (!input_files_count(pool, files, list_bytes(frames, list), err) ||
            !input_files_check_paired(frames->lists, list, err))
            return false;
        frames->count = files->count;
    }
    return true;
}

/* Squares of random brightness, larger in each frame, so that ranges suit noise and photographs. */
static void make_noise(const struct net *net, size_t number, uint8_t *element)
{
    for (int i = 0; i < net->input_count; i++) {
        struct shape shape = net->tensors[net->inputs[i]].shape;
        int shift = (int)number * (MIN(shape.h, shape.w) > 64 ? 2 : 1);
        for (uint64_t c = 0; c < (uint64_t)shape.c; c++)
            for (uint64_t y = 0; y < (uint64_t)shape.h; y++)
                for (uint64_t x = 0; x < (uint64_t)shape.w; x++) {
                    uint64_t plane = (c * NET_MAX_PORTS + (uint64_t)i) * NOISE_FRAMES + number;
                    struct rng rng = {plane << 40 ^ (y >> shift) << 20 ^ x >> shift};
                    *element++ = (uint8_t)rng_next(&rng);
                }
    }
}

static bool read_picture(const struct frames *frames, int input, const char *path,
                         uint8_t *elements, struct error *err)
{
    struct pool scratch = {0};
    struct bytes content;
    struct picture picture;
    struct raster raster;
    bool ok = file_read(&scratch, path, &content, err) &&
              ((picture_file_identify(&scratch, content, &picture, err) &&
                picture_raster(&scratch, &picture, (struct picture_limits){0}, &raster, err) &&
                meta_make_input(&scratch, frames->meta, frames->net, input, &raster, NULL, elements,
                                NULL, err)) ||
               fail_within(err, "%s", path));
    pool_free(&scratch);
    return ok;
}

bool frames_read_raw(const char *path, size_t index, uint8_t *frame, size_t size, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail_errno(err, errno, "cannot read %s", path);
    bool ok = (fseeko(file, (off_t)index * (off_t)size, SEEK_SET) == 0 &&
               fread(frame, size, 1, file) == 1) ||
              fail_errno(err, feof(file) ? EIO : errno, "cannot read %s", path);
    fclose(file);
    return ok;
}

bool frames_read_stored(struct pool *pool, const struct frames *frames, int list, size_t index,
                        struct bytes *stored, struct error *err)
{
    size_t within, size = list_bytes(frames, list);
    const char *path = input_files_find(&frames->lists[list], index, &within);
    if (!input_files_is_raw(&frames->lists[list], path))
        return file_read(pool, path, stored, err);
    uint8_t *frame = pool_alloc(pool, size, 1, err);
    *stored = (struct bytes){frame, size};
    return frame && frames_read_raw(path, within, frame, size, err);
}

static bool read_plain(const struct frames *frames, size_t index, uint8_t *frame, struct error *err)
{
    if (frames->list_count == 0)
        make_noise(frames->net, index, frame);
    for (int list = 0; list < frames->list_count; list++) {
        const struct input_files *files = &frames->lists[list];
        size_t size = list_bytes(frames, list);
        size_t within;
        const char *path = input_files_find(files, index, &within);
        if (input_files_is_raw(files, path) ? !frames_read_raw(path, within, frame, size, err)
                                            : !read_picture(frames, list, path, frame, err))
            return false;
        frame += size;
    }
    return true;
}

bool frames_read(struct frame_choice choice, uint8_t *frame, struct error *err)
{
    const struct frames *frames = choice.frames;
    size_t index = choice.index % MAX(frames->count, 1);
    return read_plain(frames, frames->kept ? frames->kept[index] : index, frame, err) &&
           view_apply(frames->net, choice.view, choice.index, frame, err);
}

static const uint8_t *feed_input(const struct tensor *input, const struct input_format *format,
                                 const uint8_t *element, float *values)
{
    size_t area = shape_area(input->shape);
    for (int c = 0; c < input->shape.c; c++) {
        double gain = q_scale(input->q) * (format ? format->gain[input_plane(c)] : 1);
        double offset = format ? format->offset[input_plane(c)] : 0;
        for (size_t i = 0; i < area; i++)
            *values++ = (float)(element_value(input->dtype, *element++) * gain + offset);
    }
    return element;
}

void frames_feed_lowered(const struct lowered *lowered, struct float_runner *runner,
                         const uint8_t *frame)
{
    const struct net *net = &lowered->net;
    for (int i = 0; i < net->input_count; i++) {
        float *values = float_runner_tensor(runner, lowered->graph_tensors[net->inputs[i]]);
        frame = feed_input(&net->tensors[net->inputs[i]], NULL, frame, values);
    }
}

void frames_feed_source(const struct lowered *lowered, const struct graph *source,
                        struct float_runner *runner, const uint8_t *frame)
{
    const struct net *net = &lowered->net;
    for (int i = 0; i < net->input_count; i++) {
        float *values = float_runner_tensor(runner, input_tensor(source, i));
        frame = feed_input(&net->tensors[net->inputs[i]], &lowered->inputs[i], frame, values);
    }
}
