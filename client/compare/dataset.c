#include "client/compare/dataset.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/wording.h"
#include "client/package/ti_config.h"
#include "engine/image/picture.h"

struct reader {
    struct pool *pool;
    const struct labels *labels;
    size_t class_count;
    struct dataset *dataset;
};

static bool add(const struct reader *reader, const char *path, size_t class_index,
                struct error *err)
{
    struct dataset *dataset = reader->dataset;
    if (dataset->count == dataset->capacity) {
        dataset->capacity = MAX(2 * dataset->capacity, 256);
        struct sample *larger = POOL_NEW(reader->pool, struct sample, dataset->capacity, err);
        if (!larger)
            return false;
        if (dataset->count)
            memcpy(larger, dataset->samples, dataset->count * sizeof *larger);
        dataset->samples = larger;
    }
    dataset->samples[dataset->count++] = (struct sample){path, class_index};
    return true;
}

static const char *skip_punctuation(const char *text)
{
    while (*text && (unsigned char)*text < 0x80 && !isalnum((unsigned char)*text))
        text++;
    return text;
}

/* A folder cannot be called "T-shirt/top", so letter case and punctuation do not count. */
static bool alike(const char *name, const char *label)
{
    for (;; name++, label++) {
        name = skip_punctuation(name);
        if (!*name && *label == ',') /* the first of a synset's names */
            return true;
        label = skip_punctuation(label);
        if (!*name || tolower((unsigned char)*name) != tolower((unsigned char)*label))
            return !*name && !*label;
    }
}

static bool find_class(const struct reader *reader, const char *name, size_t *index,
                       struct error *err)
{
    const struct label *labels = reader->labels->items;
    size_t count = MIN(reader->labels->count, reader->class_count);
    for (int loosely = 0; loosely < 2; loosely++) {
        for (*index = 0; *index < count; ++*index) {
            const struct label *label = &labels[*index];
            if ((label->id && strcasecmp(name, label->id) == 0) ||
                (label->name &&
                 (loosely ? alike(name, label->name) : strcmp(name, label->name) == 0)))
                return true;
        }
    }
    char *end;
    *index = strtoul(name, &end, 10);
    if (isdigit((unsigned char)*name) && strchr("_-. ", *end) && *index < reader->class_count)
        return true;
    struct nearest nearest = {name};
    for (size_t i = 0; i < count; i++)
        nearest_offer(&nearest, labels[i].name);
    return fail(err, ERR_INVALID_ARGUMENT,
                "'%.80s' is neither a label of the model nor an index below %zu; %s%.80s", name,
                reader->class_count,
                nearest.name ? "the nearest label is " : "give the labels with --labels FILE",
                nearest.name ? nearest.name : "");
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by `depth` */
static bool add_folder(const struct reader *reader, const char *folder, size_t class_index,
                       int depth, struct error *err)
{
    struct file_list files;
    bool ok = file_list_folder(reader->pool, folder, &files, err);
    for (size_t i = 0; ok && i < files.count; i++) {
        if (is_frame_file(files.paths[i]))
            ok = add(reader, files.paths[i], class_index, err);
        else if (depth > 0 && file_is_folder(files.paths[i]))
            ok = add_folder(reader, files.paths[i], class_index, depth - 1, err);
    }
    return ok;
}

static bool is_class_folder(const char *path)
{
    return file_is_folder(path) && strcmp(file_name(path), "__MACOSX") != 0;
}

/* "cat.jpg", "cat_12.jpg" or "3_0012.png". */
static bool add_named_picture(const struct reader *reader, const char *path, struct error *err)
{
    const char *name = file_name(path);
    char *stem = pool_copy(reader->pool, name, (size_t)(strrchr(name, '.') - name), err);
    size_t index;
    if (!stem)
        return false;
    bool numbered = stem[strspn(stem, "0123456789")] == '\0';
    if (!find_class(reader, stem, &index, err) || (numbered && !reader->labels->count)) {
        size_t length = strlen(stem);
        while (length && isdigit((unsigned char)stem[length - 1]))
            stem[--length] = '\0';
        if (!find_class(reader, stem, &index, err))
            return fail(err, ERR_INVALID_ARGUMENT,
                        "nothing tells the class of %s; put the pictures "
                        "in a folder for each class, or give a list of pictures and classes",
                        path);
    }
    return add(reader, path, index, err);
}

static bool read_folder(const struct reader *reader, const char *folder, struct error *err)
{
    struct file_list files;
    if (!file_list_folder(reader->pool, folder, &files, err))
        return false;
    size_t folders = 0, named = 0, index;
    for (size_t i = 0; i < files.count; i++) {
        folders += is_class_folder(files.paths[i]);
        named += is_class_folder(files.paths[i]) &&
                 find_class(reader, file_name(files.paths[i]), &index, err);
    }
    bool by_order = reader->dataset->by_order =
        !named && !reader->labels->count && folders == reader->class_count;
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.paths[i];
        if (!folders && is_frame_file(path) && !add_named_picture(reader, path, err))
            return false;
        if (!is_class_folder(path))
            continue;
        index = 0;
        for (size_t other = 0; by_order && other < files.count; other++)
            index += strcmp(files.paths[other], path) < 0 && is_class_folder(files.paths[other]);
        if (!by_order && !find_class(reader, file_name(path), &index, err))
            return fail_within(err, "%s", path);
        if (!add_folder(reader, path, index, 2, err))
            return false;
    }
    return true;
}

static char *strip(char *text)
{
    static const char around[] = " \t,;\"";
    text += strspn(text, around);
    for (size_t length = strlen(text); length && strchr(around, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Both the path and the class may hold blanks, so the path ends where a picture's name does. */
static char *cut_after_path(char *line)
{
    for (char *at = line; (at = strpbrk(at, " \t,;\"")); at++) {
        char separator = *at;
        *at = '\0';
        if (is_frame_file(line))
            return at + 1;
        *at = separator;
    }
    return NULL;
}

static bool read_list(const struct reader *reader, const char *path, struct error *err)
{
    struct text_lines lines = {text_read_file(reader->pool, path, err)};
    if (!lines.rest)
        return false;
    for (char *line; (line = text_next_line(&lines));) {
        line = strip(line);
        if (!*line || *line == '#')
            continue;
        char *class_name = cut_after_path(line);
        if (!class_name && !reader->dataset->count && !is_frame_file(line))
            continue; /* a title, or the names of the columns */
        size_t index;
        const char *picture =
            class_name ? ti_config_find_file(reader->pool, path, line, err) : NULL;
        if (!class_name)
            error_set(err, ERR_INVALID_ARGUMENT, "write a picture and then its class");
        if (!picture || !find_class(reader, strip(class_name), &index, err) ||
            !add(reader, picture, index, err))
            return fail_within(err, "%s: line %d", path, lines.number);
    }
    return true;
}

bool dataset_read(struct pool *pool, const char *path, const struct labels *labels,
                  size_t class_count, struct dataset *dataset, struct error *err)
{
    *dataset = (struct dataset){0};
    struct reader reader = {pool, labels, class_count, dataset};
    return (file_is_folder(path) ? read_folder : read_list)(&reader, path, err) &&
           (dataset->count || fail(err, ERR_NOT_FOUND,
                                   "%s has no labelled pictures; give a folder with a "
                                   "subfolder for each class, or a list of pictures and classes",
                                   path));
}
