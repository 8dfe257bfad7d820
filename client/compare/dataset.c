#include "client/compare/dataset.h"

#include <string.h>

#include "base/file.h"

struct sample *dataset_add(struct pool *pool, struct dataset *dataset, const char *path,
                           struct error *err)
{
    if (dataset->count == dataset->capacity) {
        dataset->capacity = MAX(2 * dataset->capacity, 256);
        struct sample *larger = POOL_NEW(pool, struct sample, dataset->capacity, err);
        if (!larger)
            return NULL;
        if (dataset->count)
            memcpy(larger, dataset->samples, dataset->count * sizeof *larger);
        dataset->samples = larger;
    }
    dataset->samples[dataset->count] = (struct sample){path, .id = (int64_t)dataset->count};
    return &dataset->samples[dataset->count++];
}

/* The last folder in a path that is named as data sets name that of their pictures; or NULL. */
static const char *pictures_folder_in(const char *path)
{
    static const char *const names[] = {"images/", "JPEGImages/"};
    const char *found = NULL;
    for (const char *at = path; *at; at++)
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if ((at == path || at[-1] == '/') && strncmp(at, names[i], strlen(names[i])) == 0)
                found = at;
    return found;
}

static bool try_path(struct pool *pool, const char *before, const char *folder, const char *rest,
                     const char *extension, const char **found, struct error *err)
{
    const char *dot = strrchr(file_name(rest), '.');
    int length = (int)(dot ? (size_t)(dot - rest) : strlen(rest));
    const char *path = pool_printf(pool, err, "%s%s%s%.*s%s", before, folder, *folder ? "/" : "",
                                   length, rest, extension);
    if (path && !*found && file_exists(path))
        *found = path;
    return path;
}

bool dataset_find_companion(struct pool *pool, struct dataset_place place, const char *picture,
                            const char *const *folders, const char *extension, const char **found,
                            struct error *err)
{
    *found = NULL;
    if (place.truth)
        return try_path(pool, "", place.truth, picture + strlen(place.path), extension, found,
                        err) &&
               try_path(pool, "", place.truth, file_name(picture), extension, found, err);
    const char *images = pictures_folder_in(picture);
    const char *before = pool_copy(pool, picture, images ? (size_t)(images - picture) : 0, err);
    bool ok = before;
    for (; ok && *folders && !*found; folders++)
        if (!**folders)
            ok = try_path(pool, "", "", picture, extension, found, err);
        else if (images)
            ok = try_path(pool, before, *folders, strchr(images, '/') + 1, extension, found, err);
    return ok;
}

bool dataset_read_masks(struct pool *pool, struct dataset_place place, struct dataset *dataset,
                        struct error *err)
{
    static const char *const folders[] = {"masks", "labels", "annotations", "SegmentationClass",
                                          NULL};
    *dataset = (struct dataset){0};
    const char *unmasked = NULL;
    for (int i = 0; i < place.pictures.count; i++) {
        const char *picture = place.pictures.items[i], *mask;
        if (!dataset_find_companion(pool, place, picture, folders, ".png", &mask, err))
            return false;
        /* The masks themselves are among the pictures of a set's top folder. */
        if (!mask && !unmasked &&
            (place.truth ? strncmp(picture, place.truth, strlen(place.truth)) != 0
                         : pictures_folder_in(picture) != NULL))
            unmasked = picture;
        if (!mask || (place.truth && strncmp(picture, place.truth, strlen(place.truth)) == 0))
            continue;
        struct sample *sample = dataset_add(pool, dataset, picture, err);
        if (!sample)
            return false;
        sample->mask_path = mask;
    }
    return !unmasked || (dataset->count == 0 && !place.truth) ||
           fail(err, ERR_NOT_FOUND,
                "%s has no mask; give it a PNG of the same name among the masks, or leave it out",
                unmasked);
}
