#include "engine/postprocess/agreement.h"

#include <math.h>

#define SAME_BOX_OVERLAP 0.5
#define SAME_POINT_DISTANCE 0.02f

static bool has_box(const struct prediction *prediction, const struct found_box *wanted)
{
    for (size_t i = 0; i < prediction->box_count; i++) {
        const struct found_box *box = &prediction->boxes[i];
        if (box->label == wanted->label && box->score >= PREDICTION_USUAL_THRESHOLD &&
            box_overlap(box_of_found(box), box_of_found(wanted)) >= SAME_BOX_OVERLAP)
            return true;
    }
    return false;
}

/* A box that both have is counted from the first side only. */
static void add_boxes(struct agreement *agreement, const struct prediction *a,
                      const struct prediction *b)
{
    for (size_t i = 0; i < a->box_count && a->boxes[i].score >= AGREEMENT_CLEAR_SCORE; i++) {
        agreement->answers++;
        agreement->same += has_box(b, &a->boxes[i]);
    }
    for (size_t i = 0; i < b->box_count && b->boxes[i].score >= AGREEMENT_CLEAR_SCORE; i++)
        agreement->answers += !has_box(a, &b->boxes[i]);
}

static void add_cells(struct agreement *agreement, const struct prediction *a,
                      const struct prediction *b)
{
    agreement->answers += (uint64_t)a->mask_width * (uint64_t)a->mask_height;
    for (int64_t y = 0; y < a->mask_height; y++) {
        const uint8_t *row = a->mask + y * a->mask_width;
        const uint8_t *other = b->mask + y * b->mask_height / a->mask_height * b->mask_width;
        for (int64_t x = 0; x < a->mask_width; x++)
            agreement->same +=
                row[x] ==
                other[a->mask_width == b->mask_width ? x : x * b->mask_width / a->mask_width];
    }
}

/* Where a network sees no point, the slightest change moves its guess anywhere. */
static void add_points(struct agreement *agreement, const struct prediction *a,
                       const struct prediction *b)
{
    size_t both = MIN(a->point_count, b->point_count);
    agreement->answers += MAX(a->point_count, b->point_count) - both;
    for (size_t i = 0; i < both; i++) {
        struct found_point x = a->points[i], y = b->points[i];
        if (x.score < AGREEMENT_CLEAR_SCORE && y.score < AGREEMENT_CLEAR_SCORE)
            continue;
        agreement->answers++;
        agreement->same += hypotf(x.x - y.x, x.y - y.y) <= SAME_POINT_DISTANCE;
    }
}

static void add_values(struct agreement *agreement, const struct frame_output *reference,
                       const struct frame_output *other)
{
    size_t count = MIN(output_count(reference), output_count(other));
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        double wanted = output_at(reference, i), got = output_at(other, i);
        if (isinf(wanted) && got == wanted)
            continue;
        sum += wanted;
        squares += wanted * wanted;
        agreement->error += (got - wanted) * (got - wanted);
    }
    double variation = squares - (count > 1 ? sum * sum / (double)count : 0);
    agreement->variation +=
        MAX(variation, squares * AGREEMENT_LEAST_VARIATION * AGREEMENT_LEAST_VARIATION);
}

double agreement_error(struct agreement agreement)
{
    return agreement.error == 0 ? 0 : sqrt(agreement.error / agreement.variation);
}

void agreement_add(struct agreement *agreement, const struct prediction *a,
                   const struct prediction *b)
{
    if (a->kind != b->kind) {
        agreement->answers++;
    } else if (a->kind == PREDICTION_CLASSES) {
        agreement->answers++;
        agreement->same +=
            a->class_count && b->class_count && a->classes[0].index == b->classes[0].index;
    } else if (a->kind == PREDICTION_BOXES) {
        add_boxes(agreement, a, b);
    } else if (a->kind == PREDICTION_MASK) {
        add_cells(agreement, a, b);
    } else if (a->kind == PREDICTION_POINTS) {
        add_points(agreement, a, b);
    } else {
        add_values(agreement, &a->output, &b->output);
    }
}

double agreement_confidence(const struct prediction *classes)
{
    double best = classes->class_count ? classes->classes[0].score : NAN, sum = 0;
    if (classes->is_probability || isnan(best))
        return isnan(best) ? 1 : best;
    for (size_t i = 0; i < output_count(&classes->output); i++)
        sum += exp(output_at(&classes->output, i) - best);
    return 1 / sum;
}

const char *agreement_unit(enum prediction_kind kind)
{
    static const char *const units[PREDICTION_KIND_COUNT] = {[PREDICTION_CLASSES] = "top-1",
                                                             [PREDICTION_BOXES] = "objects",
                                                             [PREDICTION_MASK] = "pixels",
                                                             [PREDICTION_POINTS] = "points"};
    return units[kind];
}
