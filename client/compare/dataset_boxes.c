#include "client/compare/dataset_boxes.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "client/package/label_file.h"

enum { MOST_CLASSES = 1 << 20 };

bool categories_match(struct pool *pool, struct category *categories, size_t count,
                      const struct class_names *names, struct dataset *dataset, struct error *err)
{
    const struct category *unknown = NULL;
    for (struct category *each = categories; each < categories + count && !unknown; each++)
        if (!each->name || !class_names_find_label(names, each->name, &each->label))
            unknown = each;
    bool in_order = count == (names->class_count ? names->class_count : names->labels->count);
    if (unknown && !in_order && names->labels->count)
        return class_names_refuse(names, unknown->name ? unknown->name : "", err);
    for (size_t i = 0; i < count; i++) {
        if (unknown && !in_order &&
            (uint64_t)categories[i].id >= (names->class_count ? names->class_count : MOST_CLASSES))
            return fail(err, ERR_INVALID_ARGUMENT,
                        "the labels have %zu classes, and the model %zu; give the model's names "
                        "with --labels FILE",
                        count, names->class_count);
        if (unknown)
            categories[i].label = in_order ? i : (size_t)categories[i].id;
        dataset->category_id_count = MAX(dataset->category_id_count, categories[i].label + 1);
    }
    if (!(dataset->category_ids = POOL_NEW(pool, int64_t, dataset->category_id_count, err)))
        return false;
    memset(dataset->category_ids, 0xff, dataset->category_id_count * sizeof(int64_t));
    for (size_t i = 0; i < count; i++)
        dataset->category_ids[categories[i].label] = categories[i].id;
    return true;
}

struct yolo {
    struct pool *pool;
    const struct class_names *names;
    struct category *categories; /* NULL if the set does not name its classes */
    size_t class_count;
};

/* A class, and a box's centre and size or a polygon's corners. Further columns are key points. */
static bool read_box(const struct yolo *yolo, char *line, struct true_box *box, struct error *err)
{
    double values[5] = {0};
    struct true_box hull = {0, INFINITY, INFINITY, -INFINITY, -INFINITY};
    size_t count = 0;
    bool all_fractions = true;
    for (char *word; (word = strsep(&line, " \t,;"));) {
        double value;
        if (!*word)
            continue;
        if (!text_to_real(word, &value, err))
            return false;
        if (count < COUNT_OF(values))
            values[count] = value;
        all_fractions &= count == 0 || value <= 1.5;
        if (count > 0) {
            double *low = count % 2 ? &hull.left : &hull.top;
            double *high = count % 2 ? &hull.right : &hull.bottom;
            *low = fmin(*low, value);
            *high = fmax(*high, value);
        }
        count++;
    }
    bool is_polygon = count >= 7 && count % 2 == 1 && all_fractions;
    if (count < COUNT_OF(values) || (!is_polygon && fmin(values[3], values[4]) < 0) ||
        fmax(fmax(values[1], values[2]), fmax(values[3], values[4])) > 1.5)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "write a class, and then the centre's x and y, the width and the height as "
                    "fractions of the picture");
    if (values[0] != floor(values[0]) || values[0] < 0 || values[0] >= (double)yolo->class_count)
        return fail(err, ERR_INVALID_ARGUMENT, "class %g is not a whole number below %zu",
                    values[0], yolo->class_count);
    *box = is_polygon ? hull
                      : (struct true_box){0, values[1] - values[3] / 2, values[2] - values[4] / 2,
                                          values[1] + values[3] / 2, values[2] + values[4] / 2};
    box->label = yolo->categories ? yolo->categories[(size_t)values[0]].label : (size_t)values[0];
    return true;
}

static bool read_boxes(const struct yolo *yolo, const char *path, struct sample *sample,
                       struct error *err)
{
    struct text_lines lines = {text_read_file(yolo->pool, path, err)};
    size_t most = 1;
    for (const char *at = lines.rest; at && *at; at++)
        most += *at == '\n';
    if (!lines.rest || !(sample->boxes = POOL_NEW(yolo->pool, struct true_box, most, err)))
        return false;
    for (char *line; (line = text_next_line(&lines));)
        if (*line && *line != '#' &&
            !read_box(yolo, line, &sample->boxes[sample->box_count++], err))
            return fail_within(err, "%s: line %d", path, lines.number);
    return true;
}

/* Sets `*found` to the first of these files in `folder` that exists, unless it is set already. */
static bool find_file(struct pool *pool, const char *folder, const char *const *names,
                      const char **found, struct error *err)
{
    for (; *names && !*found; names++) {
        const char *path = pool_printf(pool, err, "%s/%s", folder, *names);
        if (!path)
            return false;
        *found = file_exists(path) ? path : NULL;
    }
    return true;
}

/* A set that names its classes can be scored on a model that numbers them otherwise. */
static bool read_class_list(struct yolo *yolo, struct dataset_place place, struct dataset *dataset,
                            struct error *err)
{
    static const char *const names[] = {"classes.txt", "labels/classes.txt", "../classes.txt",
                                        "../labels/classes.txt", NULL};
    const char *path = NULL;
    struct labels list;
    if ((place.truth && !find_file(yolo->pool, place.truth, names, &path, err)) ||
        !find_file(yolo->pool, place.path, names, &path, err))
        return false;
    if (!path || !yolo->names->labels->count)
        return true;
    if (!labels_read(yolo->pool, path, &list, err) ||
        !(yolo->categories = POOL_NEW(yolo->pool, struct category, list.count, err)))
        return false;
    yolo->class_count = list.count;
    for (size_t i = 0; i < list.count; i++)
        yolo->categories[i] = (struct category){(int64_t)i, list.items[i].name};
    return categories_match(yolo->pool, yolo->categories, list.count, yolo->names, dataset, err) ||
           fail_within(err, "%s", path);
}

/* A picture without a file of labels shows no object, as YOLO's tools have it. */
static bool read_yolo(struct pool *pool, struct dataset_place place,
                      const struct class_names *names, struct dataset *dataset, struct error *err)
{
    static const char *const folders[] = {"labels", "", NULL};
    struct yolo yolo = {pool, names, NULL, names->class_count ? names->class_count : MOST_CLASSES};
    bool any = false;
    for (int i = 0; i < place.pictures.count; i++) {
        const char *path;
        struct sample *sample = dataset_add(pool, dataset, place.pictures.items[i], err);
        if (!sample ||
            !dataset_find_companion(pool, place, sample->path, folders, ".txt", &path, err))
            return false;
        if (path && !((any || read_class_list(&yolo, place, dataset, err)) &&
                      read_boxes(&yolo, path, sample, err)))
            return false;
        any |= path != NULL;
    }
    dataset->count = any ? dataset->count : 0;
    return any || !place.truth ||
           fail(err, ERR_NOT_FOUND, "%s has no .txt file with the name of a picture in %s",
                place.truth, place.path);
}

bool dataset_read_boxes(struct pool *pool, struct dataset_place place,
                        const struct class_names *names, struct dataset *dataset, struct error *err)
{
    static const char *const usual[] = {"_annotations.coco.json", "annotations.json", NULL};
    *dataset = (struct dataset){0};
    if (!file_is_folder(place.path))
        return dataset_read_coco(pool, place.path, NULL, names, dataset, err);
    const char *coco = place.truth && !file_is_folder(place.truth) ? place.truth : NULL;
    if (!place.truth && !find_file(pool, place.path, usual, &coco, err))
        return false;
    return coco ? dataset_read_coco(pool, coco, place.path, names, dataset, err)
                : read_yolo(pool, place, names, dataset, err);
}
