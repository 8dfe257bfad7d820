#include "engine/kernels/reference/detection.h"

#include "base/endian.h"
#include "engine/kernels/reference/layers.h"
#include "engine/model/box.h"
#include "engine/model/priors.h"

struct candidate {
    float score;
    uint32_t prior;
};

struct found {
    struct box box;
    float score;
    int32_t label;
};

/* A prior's scores are `stride` apart from `first`, and share these terms of their softmax. */
struct prior_scores {
    double greatest, sum;
    uint32_t first, stride, prior;
};

struct search {
    const struct detection *detection;
    size_t prior_count; /* of those that may pass the threshold */
    struct detection_input offsets, scores;

    double *powers; /* for bytes: e to the minus so many steps */
    struct prior_scores *priors;
    struct box *kept;    /* of the class in hand */
    struct found *found; /* of all classes, best first */
    struct candidate *heap;
    int32_t found_count;
};

static double raw_value(const struct detection_input *input, size_t i)
{
    if (input->dtype == DTYPE_F32)
        return ((const float *)input->data)[i];
    return element_value(input->dtype, ((const uint8_t *)input->data)[i]);
}

/* TI takes a step for 255 / q here, as in SoftMax, and not for 256 / q. */
static double real_value(const struct detection_input *input, size_t i)
{
    return input->dtype == DTYPE_F32 ? raw_value(input, i) : raw_value(input, i) * 255 / input->q;
}

static double class_power(const struct search *search, const struct prior_scores *prior, int32_t c)
{
    double below = prior->greatest - raw_value(&search->scores, prior->first + c * prior->stride);
    return search->scores.dtype == DTYPE_F32 ? arith_exp(-below) : search->powers[(int)below];
}

static void add_prior(struct search *search, uint32_t index, uint32_t first, uint32_t cells)
{
    uint32_t classes = (uint32_t)search->detection->classes;
    struct prior_scores *prior = &search->priors[search->prior_count++];
    *prior = (struct prior_scores){raw_value(&search->scores, first), 0, first, cells, index};
    for (uint32_t c = 1; c < classes; c++) {
        double score = raw_value(&search->scores, first + c * cells);
        prior->greatest = MAX(prior->greatest, score);
    }
    for (uint32_t c = 0; c < classes; c++)
        prior->sum += class_power(search, prior, (int32_t)c);
}

enum { STRETCH = 16, NO_MARGIN = 256 };

/* A class that is this many steps below the background cannot pass, as the softmax's sum is at
 * least 1. */
static int hopeless_margin(const struct search *search)
{
    const struct detection *detection = search->detection;
    int margin = NO_MARGIN;
    if (search->scores.dtype == DTYPE_F32 || detection->background < 0 ||
        detection->background >= detection->classes)
        return margin;
    while (margin > 0 && !((float)search->powers[margin - 1] > detection->confidence_threshold))
        margin--;
    return margin;
}

/* How far the background leads the best other class, in a stretch of cells. Most priors end here.
 */
static void find_leads(const struct search *search, uint32_t first, uint32_t cells,
                       uint8_t leads[STRETCH])
{
    const uint8_t *scores = (const uint8_t *)search->scores.data + first;
    const uint8_t *background = scores + (uint32_t)search->detection->background * cells;
    uint8_t flip = search->scores.dtype == DTYPE_S8 ? 0x80 : 0, best[STRETCH] = {0};
    for (int32_t c = 0; c < search->detection->classes; c++, scores += cells)
        for (int i = 0; scores != background && i < STRETCH; i++)
            best[i] = MAX(best[i], (uint8_t)(scores[i] ^ flip));
    for (int i = 0; i < STRETCH; i++)
        leads[i] = (uint8_t)(MAX((uint8_t)(background[i] ^ flip), best[i]) - best[i]);
}

