/* COCO's JSON: lists of images, categories and annotations, which refer to each other by id. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "client/compare/categories.h"

struct image_entry {
    int64_t id; /* first, as in a category */
    const char *name;
    double width, height;
};

struct coco {
    struct pool *pool;
    struct dataset *dataset;
    struct category *categories;
    struct image_entry *images;
    size_t category_count, image_count;
};

static int by_id(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static bool refuse(const char *list, size_t index, const json_error_t *why, struct error *err)
{
    return fail(err, ERR_INVALID_ARGUMENT, "entry %zu of \"%s\" is not as COCO has it: %s",
                index + 1, list, why->text);
}

/* Tables that were saved as JSON have ids such as 1.0 and "1". */
static bool read_id(const json_t *entry, const char *key, int64_t *id, json_error_t *why)
{
    const json_t *json = json_object_get(entry, key);
    double real = json_real_value(json);
    *id = json_is_real(json) && fabs(real) < 0x1p53 ? (int64_t)real : json_integer_value(json);
    snprintf(why->text, sizeof why->text, "its %s is no whole number", key);
    if (json_is_string(json))
        return text_to_int(json_string_value(json), INT64_MIN, INT64_MAX, id, &(struct error){0});
    return json_is_integer(json) || (json_is_real(json) && (double)*id == real);
}

/* Files that were joined by hand have these, and one entry would get the other's boxes. */
static bool refuse_repeat(const char *list, int64_t id, struct error *err)
{
    return fail(err, ERR_INVALID_ARGUMENT, "two of \"%s\" have the id %lld; give each its own",
                list, (long long)id);
}

static bool read_categories(struct coco *coco, const json_t *list, struct error *err)
{
    coco->category_count = json_array_size(list);
    if (!(coco->categories = POOL_NEW(coco->pool, struct category, coco->category_count, err)))
        return false;
    for (size_t i = 0; i < coco->category_count; i++) {
        json_error_t why;
        int64_t id;
        const char *name = NULL;
        json_t *entry = json_array_get(list, i);
        if (!read_id(entry, "id", &id, &why) ||
            json_unpack_ex(entry, &why, 0, "{s?s}", "name", &name))
            return refuse("categories", i, &why, err);
        coco->categories[i] = (struct category){id, name, .is_unused = true};
    }
    qsort(coco->categories, coco->category_count, sizeof *coco->categories, by_id);
    for (size_t i = 1; i < coco->category_count; i++)
        if (coco->categories[i].id == coco->categories[i - 1].id)
            return refuse_repeat("categories", coco->categories[i].id, err);
    return true;
}

static bool add_picture(const struct coco *coco, const char *folder,
                        const struct image_entry *image, struct error *err)
{
    const char *path = pool_printf(coco->pool, err, "%s/%s", folder, image->name);
    if (path && !file_exists(path))
        path = pool_printf(coco->pool, err, "%s/images/%s", folder, image->name);
    if (path && !file_exists(path))
        return fail(
            err, ERR_NOT_FOUND,
            "its picture %s is not in %s; give the pictures' folder, and this file as --truth",
            image->name, folder);
    struct sample *sample = path ? dataset_add(coco->pool, coco->dataset, path, err) : NULL;
    if (sample)
        sample->id = image->id;
    return sample;
}

static bool read_images(struct coco *coco, const json_t *list, const char *folder,
                        struct error *err)
{
    coco->image_count = json_array_size(list);
    if (!(coco->images = POOL_NEW(coco->pool, struct image_entry, coco->image_count, err)))
        return false;
    for (size_t i = 0; i < coco->image_count; i++) {
        struct image_entry *image = &coco->images[i];
        json_error_t why = {.text = "its size is not positive"}, unpacking;
        int64_t id;
        json_t *entry = json_array_get(list, i);
        if (!read_id(entry, "id", &id, &unpacking) ||
            json_unpack_ex(entry, &unpacking, 0, "{ss sF sF}", "file_name", &image->name, "width",
                           &image->width, "height", &image->height))
            return refuse("images", i, &unpacking, err);
        if (image->width <= 0 || image->height <= 0)
            return refuse("images", i, &why, err);
        image->id = id;
    }
    qsort(coco->images, coco->image_count, sizeof *coco->images, by_id);
    for (size_t i = 1; i < coco->image_count; i++)
        if (coco->images[i].id == coco->images[i - 1].id)
            return refuse_repeat("images", coco->images[i].id, err);
    for (size_t i = 0; i < coco->image_count; i++)
        if (!add_picture(coco, folder, &coco->images[i], err))
            return false;
    return true;
}

/* Converters write it as a number, as true or false, or as text. */
static bool read_crowd(const json_t *json, size_t index, bool *is_crowd, struct error *err)
{
    *is_crowd = json_is_true(json) || json_number_value(json) != 0;
    if (json_is_string(json))
        return text_to_bool(json_string_value(json), is_crowd, err) ||
               fail_within(err, "annotation %zu: iscrowd", index + 1);
    return !(json_is_array(json) || json_is_object(json)) ||
           fail(err, ERR_INVALID_ARGUMENT, "annotation %zu: iscrowd must be 0 or 1", index + 1);
}

/* Only counts the annotation, until its picture has room for boxes. */
static bool read_annotation(const struct coco *coco, json_t *json, size_t index, struct error *err)
{
    json_error_t why;
    int64_t image_id, category_id;
    json_t *crowd = NULL;
    double x, y, width, height;
    if (!read_id(json, "image_id", &image_id, &why) ||
        !read_id(json, "category_id", &category_id, &why) ||
        json_unpack_ex(json, &why, 0, "{s[FFFF] s?o}", "bbox", &x, &y, &width, &height, "iscrowd",
                       &crowd))
        return refuse("annotations", index, &why, err);
    bool is_crowd;
    if (!read_crowd(crowd, index, &is_crowd, err))
        return false;
    if (width < 0 || height < 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "annotation %zu has a negative size; a bbox is left, top, width and height",
                    index + 1);
    const struct image_entry *image =
        bsearch(&image_id, coco->images, coco->image_count, sizeof *image, by_id);
    struct category *category =
        bsearch(&category_id, coco->categories, coco->category_count, sizeof *category, by_id);
    if (!image || !category)
        return fail(err, ERR_INVALID_ARGUMENT, "annotation %zu is of %s %lld, which is not listed",
                    index + 1, image ? "category" : "image",
                    (long long)(image ? category_id : image_id));
    struct sample *sample = &coco->dataset->samples[image - coco->images];
    if (sample->boxes)
        sample->boxes[sample->box_count] = (struct true_box){category->label,
                                                             x / image->width,
                                                             y / image->height,
                                                             (x + width) / image->width,
                                                             (y + height) / image->height,
                                                             is_crowd};
    sample->box_count++;
    category->is_unused = false;
    return true;
}

static bool read_annotations(const struct coco *coco, const json_t *list, struct error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!read_annotation(coco, json_array_get(list, i), i, err))
            return false;
    return true;
}

