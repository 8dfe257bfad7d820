#include "client/cli/input/input_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "client/cli/input/pictures.h"
#include "client/pictures/picture_file.h"
#include "client/pictures/picture_frame.h"

enum {
    MAX_FRAME_BYTES = 256 << 20,
    READ_BYTES = 256 << 10,
    PIPE_BYTES = 1 << 20,
    SIGNATURE_BYTES = 16,
    PNG_SIGNATURE_BYTES = 8
};

void input_to_frame(const struct input *input, struct tidld_frame *frame)
{
    const struct picture *picture = &input->picture;
    picture_describe_frame(picture, frame);
    if (input->is_raw)
        frame->format = "raw";
    frame->data = picture->data.data;
    frame->size = picture->data.size;
    frame->stride = (int)picture->layout.strides[0];
}

static bool is_standard_input(const char *path)
{
    return strcmp(path, STANDARD_INPUT) == 0;
}

struct input_name input_name(const struct input *input)
{
    struct input_name name;
    snprintf(name.text, sizeof name.text, input->index < 0 ? "%s" : "%s[%" PRId64 "]",
             is_standard_input(input->path) ? "stdin" : input->path, input->index);
    return name;
}

static struct bytes unused_bytes(const struct input_reader *reader)
{
    return (struct bytes){(const uint8_t *)buffer_text(&reader->read) + reader->used,
                          reader->read.size - reader->used};
}

/* ---- Which framing a file has ---- */

static struct framing framing_by_name(const struct input_reader *reader, const char *path)
{
    if (reader->asked.kind != FRAMING_AUTO)
        return reader->asked;
    if (file_has_extension(path, ".mjpeg") || file_has_extension(path, ".mjpg"))
        return (struct framing){FRAMING_MJPEG};
    if (file_has_extension(path, ".y4m"))
        return (struct framing){FRAMING_Y4M};
    return (struct framing){file_has_extension(path, ".y") ? FRAMING_RAW : FRAMING_AUTO};
}

/* 0 where frames differ in size. */
static uint64_t bytes_per_frame(const struct input_reader *reader, struct framing framing,
                                const char *path, int64_t size)
{
    if (framing.kind == FRAMING_CAMERA)
        return framing_frame_bytes(&framing.frame);
    if (framing.kind != FRAMING_RAW)
        return 0;
    if (reader->asked.kind != FRAMING_AUTO)
        return reader->raw_bytes;
    return framing_raw_bytes(path, size, reader->raw_bytes, reader->short_raw_bytes);
}

static bool set_frame_bytes(struct open_file *file, uint64_t bytes, struct error *err)
{
    if (bytes > MAX_FRAME_BYTES)
        return fail(err, ERR_TOO_LARGE, "a frame would have %s, and at most %s are read",
                    text_of_size(bytes).text, text_of_size(MAX_FRAME_BYTES).text);
    file->frame_bytes = (size_t)bytes;
    return true;
}

static bool set_framing(struct input_reader *reader, struct framing framing, struct error *err)
{
    struct open_file *file = &reader->file;
    file->framing = framing;
    return set_frame_bytes(file, bytes_per_frame(reader, framing, file->path, file->size), err);
}

/* As an HTTP camera, or ffmpeg's mpjpeg, begins. */
static bool is_multipart(struct bytes start)
{
    const char *text = (const char *)start.data;
    return strncmp(text + strspn(text, "\r\n"), "--", 2) == 0;
}