/* Priors count by head, cell and then size, while a head's elements are planar. */
static void prepare_scores(struct search *search)
{
    for (int steps = 0; steps < 256 && search->scores.dtype != DTYPE_F32; steps++)
        search->powers[steps] = arith_exp(-steps * 255.0 / search->scores.q);

    int margin = hopeless_margin(search);
    uint32_t classes = (uint32_t)search->detection->classes, before = 0;
    struct prior_head head;
    for (size_t at = 0; priors_next(&search->detection->priors, &at, &head);) {
        uint32_t cells = (uint32_t)(head.w * head.h), sizes = (uint32_t)head.priors;
        for (uint32_t size = 0; size < sizes; size++) {
            uint32_t first = before * classes + size * classes * cells;
            for (uint32_t cell = 0; cell < cells; cell += STRETCH) {
                uint8_t leads[STRETCH] = {0};
                if (margin != NO_MARGIN && cell + STRETCH <= cells)
                    find_leads(search, first + cell, cells, leads);
                for (uint32_t i = 0; i < MIN(cells - cell, STRETCH); i++)
                    if (leads[i] < margin)
                        add_prior(search, before + (cell + i) * sizes + size, first + cell + i,
                                  cells);
            }
        }
        before += sizes * cells;
    }
}

/* Cuts one axis of a box to the picture. */
static void clip_extent(double *centre, double *size)
{
    double low = CLAMP(*centre - *size / 2, 0, 1), high = CLAMP(*centre + *size / 2, 0, 1);
    *centre = (low + high) / 2;
    *size = high - low;
}

static struct box decode_box(const struct search *search, uint32_t prior)
{
    struct prior_head head = {.priors = 1, .w = 1};
    uint32_t before = 0;
    for (size_t at = 0; priors_next(&search->detection->priors, &at, &head) &&
                        prior - before >= (uint32_t)(head.priors * head.w * head.h);)
        before += (uint32_t)(head.priors * head.w * head.h);
    int32_t size = (int32_t)(prior - before) % head.priors;
    int32_t cell = (int32_t)(prior - before) / head.priors;

    double d[4];
    for (int j = 0; j < 4; j++) {
        d[j] = real_value(&search->offsets, 4 * before + (size * 4 + j) * head.w * head.h + cell);
        d[j] *= search->detection->variance_encoded ? 1 : head.variance[j];
    }
    int32_t row = cell / head.w, column = cell % head.w;
    double w = (double)load_le_float(head.box_sizes + 8 * size) / head.image_w;
    double h = (double)load_le_float(head.box_sizes + 8 * size + 4) / head.image_h;
    double x = (column + (double)head.offset) * head.step_w / head.image_w;
    double y = (row + (double)head.offset) * head.step_h / head.image_h;
    if (search->detection->clips_priors) {
        clip_extent(&x, &w);
        clip_extent(&y, &h);
    }
    x += d[0] * w;
    y += d[1] * h;
    w *= arith_exp(d[2]);
    h *= arith_exp(d[3]);
    if (search->detection->clips_boxes) {
        clip_extent(&x, &w);
        clip_extent(&y, &h);
    }
    return (struct box){x - w / 2, y - h / 2, x + w / 2, y + h / 2};
}

static bool goes_first(struct candidate a, struct candidate b)
{
    return a.score > b.score || (a.score == b.score && a.prior < b.prior);
}

