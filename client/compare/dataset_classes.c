#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "client/compare/dataset.h"
#include "client/package/ti_config.h"
#include "client/pictures/picture_file.h"
#include "engine/image/picture.h"

#define DELIMITERS "\t,;"

struct class_reader {
    struct pool *pool;
    struct dataset_place place;
    const struct class_names *names;
    struct dataset *dataset;
    int class_column; /* counted from the one after the picture's */
};

static bool add(const struct class_reader *reader, const char *path, size_t class_index,
                struct error *err)
{
    struct sample *sample = dataset_add(reader->pool, reader->dataset, path, err);
    if (sample)
        sample->class_index = class_index;
    return sample;
}

/* "cat.jpg", "cat_12.jpg", "3_0012.png" or "n01440764_18.JPEG"; but "0012.png" is only a frame. */
static bool class_of_file(const struct class_names *names, char *stem, size_t *index)
{
    *strrchr(stem, '.') = '\0';
    if (stem[strspn(stem, "0123456789")] == '\0')
        return class_names_find_label(names, stem, index);
    if (class_names_find(names, stem, index))
        return true;
    for (size_t length = strlen(stem); isdigit((unsigned char)stem[length - 1]);)
        stem[--length] = '\0';
    if (class_names_find_label(names, stem, index))
        return true;
    stem[strcspn(stem, "_")] = '\0';
    return class_names_find_label(names, stem, index) && names->labels->items[*index].id &&
           strcasecmp(names->labels->items[*index].id, stem) == 0;
}

static bool read_named_pictures(const struct class_reader *reader, struct error *err)
{
    const char *unnamed = NULL;
    for (int i = 0; i < reader->place.pictures.count; i++) {
        const char *path = reader->place.pictures.items[i];
        char *stem = pool_printf(reader->pool, err, "%s", file_name(path));
        size_t index;
        if (!stem)
            return false;
        if (!strchr(stem + 1, '.') || !class_of_file(reader->names, stem, &index))
            unnamed = unnamed ? unnamed : path;
        else if (!add(reader, path, index, err))
            return false;
    }
    return !unnamed || reader->dataset->count == 0 ||
           fail(err, ERR_INVALID_ARGUMENT,
                "nothing tells the class of %s; put the pictures in a folder for each class, or "
                "give a list of pictures and classes",
                unnamed);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The folder that a picture is in, or below, right inside the set's; NULL if there is none. */
static bool class_folder_of(const struct class_reader *reader, const char *picture,
                            const char **folder, struct error *err)
{
    const char *start = picture + strlen(reader->place.path);
    start += strspn(start, "/");
    const char *end = strchr(start, '/');
    *folder = end ? pool_copy(reader->pool, start, (size_t)(end - start), err) : NULL;
    return !end || *folder;
}

static bool is_synset(const char *name)
{
    return name[0] == 'n' && strspn(name + 1, "0123456789") == 8 && !name[9];
}

static bool read_class_folders(const struct class_reader *reader, const char **folders,
                               size_t count, struct error *err)
{
    size_t named = 0, synsets = 0, index;
    for (size_t i = 0; i < count; i++) {
        named += class_names_find(reader->names, folders[i], &index);
        synsets += is_synset(folders[i]);
    }
    /* Every framework numbers ImageNet's classes in the order of their synsets. */
    bool by_order = !named && !reader->names->labels->count && count == reader->names->class_count;
    reader->dataset->by_order = by_order && synsets < count;
    for (size_t i = 0; i < count && !by_order; i++)
        if (!class_names_find(reader->names, folders[i], &index))
            return class_names_refuse(reader->names, folders[i], err) ||
                   fail_within(err, "%s/%s", reader->place.path, folders[i]);
    qsort(folders, count, sizeof *folders, by_name);
    for (int i = 0; i < reader->place.pictures.count; i++) {
        const char *path = reader->place.pictures.items[i], *folder;
        if (!class_folder_of(reader, path, &folder, err))
            return false;
        if (!folder) /* such as a cover beside the classes' folders */
            continue;
        if (by_order)
            index =
                (size_t)((const char **)bsearch(&folder, folders, count, sizeof folder, by_name) -
                         folders);
        else
            class_names_find(reader->names, folder, &index);
        if (!add(reader, path, index, err))
            return false;
    }
    return true;
}

static bool read_folder(const struct class_reader *reader, struct error *err)
{
    struct file_list files;
    if (!file_list_folder(reader->pool, reader->place.path, &files, err))
        return false;
    size_t folders = 0;
    for (size_t i = 0; i < files.count; i++)
        if (file_is_folder(files.paths[i]))
            files.paths[folders++] = file_name(files.paths[i]);
    return folders ? read_class_folders(reader, files.paths, folders, err)
                   : read_named_pictures(reader, err);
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
        if (picture_file_has_frames(line)) {
            char *rest = at + 1 + strspn(at + 1, " ");
            return rest + (!strchr(DELIMITERS, separator) && *rest && strchr(DELIMITERS, *rest));
        }
        *at = separator;
    }
    return NULL;
}

