#include "client/cli/infer/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/image/mjpeg.h"

enum {
    MAX_FRAME_BYTES = 256 << 20,
    READ_BYTES = 256 << 10,
    SIGNATURE_BYTES = 16,
    PNG_SIGNATURE_BYTES = 8
};

void input_to_frame(const struct input *input, struct tidld_frame *frame)
{
    const struct picture *picture = &input->picture;
    frame->format = input->is_raw ? "raw" : picture_format_name(picture->format);
    frame->data = picture->data.data;
    frame->size = picture->data.size;
    frame->width = (int)picture->width;
    frame->height = (int)picture->height;
}

static bool is_standard_input(const char *path)
{
    return strcmp(path, STANDARD_INPUT) == 0;
}

static struct bytes unused_bytes(const struct source *source)
{
    return (struct bytes){(const uint8_t *)buffer_text(&source->read) + source->used,
                          source->read.size - source->used};
}

/* ---- Which framing a file has ---- */

static struct framing framing_by_name(const struct source *source, const char *path)
{
    if (source->asked.kind != FRAMING_AUTO)
        return source->asked;
    if (file_has_extension(path, ".mjpeg") || file_has_extension(path, ".mjpg"))
        return (struct framing){FRAMING_MJPEG};
    return (struct framing){file_has_extension(path, ".y") ? FRAMING_RAW : FRAMING_AUTO};
}

/* TI's MNIST frames leave the unused plane out, but people also pad them as the network wants. */
static bool has_short_frames(const struct source *source, const char *path, int64_t size)
{
    if (!source->short_raw_bytes || source->asked.kind != FRAMING_AUTO || size < 0)
        return false;
    if ((uint64_t)size % source->raw_bytes != 0)
        return true;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return true;
    bool is_padding = fseek(file, (long)source->short_raw_bytes, SEEK_SET) == 0;
    for (size_t i = source->short_raw_bytes; is_padding && i < source->raw_bytes; i++)
        is_padding = getc(file) == 0;
    fclose(file);
    return !is_padding;
}

/* 0 where frames differ in size. */
static uint64_t bytes_per_frame(const struct source *source, struct framing framing,
                                const char *path, int64_t size)
{
    if (framing.kind == FRAMING_CAMERA)
        return picture_frame_bytes(framing.format, framing.width, framing.height);
    if (framing.kind != FRAMING_RAW)
        return 0;
    return has_short_frames(source, path, size) ? source->short_raw_bytes : source->raw_bytes;
}

static bool set_framing(struct source *source, struct framing framing, struct error *err)
{
    struct open_file *file = &source->file;
    uint64_t bytes = bytes_per_frame(source, framing, file->path, file->size);
    if (bytes > MAX_FRAME_BYTES)
        return fail(err, ERR_TOO_LARGE, "a frame would have %s, and at most %s are read",
                    text_of_size(bytes).text, text_of_size(MAX_FRAME_BYTES).text);
    file->framing = framing;
    file->frame_bytes = (size_t)bytes;
    return true;
}

/* As an HTTP camera, or ffmpeg's mpjpeg, begins. */
static bool is_multipart(struct bytes start)
{
    const char *text = (const char *)start.data;
    return strncmp(text + strspn(text, "\r\n"), "--", 2) == 0;
}

static bool recognise(struct source *source, struct error *err)
{
    const struct open_file *file = &source->file;
    struct bytes start = unused_bytes(source);
    bool is_stream = file->size < 0 || is_standard_input(file->path);
    struct picture picture;
    bool is_picture = picture_identify(start, &picture, err);
    if (is_stream && (is_picture ? picture.format == PICTURE_JPEG : is_multipart(start)))
        return set_framing(source, (struct framing){FRAMING_MJPEG}, err);
    if (is_picture)
        return set_framing(source, (struct framing){FRAMING_WHOLE}, err);
    if (file->size > 0 && (uint64_t)file->size % source->raw_bytes == 0 &&
        !picture_has_extension(file->path))
        return set_framing(source, (struct framing){FRAMING_RAW}, err);
    if (start.size > 0 && !picture_has_extension(file->path)) {
        struct error cause = *err;
        error_set(err, cause.code, "%s; for bare frames, give --format and --size", cause.message);
    }
    return false;
}

