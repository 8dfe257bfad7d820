#include "client/cli/infer/intake.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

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

static struct bytes unused_bytes(const struct intake *intake)
{
    return (struct bytes){(const uint8_t *)buffer_text(&intake->read) + intake->used,
                          intake->read.size - intake->used};
}

/* ---- Which framing a file has ---- */

static struct framing framing_by_name(const struct intake *intake, const char *path)
{
    if (intake->asked.kind != FRAMING_AUTO)
        return intake->asked;
    if (file_has_extension(path, ".mjpeg") || file_has_extension(path, ".mjpg"))
        return (struct framing){FRAMING_MJPEG};
    return (struct framing){file_has_extension(path, ".y") ? FRAMING_RAW : FRAMING_AUTO};
}

/* TI's MNIST frames leave the unused plane out, but people also pad them as the network wants. */
static bool has_short_frames(const struct intake *intake, const char *path, int64_t size)
{
    if (!intake->short_raw_bytes || intake->asked.kind != FRAMING_AUTO || size < 0)
        return false;
    if ((uint64_t)size % intake->raw_bytes != 0)
        return true;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return true;
    bool is_padding = fseek(file, (long)intake->short_raw_bytes, SEEK_SET) == 0;
    for (size_t i = intake->short_raw_bytes; is_padding && i < intake->raw_bytes; i++)
        is_padding = getc(file) == 0;
    fclose(file);
    return !is_padding;
}

/* 0 where frames differ in size. */
static uint64_t bytes_per_frame(const struct intake *intake, struct framing framing,
                                const char *path, int64_t size)
{
    if (framing.kind == FRAMING_CAMERA)
        return picture_frame_bytes(framing.format, framing.width, framing.height);
    if (framing.kind != FRAMING_RAW)
        return 0;
    return has_short_frames(intake, path, size) ? intake->short_raw_bytes : intake->raw_bytes;
}