static bool make_room_for_boxes(const struct coco *coco, struct error *err)
{
    for (size_t i = 0; i < coco->image_count; i++) {
        struct sample *sample = &coco->dataset->samples[i];
        if (!(sample->boxes = POOL_NEW(coco->pool, struct true_box, sample->box_count, err)))
            return false;
        sample->box_count = 0;
    }
    return true;
}

bool dataset_read_coco(struct pool *pool, const char *path, const char *pictures_folder,
                       const struct class_names *names, struct dataset *dataset, struct error *err)
{
    struct pool file = {0};
    struct bytes content;
    const char *folder = pictures_folder ? pictures_folder : file_parent(pool, path, err);
    if (!folder || !file_read(&file, path, &content, err)) {
        pool_free(&file);
        return false;
    }
    json_t *json = json_parse_file(content, err);
    pool_free(&file);
    const json_t *images = json_object_get(json, "images");
    const json_t *annotations = json_object_get(json, "annotations");
    struct coco coco = {pool, dataset};
    bool ok = json &&
              ((json_array_size(images) > 0 && json_is_array(annotations)) ||
               fail(err, ERR_INVALID_ARGUMENT, "it lacks COCO's \"images\" or \"annotations\"")) &&
              read_categories(&coco, json_object_get(json, "categories"), err) &&
              read_images(&coco, images, folder, err) &&
              read_annotations(&coco, annotations, err) &&
              categories_match(pool, coco.categories, coco.category_count, names, dataset, err) &&
              make_room_for_boxes(&coco, err) && read_annotations(&coco, annotations, err);
    json_decref(json);
    return ok || fail_within(err, "%s", path);
}
