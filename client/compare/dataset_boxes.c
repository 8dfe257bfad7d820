/* Labels of boxes: finding them, and reading YOLO's text files. */
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "client/compare/categories.h"
#include "client/package/label_file.h"

struct yolo {
    struct pool *pool;
    const struct class_names *names;
    struct category *categories; /* NULL if the set does not name its classes */
    size_t class_count;

    /* Rows that could be a polygon, or a box followed by x and y of key points. */
    struct unsure_row *unsure;
    size_t unsure_count, unsure_length, like_points;
    bool lengths_differ;
    bool has_visibilities; /* a row of such a length is surely of key points */
};

struct unsure_row {
    struct true_box *box; /* which holds the row as a box, until it is known to be a polygon */
    struct true_box hull;
    struct unsure_row *next;
};

enum { BOX_COLUMNS = 5 };

#define MOST_FRACTION 1.5 /* a box may stick out of its picture */

/* Of the pairs of x and y from `first` on. Key points that are not labelled are at 0, 0. */
static struct true_box hull_of(const double *values, size_t first, size_t count, size_t step)
{
    struct true_box hull = {0, INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (const double *at = values + first; at + 1 < values + count; at += step)
        if (first < BOX_COLUMNS || at[0] != 0 || at[1] != 0)
            hull = (struct true_box){0, fmin(hull.left, at[0]), fmin(hull.top, at[1]),
                                     fmax(hull.right, at[0]), fmax(hull.bottom, at[1])};
    return hull;
}

/* Whether a box lies in the picture, and the points lie in it and around its middle. */
static bool surrounds(double low, double high, double first, double last)
{
    double size = high - low;
    return low > -0.02 && high < 1.02 &&
           (first > last || (first > low - size / 10 && last < high + size / 10 &&
                             fabs(first + last - low - high) / 2 < 0.4 * size));
}

/* A key point's visibility of 2 is no fraction. */
static bool could_be_polygon(const double *values, size_t count)
{
    for (size_t i = BOX_COLUMNS; i < count; i++)
        if (values[i] > MOST_FRACTION)
            return false;
    return count > BOX_COLUMNS && count % 2 == 1;
}

/* 3 if every third number after the box is a visibility of 0 or 1, and else 2. */
static size_t point_columns(const double *values, size_t count)
{
    for (size_t i = BOX_COLUMNS + 2; i < count; i += 3)
        if (values[i] != 0 && values[i] != 1)
            return 2;
    return (count - BOX_COLUMNS) % 3 ? 2 : 3;
}

/* Four corners whose diagonals halve each other. */
static bool is_rotated_box(const double *corners, size_t count)
{
    return count == 8 && fabs(corners[0] + corners[4] - corners[2] - corners[6]) < 0.01 &&
           fabs(corners[1] + corners[5] - corners[3] - corners[7]) < 0.01;
}

static bool add_unsure(struct yolo *yolo, const double *values, size_t count, struct true_box *box,
                       struct error *err)
{
    struct unsure_row row = {box, hull_of(values, 1, count, 2), yolo->unsure};
    struct true_box points = hull_of(values, BOX_COLUMNS, count, point_columns(values, count));
    row.hull.label = box->label;
    yolo->like_points += !is_rotated_box(values + 1, count - 1) &&
                         surrounds(box->left, box->right, points.left, points.right) &&
                         surrounds(box->top, box->bottom, points.top, points.bottom);
    yolo->lengths_differ |= yolo->unsure_count++ && count != yolo->unsure_length;
    yolo->unsure_length = count;
    return (yolo->unsure = pool_copy(yolo->pool, &row, sizeof row, err)) != NULL;
}

/* Every row of a set with key points has as many, and they lie within their boxes. */
static bool settle_polygons(const struct yolo *yolo, struct error *err)
{
    double share = (double)yolo->like_points / (double)MAX(yolo->unsure_count, 1);
    if (yolo->has_visibilities || yolo->lengths_differ)
        share = yolo->has_visibilities;
    if (share > 0.4 && share < 0.7)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the labels' rows of %zu numbers could be polygons, or boxes with key points; "
                    "give only the boxes, or COCO's JSON",
                    yolo->unsure_length);
    for (const struct unsure_row *row = yolo->unsure; row && share <= 0.4; row = row->next)
        *row->box = row->hull;
    return true;
}

/* A class, and then a box's centre and size, perhaps with more columns, or a polygon's corners. */
static bool read_box(struct yolo *yolo, char *line, double *values, struct true_box *box,
                     struct error *err)
{
    bool has_decimal_commas = !strchr(line, '.') && strstr(line, "0,") && strpbrk(line, " \t;");
    size_t count = 0;
    for (char *word; (word = strsep(&line, " \t,;"));)
        if (*word && !text_to_real(word, &values[count++], err))
            return false;
    bool is_unsure = count >= BOX_COLUMNS && could_be_polygon(values, count);
    if (count < BOX_COLUMNS || (has_decimal_commas && count > BOX_COLUMNS) ||
        (!is_unsure && fmin(values[3], values[4]) < 0) ||
        fmax(fmax(values[1], values[2]), fmax(values[3], values[4])) > MOST_FRACTION)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "write a class, and then the centre's x and y, the width and the height as "
                    "fractions of the picture, such as 0.25");
    if (values[0] != floor(values[0]) || values[0] < 0 || values[0] >= (double)yolo->class_count)
        return fail(err, ERR_INVALID_ARGUMENT, "class %g is not a whole number below %zu",
                    values[0], yolo->class_count);
    size_t label = (size_t)values[0];
    *box = (struct true_box){yolo->categories ? yolo->categories[label].label : label,
                             values[1] - values[3] / 2, values[2] - values[4] / 2,
                             values[1] + values[3] / 2, values[2] + values[4] / 2};
    yolo->has_visibilities |= !is_unsure && count > BOX_COLUMNS + 1 && count % 2 == 1;
    return !is_unsure || add_unsure(yolo, values, count, box, err);
}

static bool read_boxes(struct yolo *yolo, const char *path, struct sample *sample,
                       struct error *err)
{
    struct pool scratch = {0};
    struct text_lines lines = {text_read_file(&scratch, path, err)};
    size_t most = 1, length = 0;
    for (; lines.rest && lines.rest[length]; length++)
        most += lines.rest[length] == '\n';
    double *values = lines.rest ? POOL_NEW(&scratch, double, length / 2 + 1, err) : NULL;
    bool ok = values && (sample->boxes = POOL_NEW(yolo->pool, struct true_box, most, err));
    for (char *line; ok && (line = text_next_line(&lines));)
        ok = !line[strspn(line, " \t,;")] || *line == '#' ||
             read_box(yolo, line, values, &sample->boxes[sample->box_count++], err) ||
             fail_within(err, "%s: line %d", path, lines.number);
    pool_free(&scratch);
    return ok;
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
    struct yolo yolo = {pool, names, NULL,
                        names->class_count ? names->class_count : CATEGORIES_MAX};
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
    if (any)
        return settle_polygons(&yolo, err);
    return !place.truth ||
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
