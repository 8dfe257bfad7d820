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
    MADE_UP = 20,     /* frames that are fitted */
};

/* Synthetic pictures show no objects, so they say little of how far the last layers go. */
#define EVIDENCE_OF_MADE_UP 4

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

/* An index is the view's seed, so those that are judged on come before those that are fitted. */
static void add_synthetic(struct frame_choices *list, const struct frames *frames, size_t first,
                          size_t count)
{
    for (size_t i = first; i < first + count; i++)
        add_views(list, frames, i, VIEW_BIT(VIEW_SYNTHETIC));
}

static unsigned fitted_views(const struct import_pictures *summary)
{
    unsigned views = VIEW_BIT(VIEW_PLAIN);
    if (summary->dull && !summary->flat)
        views |= VIEW_BIT(VIEW_VIVID);
    if (summary->few && !summary->flat && !summary->synthetic)
        views |= VIEW_BIT(VIEW_CLOSE);
    return views;
}

/* The sample comes first, with its share of the synthetic pictures spread among the real ones. */
static void choose_fitted(const struct frames *frames, size_t held_out, bool adds_synthetic,
                          struct picture_plan *plan)
{
    unsigned views = fitted_views(&plan->summary);
    size_t each = (size_t)__builtin_popcount(views), total = frames->count - held_out;
    size_t made_up = adds_synthetic ? DIVIDE_UP((size_t)MADE_UP, each) : 0, added = 0;
    size_t affordable =
        (size_t)MIN(SAMPLE_BYTES / batch_frame_bytes(frames->net), PROFILE_MOST_SAMPLED) / each;
    size_t sampled_made_up = MIN(made_up, affordable / 2);
    size_t sampled = CLAMP(affordable - sampled_made_up, 1, total);
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0, fitted = 0, taken = 0; i < frames->count; i++) {
            if (is_picked(i, held_out, frames->count) ||
                is_picked(fitted++, sampled, total) != (pass == 0))
                continue;
            add_views(&plan->fitted, frames, i, views);
            for (taken++; pass == 0 && added < taken * sampled_made_up / sampled; added++)
                add_synthetic(&plan->fitted, frames, LEAST_JUDGED + added * each, each);
        }
    add_synthetic(&plan->fitted, frames, LEAST_JUDGED + added * each, (made_up - added) * each);
    plan->sampled = (sampled + sampled_made_up) * each;
    plan->views = each;
    plan->summary.calibrated_on = total;
    plan->summary.made_up = made_up * each;
    bool are_one_kind = plan->summary.alike || plan->summary.unusual;
    plan->evidence =
        adds_synthetic ? (are_one_kind ? 1 : (double)total) + EVIDENCE_OF_MADE_UP : (double)total;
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
    if (import_pictures_shortcoming(summary) && !summary->synthetic)
        add_synthetic(&plan->judged_views, frames, 0, LEAST_JUDGED);
}

bool picture_plan_make(struct pool *pool, const struct frames *calibration,
                       const struct frames *validation, enum synthetic_use use,
                       struct picture_plan *plan, struct error *err)
{
    size_t count = calibration->count, validated = MIN(validation->count, MOST_VALIDATED);
    size_t held_out =
        validated || count < HOLD_OUT_FROM ? 0 : MIN(count / HOLD_OUT_EVERY, MOST_HELD_OUT);
    *plan = (struct picture_plan){.summary = {.judged_on = validated,
                                              .held_out = held_out || validated,
                                              .synthetic = calibration->list_count == 0,
                                              .unusual = use == SYNTHETIC_ALWAYS}};
    const struct import_pictures *summary = &plan->summary;
    uint64_t most_fitted = ((uint64_t)count + MADE_UP) * VIEW_COUNT;
    if (!(plan->fitted.items = POOL_NEW(pool, struct frame_choice, most_fitted, err)) ||
        !(plan->judged.items = POOL_NEW(pool, struct frame_choice, MOST_VALIDATED, err)) ||
        !(plan->judged_views.items = POOL_NEW(pool, struct frame_choice, MOST_VALIDATED, err)) ||
        !(plan->probes.items = POOL_NEW(pool, struct frame_choice, LEAST_JUDGED, err)) ||
        !inspect_pictures(calibration, &plan->summary, err))
        return false;
    /* Ranges from pictures of one kind would not hold others, unless the user says there are none.
     */
    const struct net *net = calibration->net;
    bool may_add = use != SYNTHETIC_NEVER && !validated && !summary->synthetic && !summary->flat &&
                   !view_is_of_vector(&net->tensors[net->inputs[0]]);
    bool adds = may_add && (summary->few || summary->alike || summary->unusual);
    choose_fitted(calibration, held_out, adds, plan);
    if (may_add && (summary->unusual || !adds))
        add_synthetic(&plan->probes, calibration, 0, LEAST_JUDGED);
    if (!validated)
        choose_judged(calibration, held_out, plan);
    for (size_t i = 0; i < validation->count; i++)
        if (is_picked(i, validated, validation->count))
            add_views(&plan->judged, validation, i, VIEW_BIT(VIEW_PLAIN));
    return true;
}
