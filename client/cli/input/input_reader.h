/* Frames out of files, folders and standard input, in order and without waiting for a pipe. */
#pragma once

#include "base/buffer.h"
#include "base/options.h"
#include "client/cli/input/mjpeg.h"
#include "client/lib/include/tidld.h"
#include "engine/image/picture.h"

#define STANDARD_INPUT "-"

/* How the bytes of a file divide into frames. */
struct framing {
    enum {
        FRAMING_AUTO,  /* by the file's name and first bytes */
        FRAMING_WHOLE, /* one JPEG, PNG or PNM */
        FRAMING_MJPEG,
        FRAMING_RAW,    /* the network's own input */
        FRAMING_CAMERA, /* bare frames of `format`, `width` and `height` */
    } kind;
    enum picture_format format;
    int width, height;
};

/* From --format and --size, either of which may be NULL. */
bool framing_parse(const char *format, const char *size, struct framing *framing,
                   struct error *err);

struct input_reader {
    struct text_list paths;
    struct framing asked;
    size_t raw_bytes;       /* of the network's input */
    size_t short_raw_bytes; /* of a frame in a .y file that leaves unused planes out; or 0 */

    /* The rest starts zeroed. */
    int next_path;
    struct open_file {
        const char *path; /* NULL between files */
        int descriptor;
        int64_t size; /* -1 for a pipe or a device */
        struct framing framing;
        size_t frame_bytes; /* where all have the same size */
        struct mjpeg_splitter splitter;
        uint64_t frames;
        bool at_end;
    } file;
    struct buffer read;
    size_t used; /* of `read` */
    struct buffer padded;
};

struct input {
    const char *path;
    int64_t index;          /* among the file's frames; -1 if it is the only one */
    bool is_raw;            /* then only the picture's data counts */
    struct picture picture; /* its data is the reader's, until the next call */
};

enum input_reader_state {
    INPUT_FRAME,
    INPUT_FAULT, /* with the input's path and the error; go on to get the files after it */
    INPUT_WAIT,  /* for file.descriptor to be readable */
    INPUT_END,
};

enum input_reader_state input_reader_next(struct input_reader *reader, struct input *input,
                                          struct error *err);

/* How many frames there will be, or 0 if only reading can tell. */
uint64_t input_reader_count(const struct input_reader *reader);

void input_reader_close(struct input_reader *reader);

/* Fills in the frame's data, format and size. */
void input_to_frame(const struct input *input, struct tidld_frame *frame);