static bool recognise(struct input_reader *reader, struct error *err)
{
    const struct open_file *file = &reader->file;
    struct bytes start = unused_bytes(reader);
    bool is_stream = file->size < 0 || is_standard_input(file->path);
    bool is_raw_size = file->size > 0 && (uint64_t)file->size % reader->raw_bytes == 0;
    struct picture picture;
    bool is_picture = picture_identify(start, &picture, err);
    if (is_stream && (is_picture ? picture.format == PICTURE_JPEG : is_multipart(start)))
        return set_framing(reader, (struct framing){FRAMING_MJPEG}, err);
    if (bytes_start_with(start, Y4M_SIGNATURE))
        return set_framing(reader, (struct framing){FRAMING_Y4M}, err);
    if (is_picture ||
        (picture_file_is_known(start) && (picture_has_extension(file->path) || !is_raw_size)))
        return set_framing(reader, (struct framing){FRAMING_WHOLE}, err);
    if (is_raw_size && !pictures_is_picture(file->path))
        return set_framing(reader, (struct framing){FRAMING_RAW}, err);
    if (start.size > 0 && !pictures_is_picture(file->path) && !picture_foreign_format(start))
        error_set(err, ERR_INVALID_ARGUMENT,
                  "it is not a picture or a Y4M video; for a camera's bare frames give "
                  "--format and --size, and for the network's own planes --format raw");
    return false;
}

uint64_t input_reader_count(const struct input_reader *reader)
{
    uint64_t count = 0;
    for (int i = 0; i < reader->paths.count; i++) {
        const char *path = reader->paths.items[i];
        struct framing framing = framing_by_name(reader, path);
        struct stat status;
        if (is_standard_input(path) || framing.kind == FRAMING_MJPEG || framing.kind == FRAMING_Y4M)
            return 0;
        if (stat(path, &status) != 0) {
            count++;
            continue;
        }
        uint64_t size = (uint64_t)status.st_size;
        if (!S_ISREG(status.st_mode) ||
            (framing.kind == FRAMING_AUTO && !pictures_is_picture(path)))
            return 0;
        uint64_t bytes = bytes_per_frame(reader, framing, path, status.st_size);
        count += bytes && size ? DIVIDE_UP(size, bytes) : 1;
    }
    return count;
}

/* ---- Reading ---- */

static void close_file(struct input_reader *reader)
{
    if (reader->file.path && reader->file.descriptor > STDIN_FILENO)
        close(reader->file.descriptor);
    reader->file.path = NULL;
}

void input_reader_close(struct input_reader *reader)
{
    close_file(reader);
    buffer_free(&reader->read);
    buffer_free(&reader->padded);
    pool_free(&reader->decoded);
}

static bool open_next_file(struct input_reader *reader, struct error *err)
{
    struct open_file *file = &reader->file;
    const char *path = reader->paths.items[reader->next_path++];
    *file = (struct open_file){path, is_standard_input(path) ? STDIN_FILENO
                                                             : open(path, O_RDONLY | O_CLOEXEC)};
    reader->read.size = reader->used = 0;
    reader->read.failed = false;
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return fail_errno(err, errno, "cannot read it");
    file->size = S_ISREG(status.st_mode) ? status.st_size : -1;
    if (S_ISFIFO(status.st_mode)) /* a large frame then takes a few reads instead of hundreds */
        fcntl(file->descriptor, F_SETPIPE_SZ, PIPE_BYTES);
    return set_framing(reader, framing_by_name(reader, path), err);
}

static bool is_readable(int descriptor)
{
    return poll(&(struct pollfd){descriptor, POLLIN}, 1, 0) > 0;
}

