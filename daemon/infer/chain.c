#include "daemon/infer/chain.h"

#include <string.h>

static bool is_class(const struct class_choice *choice, const struct labels *labels, size_t index)
{
    const char *label = labels_name(labels, index);
    return choice->label ? label && strcmp(label, choice->label) == 0
                         : (size_t)choice->index == index;
}

bool chain_check(const struct instance *detector, const struct model_request *then,
                 struct error *err)
{
    const struct labels *labels = &detector->meta.labels;
    const struct class_choice *choices = then->classes.items;
    if (detector->kind != PREDICTION_BOXES)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"then\" needs a detector, and \"%s\" gives %s; use \"regions\" or \"models\"",
                    detector->version->name, prediction_kind_name(detector->kind));
    for (int i = 0; i < then->classes.count; i++) {
        bool known = !choices[i].label;
        for (size_t index = 0; !known && index < labels->count; index++)
            known = is_class(&choices[i], labels, index);
        if (!known)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "then: \"%s\" has no class \"%.80s\"; `tidlctl show` lists its labels",
                        detector->version->name, choices[i].label);
    }
    return true;
}

static bool is_chosen(const struct model_request *then, const struct labels *labels, size_t index)
{
    const struct class_choice *choices = then->classes.items;
    for (int i = 0; i < then->classes.count; i++)
        if (is_class(&choices[i], labels, index))
            return true;
    return !choices;
}

bool chain_boxes(struct result *result, const struct model_request *then, struct instance *second,
                 struct chained_boxes *boxes, struct error *err)
{
    const struct prediction *found = result_prediction(result);
    *boxes =
        (struct chained_boxes){POOL_NEW(&result->pool, struct picture_rect, found->box_count, err),
                               POOL_NEW(&result->pool, int, found->box_count, err)};
    result->parts = POOL_NEW(&result->pool, struct result *, found->box_count, err);
    if (!boxes->parts || !boxes->places || !result->parts)
        return false;
    result->part_count = (int)found->box_count;
    result->boxes_output = (int)(found - result->predictions);
    result->then = second;
    second->references++;
    int most = then->max ? then->max : THEN_USUAL_MAX;
    for (size_t i = 0; i < found->box_count && boxes->count < most; i++) {
        struct pixel_box box = prediction_box_pixels(&found->boxes[i], &result->region);
        struct picture_rect part = {box.edges[0], box.edges[1], box.edges[2] - box.edges[0],
                                    box.edges[3] - box.edges[1]};
        if (part.width > 0 && part.height > 0 &&
            is_chosen(then, &result->instance->meta.labels, found->boxes[i].label)) {
            boxes->parts[boxes->count] = part;
            boxes->places[boxes->count++] = (int)i;
        }
    }
    return true;
}
