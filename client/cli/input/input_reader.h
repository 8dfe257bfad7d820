/* Frames out of files, folders and standard input, in order and without waiting for a pipe. */
#pragma once

#include "base/buffer.h"
#include "client/cli/input/framing.h"
#include "client/cli/input/mjpeg.h"
#include "client/cli/input/y4m.h"
#include "client/lib/include/tidld.h"

#define STANDARD_INPUT "-"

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
        struct y4m y4m;
        uint64_t frames;
        bool at_end;
    } file;
    struct buffer read;
    size_t used; /* of `read` */
    struct buffer padded;
    struct pool decoded; /* a picture of a format that the daemon does not take */
};

struct input {
    const char *path;
    int64_t index;          /* among the file's frames; -1 if it is the only one */
    bool is_raw;            /* then only the picture's data counts */
    struct picture picture; /* its data is the reader's, until the next call */
};

/* "cat.jpg", or "digits.y[3]" for one of several frames. */
struct input_name {
    char text[512];
};
struct input_name input_name(const struct input *input);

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

/* Fills in the frame's data, format and layout. */
void input_to_frame(const struct input *input, struct tidld_frame *frame);