static bool read_more(struct input_reader *reader, struct error *err)
{
    struct open_file *file = &reader->file;
    struct buffer *buffer = &reader->read;
    size_t held = buffer->size - reader->used;
    if (held > MAX_FRAME_BYTES)
        return fail(err, ERR_TOO_LARGE,
                    "no picture ends within %s; send a stream as MJPEG, or "
                    "give --format and --size",
                    text_of_size(MAX_FRAME_BYTES).text);
    if (reader->used) {
        memmove(buffer->data, buffer->data + reader->used, held);
        buffer->size = held;
        reader->used = 0;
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

/* ---- Cutting frames. Each gives INPUT_WAIT when it needs more bytes. ---- */

static enum input_reader_state cut_whole(struct input_reader *reader, struct input *input,
                                         struct error *err)
{
    struct bytes all = unused_bytes(reader);
    if (!reader->file.at_end)
        return INPUT_WAIT;
    if (all.size == 0)
        return INPUT_END;
    if (reader->file.size < 0 && all.size > PNG_SIGNATURE_BYTES &&
        memmem(all.data + 1, all.size - 1, all.data, PNG_SIGNATURE_BYTES)) {
        error_set(err, ERR_UNSUPPORTED,
                  "it holds several PNG or PPM pictures; send a stream as "
                  "MJPEG, or as bare frames with --format and --size");
        return INPUT_FAULT;
    }
    reader->used += all.size;
    pool_free(&reader->decoded);
    return picture_file_identify(&reader->decoded, all, &input->picture, err) ? INPUT_FRAME
                                                                              : INPUT_FAULT;
}

static enum input_reader_state cut_jpeg(struct input_reader *reader, struct input *input)
{
    struct bytes jpeg = {0};
    reader->used += mjpeg_next(&reader->file.splitter, unused_bytes(reader), &jpeg);
    if (jpeg.size == 0) {
        if (!reader->file.at_end)
            return INPUT_WAIT;
        jpeg = unused_bytes(reader); /* one that was cut short is sent, to be reported as such */
        reader->used += jpeg.size;
        if (jpeg.size < 2 || jpeg.data[0] != 0xff || jpeg.data[1] != 0xd8)
            return INPUT_END;
    }
    input->index = (int64_t)reader->file.frames;
    input->picture = (struct picture){PICTURE_JPEG, jpeg};
    return INPUT_FRAME;
}

static bool pad_raw_frame(struct input_reader *reader, struct bytes *frame, struct error *err)
{
    reader->padded.size = 0;
    uint8_t *padded = buffer_reserve(&reader->padded, reader->raw_bytes);
    if (!buffer_check(&reader->padded, err))
        return false;
    memcpy(padded, frame->data, frame->size);
    memset(padded + frame->size, 0, reader->raw_bytes - frame->size);
    *frame = (struct bytes){padded, reader->raw_bytes};
    return true;
}

/* Frames that leave the unused plane out would else be taken in pairs, and every second lost. */
static void warn_of_unused_plane(const struct input_reader *reader, struct bytes frame)
{
    size_t at = reader->short_raw_bytes;
    while (at && at < frame.size && frame.data[at] == 0)
        at++;
    if (at && at < frame.size)
        log_warning("the network ignores all but the first %zu of a raw frame's %zu bytes, and the "
                    "rest is not zero; give frames of %zu bytes as a .y file, without --format",
                    reader->short_raw_bytes, frame.size, reader->short_raw_bytes);
}

static enum input_reader_state cut_fixed(struct input_reader *reader, struct input *input,
                                         struct error *err)
{
    const struct open_file *file = &reader->file;
    struct bytes frame = unused_bytes(reader);
    input->is_raw = file->framing.kind == FRAMING_RAW;
    if (frame.size < file->frame_bytes) {
        if (!file->at_end)
            return INPUT_WAIT;
        if (frame.size == 0)
            return INPUT_END;
        error_set(err, ERR_INVALID_ARGUMENT, "%s %zu bytes, and a frame has %zu; check %s",
                  file->frames ? "after its last whole frame there are" : "it has", frame.size,
                  file->frame_bytes,
                  input->is_raw ? "that it was made for this model's input"
                                : "--format and --size");
        return INPUT_FAULT;
    }
    frame.size = file->frame_bytes;
    reader->used += frame.size;
    if (input->is_raw && file->frames == 0)
        warn_of_unused_plane(reader, frame);
    if (input->is_raw && frame.size < reader->raw_bytes && !pad_raw_frame(reader, &frame, err))
        return INPUT_FAULT;
    if (file->size != (int64_t)file->frame_bytes)
        input->index = (int64_t)file->frames;
    input->picture = file->framing.frame;
    input->picture.data = frame;
    return INPUT_FRAME;
}

static enum input_reader_state cut_y4m(struct input_reader *reader, struct input *input,
                                       struct error *err)
{
    struct open_file *file = &reader->file;
    struct bytes rest = unused_bytes(reader);
    const uint8_t *end = memchr(rest.data, '\n', MIN(rest.size, Y4M_MAX_LINE));
    size_t line = end ? (size_t)(end - rest.data) + 1 : 0;
    if (end && !file->frame_bytes) {
        reader->used += line;
        return y4m_read_header((struct bytes){rest.data, line - 1}, &file->y4m, err) &&
                       set_frame_bytes(file, y4m_frame_bytes(&file->y4m), err)
                   ? cut_y4m(reader, input, err)
                   : INPUT_FAULT;
    }
    bool is_damaged = end ? !bytes_start_with(rest, "FRAME") : rest.size >= Y4M_MAX_LINE;
    bool is_whole = end && rest.size - line >= file->frame_bytes;
    if (!is_damaged && !is_whole && (!file->at_end || !rest.size))
        return file->at_end ? INPUT_END : INPUT_WAIT;
    if (is_damaged || !is_whole) {
        error_set(err, ERR_INVALID_ARGUMENT, "its Y4M data is %s after %" PRIu64 " frames",
                  is_damaged ? "damaged" : "cut short", file->frames);
        return INPUT_FAULT;
    }
    input->index = (int64_t)file->frames;
    input->picture = file->y4m.frame;
    input->picture.colour.matrix = reader->asked.frame.colour.matrix;
    input->picture.colour.full_range |= reader->asked.frame.colour.full_range;
    input->picture.data = y4m_to_frame(&file->y4m, reader->read.data + reader->used + line);
    reader->used += line + file->frame_bytes;
    return INPUT_FRAME;
}

static enum input_reader_state cut_frame(struct input_reader *reader, struct input *input,
                                         struct error *err)
{
    const struct open_file *file = &reader->file;
    if (file->framing.kind == FRAMING_AUTO) {
        if (unused_bytes(reader).size < SIGNATURE_BYTES && !file->at_end)
            return INPUT_WAIT;
        if (!recognise(reader, err))
            return INPUT_FAULT;
    }
    if (file->framing.kind == FRAMING_WHOLE)
        return cut_whole(reader, input, err);
    if (file->framing.kind == FRAMING_Y4M)
        return cut_y4m(reader, input, err);
    return file->framing.kind == FRAMING_MJPEG ? cut_jpeg(reader, input)
                                               : cut_fixed(reader, input, err);
}

/* INPUT_END here is the end of the open file. */
static enum input_reader_state next_in_file(struct input_reader *reader, struct input *input,
                                            struct error *err)
{
    enum input_reader_state state;
    while ((state = cut_frame(reader, input, err)) == INPUT_WAIT &&
           is_readable(reader->file.descriptor))
        if (!read_more(reader, err))
            return INPUT_FAULT;
    if (state == INPUT_END && reader->file.frames == 0) {
        error_set(err, ERR_INVALID_ARGUMENT, "it holds no frame");
        return INPUT_FAULT;
    }
    reader->file.frames += state == INPUT_FRAME;
    return state;
}

enum input_reader_state input_reader_next(struct input_reader *reader, struct input *input,
                                          struct error *err)
{
    enum input_reader_state state = INPUT_END;
    while (state == INPUT_END && (reader->file.path || reader->next_path < reader->paths.count)) {
        bool is_open = reader->file.path || open_next_file(reader, err);
        *input = (struct input){reader->file.path, .index = -1};
        state = is_open ? next_in_file(reader, input, err) : INPUT_FAULT;
        if (state == INPUT_END || state == INPUT_FAULT)
            close_file(reader);
    }
    return state;
}
