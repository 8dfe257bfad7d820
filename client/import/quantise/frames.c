#include "client/import/quantise/frames.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/rng.h"

enum { NOISE_FRAMES = 4 };

static bool is_raw(const struct frames *frames, const char *path)
{
    return frames->all_raw || file_has_extension(path, ".y");
}

static bool frames_in(const struct frames *frames, const char *path, size_t *count,
                      struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(err, errno, "cannot read %s", path);
    uint64_t size = (uint64_t)status.st_size, each = net_frame_bytes(frames->net);
    *count = is_raw(frames, path) ? (size_t)(size / each) : 1;
    if (is_raw(frames, path) && (size == 0 || size % each != 0))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s has %llu bytes, which is no whole number of raw frames of %llu bytes "
                    "(" SHAPE_FORMAT "); give pictures, or the frames' size with --size",
                    path, (unsigned long long)size, (unsigned long long)each,
                    SHAPE_ARGS(frames->net->tensors[frames->net->inputs[0]].shape));
    return true;
}

bool frames_count(struct frames *frames, struct error *err)
{
    frames->count = frames->paths.count == 0 ? NOISE_FRAMES : 0;
    for (int i = 0; i < frames->paths.count; i++) {
        size_t count;
        if (!frames_in(frames, frames->paths.items[i], &count, err))
            return false;
        frames->count += count;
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

static bool read_picture(const struct frames *frames, const char *path, uint8_t *frame,
                         struct error *err)
{
    struct pool scratch = {0};
    struct bytes content;
    struct picture picture;
    bool ok = file_read(&scratch, path, &content, err) &&
              ((picture_identify(content, &picture, err) &&
                meta_make_frame(&scratch, frames->meta, frames->net, &picture,
                                (struct picture_limits){0}, frame, NULL, err)) ||
               fail_within(err, "%s", path));
    pool_free(&scratch);
    return ok;
}

bool frames_next(struct frames *frames, uint8_t *frame, struct error *err)
{
    if (frames->paths.count == 0) {
        make_noise(frames->net, frames->given++, frame);
        return true;
    }
    if (frames->raw_left == 0) {
        frames_close(frames);
        if (frames->next_path == frames->paths.count)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "the files to calibrate on changed while they were read; import again");
        const char *path = frames->paths.items[frames->next_path++];
        if (!is_raw(frames, path))
            return read_picture(frames, path, frame, err);
        if (!frames_in(frames, path, &frames->raw_left, err))
            return false;
        if (!(frames->raw = fopen(path, "rbe")))
            return fail_errno(err, errno, "cannot read %s", path);
    }
    frames->raw_left--;
    return fread(frame, net_frame_bytes(frames->net), 1, frames->raw) == 1 ||
           fail_errno(err, ferror(frames->raw) ? errno : EIO, "cannot read %s",
                      frames->paths.items[frames->next_path - 1]);
}

void frames_close(struct frames *frames)
{
    if (frames->raw)
        fclose(frames->raw);
    frames->raw = NULL;
}

bool raise_contrast(const struct net *net, uint8_t *frame)
{
    const double vivid_deviation = 70, most_gain = 3;
    const struct tensor *input = &net->tensors[net->inputs[0]];
    size_t count = shape_count(input->shape);
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        double value = element_value(input->dtype, frame[i]);
        sum += value;
        squares += value * value;
    }
    double mean = sum / (double)count, variance = squares / (double)count - mean * mean;
    double gain = MIN(vivid_deviation / sqrt(MAX(variance, 1)), most_gain);
    if (gain < 1.1)
        return false;
    for (size_t i = 0; i < count; i++) {
        double value = mean + gain * (element_value(input->dtype, frame[i]) - mean);
        frame[i] =
            (uint8_t)lround(CLAMP(value, dtype_lowest(input->dtype), dtype_highest(input->dtype)));
    }
    return true;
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

void feed_lowered(const struct lowered *lowered, struct float_runner *runner, const uint8_t *frame)
{
    const struct net *net = &lowered->net;
    for (int i = 0; i < net->input_count; i++) {
        float *values = float_runner_tensor(runner, lowered->graph_tensors[net->inputs[i]]);
        frame = feed_input(&net->tensors[net->inputs[i]], NULL, frame, values);
    }
}

void feed_source(const struct lowered *lowered, const struct graph *source,
                 struct float_runner *runner, const uint8_t *frame)
{
    const struct net *net = &lowered->net;
    for (int i = 0; i < net->input_count; i++) {
        float *values = float_runner_tensor(runner, source_input_of(lowered, source, i));
        frame = feed_input(&net->tensors[net->inputs[i]], &lowered->input, frame, values);
    }
}
