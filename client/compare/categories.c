#include "client/compare/categories.h"

#include <string.h>

bool categories_match(struct pool *pool, struct category *categories, size_t count,
                      const struct class_names *names, struct dataset *dataset, struct error *err)
{
    const struct category *unknown = NULL;
    bool in_order = count == (names->class_count ? names->class_count : names->labels->count);
    for (struct category *each = categories; each < categories + count && !unknown; each++) {
        if (each->name && class_names_find_label(names, each->name, &each->label))
            continue;
        each->label = SIZE_MAX;
        unknown = each->is_unused && !in_order && names->labels->count ? NULL : each;
    }
    if (unknown && !in_order && names->labels->count)
        return class_names_refuse(names, unknown->name ? unknown->name : "", err);
    for (size_t i = 0; i < count; i++) {
        if (unknown && !in_order &&
            (uint64_t)categories[i].id >=
                (names->class_count ? names->class_count : CATEGORIES_MAX))
            return fail(err, ERR_INVALID_ARGUMENT,
                        "the labels have %zu classes, and the model %zu; give the model's names "
                        "with --labels FILE",
                        count, names->class_count);
        if (unknown)
            categories[i].label = in_order ? i : (size_t)categories[i].id;
        if (categories[i].label != SIZE_MAX)
            dataset->category_id_count = MAX(dataset->category_id_count, categories[i].label + 1);
    }
    if (!(dataset->category_ids = POOL_NEW(pool, int64_t, dataset->category_id_count, err)))
        return false;
    memset(dataset->category_ids, 0xff, dataset->category_id_count * sizeof(int64_t));
    for (size_t i = 0; i < count; i++)
        if (categories[i].label != SIZE_MAX)
            dataset->category_ids[categories[i].label] = categories[i].id;
    return true;
}
