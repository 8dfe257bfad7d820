/* The files that fill a model's inputs. Frames of several inputs are paired in order. */
#pragma once

#include "base/options.h"
#include "engine/model/net.h"

/* Pictures, or .y files of raw frames: for the input of this name, or with NULL for the first. */
struct import_files {
    const char *input;
    struct text_list paths;
};

struct import_file_lists {
    int count;
    struct import_files items[NET_MAX_PORTS];
};

/* The files that fill one input, or raw frames that fill all. */
struct input_files {
    struct text_list paths;
    bool all_raw; /* whatever the files' names say */
    size_t *ends; /* for each path, the frames up to and including its own */
    size_t count; /* of frames */
};

/* Gives each list to its input among `names`, any of which may be NULL. `files` starts zeroed. */
bool input_files_assign(const struct import_file_lists *lists, const char *const *names,
                        int input_count, struct input_files *files, struct error *err);

bool input_files_is_raw(const struct input_files *files, const char *path);

/* Sets `ends` and `count`. A file that is missing or too short counts as one frame. */
bool input_files_count(struct pool *pool, struct input_files *files, size_t frame_bytes,
                       struct error *err);

/* Fails unless files[input] has a frame for each of files[0]. */
bool input_files_check_paired(const struct input_files *files, int input, struct error *err);

/* The file that holds a frame, and the frame's index within it. */
const char *input_files_find(const struct input_files *files, size_t frame, size_t *index);