uint64_t source_count(const struct source *source)
{
    uint64_t count = 0;
    for (int i = 0; i < source->paths.count; i++) {
        const char *path = source->paths.items[i];
        struct framing framing = framing_by_name(source, path);
        struct stat status;
        if (is_standard_input(path) || framing.kind == FRAMING_MJPEG)
            return 0;
        if (stat(path, &status) != 0) {
            count++;
            continue;
        }
        uint64_t size = (uint64_t)status.st_size;
        if (!S_ISREG(status.st_mode) ||
            (framing.kind == FRAMING_AUTO && !picture_has_extension(path)))
            return 0;
        uint64_t bytes = bytes_per_frame(source, framing, path, status.st_size);
        count += bytes && size ? DIVIDE_UP(size, bytes) : 1;
    }
    return count;
}

/* ---- Reading ---- */

static void close_file(struct source *source)
{
    if (source->file.path && source->file.descriptor > STDIN_FILENO)
        close(source->file.descriptor);
    source->file.path = NULL;
}

void source_close(struct source *source)
{
    close_file(source);
    buffer_free(&source->read);
    buffer_free(&source->padded);
}

static bool open_next_file(struct source *source, struct error *err)
{
    struct open_file *file = &source->file;
    const char *path = source->paths.items[source->next_path++];
    *file = (struct open_file){path, is_standard_input(path) ? STDIN_FILENO
                                                             : open(path, O_RDONLY | O_CLOEXEC)};
    source->read.size = source->used = 0;
    source->read.failed = false;
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return fail_errno(err, errno, "cannot read it");
    file->size = S_ISREG(status.st_mode) ? status.st_size : -1;
    return set_framing(source, framing_by_name(source, path), err);
}

static bool is_readable(int descriptor)
{
    return poll(&(struct pollfd){descriptor, POLLIN}, 1, 0) > 0;
}

static bool read_more(struct source *source, struct error *err)
{
    struct open_file *file = &source->file;
    struct buffer *buffer = &source->read;
    size_t held = buffer->size - source->used;
    if (held > MAX_FRAME_BYTES)
        return fail(err, ERR_TOO_LARGE,
                    "no picture ends within %s; send a stream as MJPEG, or "
                    "give --format and --size",
                    text_of_size(MAX_FRAME_BYTES).text);
    if (source->used) {
        memmove(buffer->data, buffer->data + source->used, held);
        buffer->size = held;
        source->used = 0;
    }
    size_t wanted = file->frame_bytes > held ? file->frame_bytes - held : READ_BYTES;
    uint8_t *room = buffer_reserve(buffer, wanted);
    if (!buffer_check(buffer, err))
        return false;
    ssize_t count = read(file->descriptor, room, wanted);
    if (count < 0 && errno != EINTR && errno != EAGAIN)
        return fail_errno(err, errno, "cannot read it");
    file->at_end = count == 0;
    buffer->size += (size_t)MAX(count, 0);
    buffer->data[buffer->size] = '\0';
    return true;
}

/* ---- Cutting frames. Each gives SOURCE_WAIT when it needs more bytes. ---- */

static enum source_state cut_whole(struct source *source, struct input *input, struct error *err)
{
    struct bytes all = unused_bytes(source);
    if (!source->file.at_end)
        return SOURCE_WAIT;
    if (all.size == 0)
        return SOURCE_END;
    if (source->file.size < 0 && all.size > PNG_SIGNATURE_BYTES &&
        memmem(all.data + 1, all.size - 1, all.data, PNG_SIGNATURE_BYTES)) {
        error_set(err, ERR_UNSUPPORTED,
                  "it holds several PNG or PPM pictures; send a stream as "
                  "MJPEG, or as bare frames with --format and --size");
        return SOURCE_FAULT;
    }
    source->used += all.size;
    return picture_identify(all, &input->picture, err) ? SOURCE_FRAME : SOURCE_FAULT;
}