static void sift_down(struct candidate *heap, size_t count, size_t at)
{
    struct candidate moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && goes_first(heap[child + 1], heap[child]);
        if (!goes_first(heap[child], moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static size_t gather_candidates(struct search *search, int32_t label)
{
    /* This spares most divisions, which a DSP does in software. */
    const double surely_below = 0.999 * search->detection->confidence_threshold;
    size_t count = 0;
    for (uint32_t i = 0; i < search->prior_count; i++) {
        const struct prior_scores *prior = &search->priors[i];
        double power = class_power(search, prior, label);
        if (power < surely_below * prior->sum)
            continue;
        float score = (float)(power / prior->sum);
        if (score > search->detection->confidence_threshold)
            search->heap[count++] = (struct candidate){score, prior->prior};
    }
    for (size_t at = count / 2; at-- > 0;)
        sift_down(search->heap, count, at);
    return count;
}

/* False if the list is full of better ones. Ties go to what came first: lower class, then prior. */
static bool add_found(struct search *search, struct found found)
{
    int32_t room = search->detection->keep_top_k;
    if (search->found_count == room && !(found.score > search->found[room - 1].score))
        return false;
    search->found_count = MIN(search->found_count + 1, room);
    int32_t at = search->found_count - 1;
    for (; at > 0 && found.score > search->found[at - 1].score; at--)
        search->found[at] = search->found[at - 1];
    search->found[at] = found;
    return true;
}

static void suppress_within_class(struct search *search, int32_t label)
{
    const struct detection *detection = search->detection;
    size_t count = gather_candidates(search, label);
    size_t tries = detection->top_k > 0 ? MIN(count, (size_t)detection->top_k) : count;
    double limit = detection->nms_threshold;
    for (int32_t kept = 0; tries-- > 0 && kept < detection->keep_top_k;) {
        struct candidate best = search->heap[0];
        search->heap[0] = search->heap[--count];
        sift_down(search->heap, count, 0);

        struct box box = decode_box(search, best.prior);
        bool hidden = false;
        for (int32_t i = 0; i < kept && !hidden; i++)
            hidden = box_overlap(box, search->kept[i]) > limit;
        if (hidden)
            continue;
        if (!add_found(search, (struct found){box, best.score, label}))
            return;
        search->kept[kept++] = box;
        if (detection->eta < 1 && limit > 0.5)
            limit *= detection->eta;
    }
}

static void write_rows(const struct search *search, uint8_t *rows)
{
    for (int32_t i = 0; i < search->detection->keep_top_k; i++) {
        bool used = i < search->found_count;
        struct found f = used ? search->found[i] : (struct found){0};
        double row[DETECTION_ROW] = {used ? 0 : -1, f.label,     f.score,     f.box.left,
                                     f.box.top,     f.box.right, f.box.bottom};
        for (int j = 0; j < DETECTION_ROW; j++, rows += sizeof(float))
            store_le_float(rows, (float)row[j]);
    }
}

uint64_t detection_scratch_bytes(const struct detection *detection, size_t priors)
{
    return 256 * sizeof(double) +
           (uint64_t)priors * (sizeof(struct prior_scores) + sizeof(struct candidate)) +
           (uint64_t)detection->keep_top_k * (sizeof(struct box) + sizeof(struct found));
}

void detection_run(const struct detection *detection, size_t priors, struct detection_input offsets,
                   struct detection_input scores, void *scratch, uint8_t *rows)
{
    struct search search = {detection, 0, offsets, scores, .powers = scratch};
    search.priors = (void *)(search.powers + 256);
    search.kept = (void *)(search.priors + priors);
    search.found = (void *)(search.kept + detection->keep_top_k);
    search.heap = (void *)(search.found + detection->keep_top_k);

    prepare_scores(&search);
    for (int32_t label = 0; label < detection->classes; label++)
        if (label != detection->background)
            suppress_within_class(&search, label);
    write_rows(&search, rows);
}

static struct detection_input input_of(const struct layer_call *call, int i)
{
    return (struct detection_input){call->in[i], call_input(call, i)->dtype, call->input_qs[i]};
}

static void run_detection(struct layer_call *call)
{
    detection_run(&call->layer->detection, shape_count(call_input(call, 0)->shape) / 4,
                  input_of(call, 0), input_of(call, 1), call->scratch, call->out[0]);
}

struct kernel reference_detection(const struct net *net, const struct layer *layer)
{
    size_t priors = shape_count(layer_input(net, layer, 0)->shape) / 4;
    return (struct kernel){run_detection, detection_scratch_bytes(&layer->detection, priors)};
}
