/* The pictures and raw frames that diff and eval give to a model. */
#pragma once

#include "client/cli/models/model_ref.h"
#include "client/import/import.h"

/* A picture, or one frame of a raw file. */
struct frame_file {
    const char *path;
    size_t index;
    const struct frame_file
        *further; /* for each input after the first; NULL if it fills them all */
};

struct frame_files {
    struct frame_file *items;
    size_t count;
};

/* A word is a file or a folder, or else NAME=FILE_OR_DIR, which names the words after it too. */
bool model_frames_read_words(struct cli *cli, struct text_list words,
                             struct import_file_lists *lists, struct error *err);

/* Every frame of the files that are named for the first input, or for none. */
bool model_frames_list(struct pool *pool, const struct model_ref *ref,
                       const struct import_file_lists *lists, struct frame_files *files,
                       struct error *err);

/* Pairs the frames, in order, with those of the files that are named for the further inputs. */
bool model_frames_pair(struct pool *pool, const struct model_ref *ref,
                       const struct import_file_lists *lists, struct frame_files files,
                       struct error *err);

/* `region` is the first input's, and may be NULL. That of a raw frame is the input itself. */
uint8_t *model_frames_read(struct pool *pool, const struct model_ref *ref, struct frame_file file,
                           struct picture_region *region, struct error *err);

/* What a source's float model sees for a frame that was made for `owner`, which may be itself. */
float *model_frames_to_float(struct pool *pool, const struct model_ref *source,
                             const struct model_ref *owner, const uint8_t *frame,
                             struct error *err);
