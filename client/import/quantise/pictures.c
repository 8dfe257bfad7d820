#include "client/import/quantise/pictures.h"

#include "client/import/quantise/batch.h"
#include "client/import/quantise/inspect.h"
#include "client/import/quantise/profile.h"

enum {
    SAMPLE_BYTES = 256 << 20,
    HOLD_OUT_FROM = 5, /* with fewer pictures, none can be spared */
    HOLD_OUT_EVERY = 5,
    MOST_HELD_OUT = 32,
    MOST_VALIDATED = 200,
    LEAST_JUDGED = 8, /* frames */
};

#define VIEW_BIT(view) (1u << (view))

/* Whether item `index` of `total` is among `wanted` that are spread evenly. */
static bool is_picked(size_t index, size_t wanted, size_t total)
{
    return ((uint64_t)index + 1) * wanted / total > (uint64_t)index * wanted / total;
}

static void add_views(struct frame_choices *list, const struct frames *frames, size_t index,
                      unsigned views)
{
    for (enum view view = 0; view < VIEW_COUNT; view++)
        if (views & VIEW_BIT(view))
            list->items[list->count++] = (struct frame_choice){frames, index, view};
}

/* Ranges from pictures of one kind would not hold others, unless the user says there are none. */
static void choose_fitted(const struct frames *frames, size_t held_out, bool validated,
                          struct picture_plan *plan)
{
    struct import_pictures *summary = &plan->summary;
    unsigned views = VIEW_BIT(VIEW_PLAIN);
    if (summary->dull && !summary->flat)
        views |= VIEW_BIT(VIEW_VIVID);
    if (summary->few && !summary->flat && !summary->synthetic)
        views |= VIEW_BIT(VIEW_CLOSE);
    if ((summary->alike || summary->blurred) && !validated)
        views |= VIEW_BIT(VIEW_SYNTHETIC);
    size_t each = (size_t)__builtin_popcount(views), total = frames->count - held_out;
    uint64_t affordable =
        MIN(SAMPLE_BYTES / batch_frame_bytes(frames->net), PROFILE_MOST_SAMPLED) / each;
    size_t sampled = (size_t)CLAMP(affordable, 1, total);
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0, fitted = 0; i < frames->count; i++)
            if (!is_picked(i, held_out, frames->count) &&
                is_picked(fitted++, sampled, total) == (pass == 0))
                add_views(&plan->fitted, frames, i, views);
    plan->sampled = sampled * each;
    summary->calibrated_on = total;
}

/*
 * Pictures that share a shortcoming agree with each other whatever ordinary ones would do. So
 * unless the user has said what real input looks like, other views are judged too.
 */
static void choose_judged(const struct frames *frames, size_t held_out, struct picture_plan *plan)
{
    struct import_pictures *summary = &plan->summary;
    unsigned views = 0;
    if (summary->dull && !summary->flat)
        views |= VIEW_BIT(VIEW_VIVID);
    if ((summary->few || summary->alike) && !summary->flat && !summary->synthetic)
        views |= VIEW_BIT(VIEW_RECOLOURED);
    summary->judged_on = held_out ? held_out : frames->count;
    for (size_t i = 0; i < frames->count; i++)
        if (is_picked(i, summary->judged_on, frames->count)) {
            add_views(&plan->judged, frames, i, VIEW_BIT(VIEW_PLAIN));
            add_views(&plan->judged_views, frames, i, views);
        }
    if (!import_pictures_shortcoming(summary) || summary->synthetic)
        return;
    /* An index is the view's seed, and must not be one that was fitted. */
    size_t first = summary->alike || summary->blurred ? frames->count : 0;
    for (size_t i = first; i < first + LEAST_JUDGED; i++)
        add_views(&plan->judged_views, frames, i, VIEW_BIT(VIEW_SYNTHETIC));
}

bool picture_plan_make(struct pool *pool, const struct frames *calibration,
                       const struct frames *validation, struct picture_plan *plan,
                       struct error *err)
{
    size_t count = calibration->count, validated = MIN(validation->count, MOST_VALIDATED);
    size_t held_out =
        validated || count < HOLD_OUT_FROM ? 0 : MIN(count / HOLD_OUT_EVERY, MOST_HELD_OUT);
    *plan = (struct picture_plan){.summary = {.judged_on = validated,
                                              .held_out = held_out || validated,
                                              .synthetic = calibration->list_count == 0}};
    plan->fitted.items = POOL_NEW(pool, struct frame_choice, (uint64_t)count * VIEW_COUNT, err);
    plan->judged.items = POOL_NEW(pool, struct frame_choice, MOST_VALIDATED, err);
    plan->judged_views.items = POOL_NEW(pool, struct frame_choice, MOST_VALIDATED, err);
    if (!plan->fitted.items || !plan->judged_views.items || !plan->judged.items ||
        !inspect_pictures(calibration, &plan->summary, err))
        return false;
    choose_fitted(calibration, held_out, validated, plan);
    if (!validated)
        choose_judged(calibration, held_out, plan);
    for (size_t i = 0; i < validation->count; i++)
        if (is_picked(i, validated, validation->count))
            add_views(&plan->judged, validation, i, VIEW_BIT(VIEW_PLAIN));
    return true;
}