static enum source_state cut_jpeg(struct source *source, struct input *input)
{
    struct bytes jpeg = {0};
    source->used += mjpeg_next(unused_bytes(source), &jpeg);
    if (jpeg.size == 0) {
        if (!source->file.at_end)
            return SOURCE_WAIT;
        jpeg = unused_bytes(source); /* one that was cut short is sent, to be reported as such */
        source->used += jpeg.size;
        if (jpeg.size < 2 || jpeg.data[0] != 0xff || jpeg.data[1] != 0xd8)
            return SOURCE_END;
    }
    input->index = (int64_t)source->file.frames;
    input->picture = (struct picture){PICTURE_JPEG, jpeg};
    return SOURCE_FRAME;
}

static bool pad_raw_frame(struct source *source, struct bytes *frame, struct error *err)
{
    source->padded.size = 0;
    uint8_t *padded = buffer_reserve(&source->padded, source->raw_bytes);
    if (!buffer_check(&source->padded, err))
        return false;
    memcpy(padded, frame->data, frame->size);
    memset(padded + frame->size, 0, source->raw_bytes - frame->size);
    *frame = (struct bytes){padded, source->raw_bytes};
    return true;
}

static enum source_state cut_fixed(struct source *source, struct input *input, struct error *err)
{
    const struct open_file *file = &source->file;
    struct bytes frame = unused_bytes(source);
    input->is_raw = file->framing.kind == FRAMING_RAW;
    if (frame.size < file->frame_bytes) {
        if (!file->at_end)
            return SOURCE_WAIT;
        if (frame.size == 0)
            return SOURCE_END;
        error_set(err, ERR_INVALID_ARGUMENT, "%s %zu bytes, and a frame has %zu; check %s",
                  file->frames ? "after its last whole frame there are" : "it has", frame.size,
                  file->frame_bytes,
                  input->is_raw ? "that it was made for this model's input"
                                : "--format and --size");
        return SOURCE_FAULT;
    }
    frame.size = file->frame_bytes;
    source->used += frame.size;
    if (input->is_raw && frame.size < source->raw_bytes && !pad_raw_frame(source, &frame, err))
        return SOURCE_FAULT;
    if (file->size != (int64_t)file->frame_bytes)
        input->index = (int64_t)file->frames;
    input->picture =
        (struct picture){file->framing.format, frame, file->framing.width, file->framing.height};
    return SOURCE_FRAME;
}

static enum source_state cut_frame(struct source *source, struct input *input, struct error *err)
{
    const struct open_file *file = &source->file;
    if (file->framing.kind == FRAMING_AUTO) {
        if (unused_bytes(source).size < SIGNATURE_BYTES && !file->at_end)
            return SOURCE_WAIT;
        if (!recognise(source, err))
            return SOURCE_FAULT;
    }
    if (file->framing.kind == FRAMING_WHOLE)
        return cut_whole(source, input, err);
    return file->framing.kind == FRAMING_MJPEG ? cut_jpeg(source, input)
                                               : cut_fixed(source, input, err);
}

/* SOURCE_END here is the end of the open file. */
static enum source_state next_in_file(struct source *source, struct input *input, struct error *err)
{
    enum source_state state;
    while ((state = cut_frame(source, input, err)) == SOURCE_WAIT &&
           is_readable(source->file.descriptor))
        if (!read_more(source, err))
            return SOURCE_FAULT;
    if (state == SOURCE_END && source->file.frames == 0) {
        error_set(err, ERR_INVALID_ARGUMENT, "it holds no frame");
        return SOURCE_FAULT;
    }
    source->file.frames += state == SOURCE_FRAME;
    return state;
}

enum source_state source_next(struct source *source, struct input *input, struct error *err)
{
    enum source_state state = SOURCE_END;
    while (state == SOURCE_END && (source->file.path || source->next_path < source->paths.count)) {
        bool is_open = source->file.path || open_next_file(source, err);
        *input = (struct input){source->file.path, .index = -1};
        state = is_open ? next_in_file(source, input, err) : SOURCE_FAULT;
        if (state == SOURCE_END || state == SOURCE_FAULT)
            close_file(source);
    }
    return state;
}