/* Cuts the next column, which may be quoted, out of `*rest`. That is NULL after the last. */
static char *next_column(char **rest)
{
    char *start = *rest + strspn(*rest, " ");
    char *quote = *start == '"' ? strchr(start + 1, '"') : NULL;
    *rest = quote ? quote : start;
    strsep(rest, DELIMITERS);
    return strip(start);
}

static void read_header(struct class_reader *reader, char *line)
{
    static const char *const names[] = {"class", "label", "category", "target"};
    for (int column = -1; line; column++) {
        const char *name = next_column(&line);
        for (size_t i = 0; column >= 0 && i < COUNT_OF(names); i++)
            if (strncasecmp(name, names[i], strlen(names[i])) == 0) {
                reader->class_column = column;
                return;
            }
    }
}

/* Between blanks, nothing tells a label's last word from a further column. */
static bool class_of_line(const struct class_reader *reader, char *rest, size_t *index,
                          struct error *err)
{
    if (reader->class_column == 0 && !strchr(DELIMITERS, *rest) &&
        class_names_find_label(reader->names, rest, index))
        return true;
    char *name = NULL;
    for (int i = 0; i <= reader->class_column; i++)
        name = rest ? next_column(&rest) : NULL;
    char *words = name ? pool_printf(reader->pool, err, "%s", name) : NULL;
    if (!words)
        return fail(err, ERR_INVALID_ARGUMENT, "the column of the class is missing");
    for (char *blank; !class_names_find(reader->names, words, index); *blank = '\0')
        if (!(blank = strrchr(words, ' ')))
            return class_names_refuse(reader->names, name, err);
    return true;
}

static bool read_list(struct class_reader *reader, const char *path, struct error *err)
{
    struct text_lines lines = {text_read_file(reader->pool, path, err)};
    if (!lines.rest)
        return false;
    for (char *line; (line = text_next_line(&lines));) {
        line = strip(line);
        if (!*line || *line == '#')
            continue;
        char *rest = cut_after_path(line);
        if (!rest && !reader->dataset->count && !picture_file_has_frames(line)) {
            read_header(reader, line); /* or a title */
            continue;
        }
        size_t index;
        const char *picture = rest ? ti_config_find_file(reader->pool, path, line, err) : NULL;
        if (!rest)
            error_set(err, ERR_INVALID_ARGUMENT, "write a picture and then its class");
        if (!picture || !class_of_line(reader, rest, &index, err) ||
            !add(reader, picture, index, err))
            return fail_within(err, "%s: line %d", path, lines.number);
    }
    return reader->dataset->count ||
           fail(err, ERR_NOT_FOUND, "%s lists no pictures; write one and its class on each line",
                path);
}

bool dataset_read_classes(struct pool *pool, struct dataset_place place,
                          const struct class_names *names, struct dataset *dataset,
                          struct error *err)
{
    *dataset = (struct dataset){0};
    struct class_reader reader = {pool, place, names, dataset};
    return file_is_folder(place.path) && !place.truth
               ? read_folder(&reader, err)
               : read_list(&reader, place.truth ? place.truth : place.path, err);
}
