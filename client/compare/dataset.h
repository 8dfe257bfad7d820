/* Pictures with what is truly in them: a class, boxes or a mask. */
#pragma once

#include "base/options.h"
#include "client/compare/class_names.h"

/* Edges are fractions of the picture. */
struct true_box {
    size_t label;
    double left, top, right, bottom;
    bool is_crowd; /* many objects as one region, in which no box is right or wrong */
};

struct sample {
    const char *path;
    size_t frame; /* in a file of raw frames */

    size_t class_index;
    struct true_box *boxes;
    size_t box_count;
    const char *mask_path;
    int64_t id; /* COCO's; otherwise its place in the set, from 0 */
};

/* With no samples, the pictures have no labels at all. */
struct dataset {
    struct sample *samples;
    size_t count, capacity;
    bool by_order; /* the model has no labels, so the folders' alphabetical order is a guess */
    /* The set's number for each of the model's first classes, or -1; NULL if they are the same. */
    int64_t *category_ids;
    size_t category_id_count;
};

/* Where a data set is. */
struct dataset_place {
    const char *path;          /* a folder or a file */
    struct text_list pictures; /* all that are in that folder and below it */
    const char *truth;         /* the file or folder of labels, if the user names it; or NULL */
};

struct sample *dataset_add(struct pool *pool, struct dataset *dataset, const char *path,
                           struct error *err);

/*
 * Reads a folder with a subfolder for each class, a folder of pictures named after their classes,
 * or a list with a picture and its class on each line. A class is a label, a synset or an index.
 */
bool dataset_read_classes(struct pool *pool, struct dataset_place place,
                          const struct class_names *names, struct dataset *dataset,
                          struct error *err);

/* Reads COCO's JSON, or YOLO's text file for each picture. */
bool dataset_read_boxes(struct pool *pool, struct dataset_place place,
                        const struct class_names *names, struct dataset *dataset,
                        struct error *err);

/* Without a folder, the pictures are beside the file. */
bool dataset_read_coco(struct pool *pool, const char *path, const char *pictures_folder,
                       const struct class_names *names, struct dataset *dataset, struct error *err);

/* Finds each picture's mask. */
bool dataset_read_masks(struct pool *pool, struct dataset_place place, struct dataset *dataset,
                        struct error *err);

/*
 * Sets `*found` to the file that has a picture's name and this extension, or NULL. It is in the
 * place's `truth`, or where the path has one of `folders` for "images". "" stands for beside it.
 */
bool dataset_find_companion(struct pool *pool, struct dataset_place place, const char *picture,
                            const char *const *folders, const char *extension, const char **found,
                            struct error *err);