static bool set_framing(struct intake *intake, struct framing framing, struct error *err)
{
    struct open_file *file = &intake->file;
    uint64_t bytes = bytes_per_frame(intake, framing, file->path, file->size);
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

static bool recognise(struct intake *intake, struct error *err)
{
    const struct open_file *file = &intake->file;
    struct bytes start = unused_bytes(intake);
    bool is_stream = file->size < 0 || is_standard_input(file->path);
    struct picture picture;
    bool is_picture = picture_identify(start, &picture, err);
    if (is_stream && (is_picture ? picture.format == PICTURE_JPEG : is_multipart(start)))
        return set_framing(intake, (struct framing){FRAMING_MJPEG}, err);
    if (is_picture)
        return set_framing(intake, (struct framing){FRAMING_WHOLE}, err);
    if (file->size > 0 && (uint64_t)file->size % intake->raw_bytes == 0 &&
        !picture_has_extension(file->path))
        return set_framing(intake, (struct framing){FRAMING_RAW}, err);
    if (start.size > 0 && !picture_has_extension(file->path) && !picture_foreign_format(start))
        error_set(err, ERR_INVALID_ARGUMENT,
                  "it is not a JPEG, PNG, PPM or PGM picture; for a camera's bare frames give "
                  "--format and --size, and for the network's own planes --format raw");
    return false;
}

uint64_t intake_count(const struct intake *intake)
{
    uint64_t count = 0;
    for (int i = 0; i < intake->paths.count; i++) {
        const char *path = intake->paths.items[i];
        struct framing framing = framing_by_name(intake, path);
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
        uint64_t bytes = bytes_per_frame(intake, framing, path, status.st_size);
        count += bytes && size ? DIVIDE_UP(size, bytes) : 1;
    }
    return count;
}

/* ---- Reading ---- */

static void close_file(struct intake *intake)
{
    if (intake->file.path && intake->file.descriptor > STDIN_FILENO)
        close(intake->file.descriptor);
    intake->file.path = NULL;
}

void intake_close(struct intake *intake)
{
    close_file(intake);
    buffer_free(&intake->read);
    buffer_free(&intake->padded);
}

static bool open_next_file(struct intake *intake, struct error *err)
{
    struct open_file *file = &intake->file;
    const char *path = intake->paths.items[intake->next_path++];
    *file = (struct open_file){path, is_standard_input(path) ? STDIN_FILENO
                                                             : open(path, O_RDONLY | O_CLOEXEC)};
    intake->read.size = intake->used = 0;
    intake->read.failed = false;
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return fail_errno(err, errno, "cannot read it");
    file->size = S_ISREG(status.st_mode) ? status.st_size : -1;
    return set_framing(intake, framing_by_name(intake, path), err);
}

static bool is_readable(int descriptor)
{
    return poll(&(struct pollfd){descriptor, POLLIN}, 1, 0) > 0;
}

static bool read_more(struct intake *intake, struct error *err)
{
    struct open_file *file = &intake->file;
    struct buffer *buffer = &intake->read;
    size_t held = buffer->size - intake->used;
    if (held > MAX_FRAME_BYTES)
        return fail(err, ERR_TOO_LARGE,
                    "no picture ends within %s; send a stream as MJPEG, or "
                    "give --format and --size",
                    text_of_size(MAX_FRAME_BYTES).text);
    if (intake->used) {
        memmove(buffer->data, buffer->data + intake->used, held);
        buffer->size = held;
        intake->used = 0;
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

/* ---- Cutting frames. Each gives INTAKE_WAIT when it needs more bytes. ---- */

static enum intake_state cut_whole(struct intake *intake, struct input *input, struct error *err)
{
    struct bytes all = unused_bytes(intake);
    if (!intake->file.at_end)
        return INTAKE_WAIT;
    if (all.size == 0)
        return INTAKE_END;
    if (intake->file.size < 0 && all.size > PNG_SIGNATURE_BYTES &&
        memmem(all.data + 1, all.size - 1, all.data, PNG_SIGNATURE_BYTES)) {
        error_set(err, ERR_UNSUPPORTED,
                  "it holds several PNG or PPM pictures; send a stream as "
                  "MJPEG, or as bare frames with --format and --size");
        return INTAKE_FAULT;
    }
    intake->used += all.size;
    return picture_identify(all, &input->picture, err) ? INTAKE_FRAME : INTAKE_FAULT;
}

static enum intake_state cut_jpeg(struct intake *intake, struct input *input)
{
    struct bytes jpeg = {0};
    intake->used += mjpeg_next(&intake->file.splitter, unused_bytes(intake), &jpeg);
    if (jpeg.size == 0) {
        if (!intake->file.at_end)
            return INTAKE_WAIT;
        jpeg = unused_bytes(intake); /* one that was cut short is sent, to be reported as such */
        intake->used += jpeg.size;
        if (jpeg.size < 2 || jpeg.data[0] != 0xff || jpeg.data[1] != 0xd8)
            return INTAKE_END;
    }
    input->index = (int64_t)intake->file.frames;
    input->picture = (struct picture){PICTURE_JPEG, jpeg};
    return INTAKE_FRAME;
}

static bool pad_raw_frame(struct intake *intake, struct bytes *frame, struct error *err)
{
    intake->padded.size = 0;
    uint8_t *padded = buffer_reserve(&intake->padded, intake->raw_bytes);
    if (!buffer_check(&intake->padded, err))
        return false;
    memcpy(padded, frame->data, frame->size);
    memset(padded + frame->size, 0, intake->raw_bytes - frame->size);
    *frame = (struct bytes){padded, intake->raw_bytes};
    return true;
}

/* Frames that leave the unused plane out would else be taken in pairs, and every second lost. */
static void warn_of_unused_plane(const struct intake *intake, struct bytes frame)
{
    size_t at = intake->short_raw_bytes;
    while (at && at < frame.size && frame.data[at] == 0)
        at++;
    if (at && at < frame.size)
        log_warning("the network ignores all but the first %zu of a raw frame's %zu bytes, and the "
                    "rest is not zero; give frames of %zu bytes as a .y file, without --format",
                    intake->short_raw_bytes, frame.size, intake->short_raw_bytes);
}

static enum intake_state cut_fixed(struct intake *intake, struct input *input, struct error *err)
{
    const struct open_file *file = &intake->file;
    struct bytes frame = unused_bytes(intake);
    input->is_raw = file->framing.kind == FRAMING_RAW;
    if (frame.size < file->frame_bytes) {
        if (!file->at_end)
            return INTAKE_WAIT;
        if (frame.size == 0)
            return INTAKE_END;
        error_set(err, ERR_INVALID_ARGUMENT, "%s %zu bytes, and a frame has %zu; check %s",
                  file->frames ? "after its last whole frame there are" : "it has", frame.size,
                  file->frame_bytes,
                  input->is_raw ? "that it was made for this model's input"
                                : "--format and --size");
        return INTAKE_FAULT;
    }
    frame.size = file->frame_bytes;
    intake->used += frame.size;
    if (input->is_raw && file->frames == 0)
        warn_of_unused_plane(intake, frame);
    if (input->is_raw && frame.size < intake->raw_bytes && !pad_raw_frame(intake, &frame, err))
        return INTAKE_FAULT;
    if (file->size != (int64_t)file->frame_bytes)
        input->index = (int64_t)file->frames;
    input->picture =
        (struct picture){file->framing.format, frame, file->framing.width, file->framing.height};
    return INTAKE_FRAME;
}

static enum intake_state cut_frame(struct intake *intake, struct input *input, struct error *err)
{
    const struct open_file *file = &intake->file;
    if (file->framing.kind == FRAMING_AUTO) {
        if (unused_bytes(intake).size < SIGNATURE_BYTES && !file->at_end)
            return INTAKE_WAIT;
        if (!recognise(intake, err))
            return INTAKE_FAULT;
    }
    if (file->framing.kind == FRAMING_WHOLE)
        return cut_whole(intake, input, err);
    return file->framing.kind == FRAMING_MJPEG ? cut_jpeg(intake, input)
                                               : cut_fixed(intake, input, err);
}

/* INTAKE_END here is the end of the open file. */
static enum intake_state next_in_file(struct intake *intake, struct input *input, struct error *err)
{
    enum intake_state state;
    while ((state = cut_frame(intake, input, err)) == INTAKE_WAIT &&
           is_readable(intake->file.descriptor))
        if (!read_more(intake, err))
            return INTAKE_FAULT;
    if (state == INTAKE_END && intake->file.frames == 0) {
        error_set(err, ERR_INVALID_ARGUMENT, "it holds no frame");
        return INTAKE_FAULT;
    }
    intake->file.frames += state == INTAKE_FRAME;
    return state;
}

enum intake_state intake_next(struct intake *intake, struct input *input, struct error *err)
{
    enum intake_state state = INTAKE_END;
    while (state == INTAKE_END && (intake->file.path || intake->next_path < intake->paths.count)) {
        bool is_open = intake->file.path || open_next_file(intake, err);
        *input = (struct input){intake->file.path, .index = -1};
        state = is_open ? next_in_file(intake, input, err) : INTAKE_FAULT;
        if (state == INTAKE_END || state == INTAKE_FAULT)
            close_file(intake);
    }
    return state;
}
