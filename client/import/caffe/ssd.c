/*
 * SSD heads. Caffe permutes each head to HWC, joins them all and takes the softmax before its
 * DetectionOutput. TIDL's takes the heads as they are, and has the priors as a table. So the heads
 * are traced back from the DetectionOutput, and flattened and joined afresh.
 */
#include "base/endian.h"
#include "client/import/caffe/caffe.h"

#include <math.h>

#include "engine/model/priors.h"

enum {
    MAX_SIZES = 16, /* of each kind in a PriorBox */
    MAX_BOXES = MAX_SIZES * (2 + 2 * MAX_SIZES),
    MAX_HEADS = 32,
    USUAL_KEEP_TOP_K = 200,
    CENTER_SIZE = 2,
};

struct prior_box {
    struct prior_head head; /* without its box_sizes */
    float boxes[MAX_BOXES][2];
    bool overhangs, clips; /* some pass the picture's edge; Caffe cuts them there */
};

static void add_box(struct prior_box *priors, double width, double height)
{
    float *box = priors->boxes[priors->head.priors++];
    box[0] = (float)width;
    box[1] = (float)height;
}

/* The aspect ratios other than 1, each once. Returns how many. */
static int read_ratios(struct caffe_layer *layer, float ratios[2 * MAX_SIZES])
{
    float given[MAX_SIZES];
    int given_count = settings_reals(&layer->s, layer->param, "aspect_ratio", given, MAX_SIZES);
    bool flip = settings_bool(&layer->s, layer->param, "flip", true);
    int count = 0;
    for (int i = 0; i < given_count; i++) {
        bool repeat = fabsf(given[i] - 1) < 1e-6F;
        for (int j = 0; j < count; j++)
            repeat |= fabsf(given[i] - ratios[j]) < 1e-6F;
        if (!repeat)
            ratios[count++] = given[i];
        if (!repeat && flip)
            ratios[count++] = 1 / given[i];
    }
    return count;
}

static bool read_boxes(struct caffe_layer *layer, struct prior_box *priors)
{
    float least[MAX_SIZES];
    float most[MAX_SIZES];
    float ratios[2 * MAX_SIZES];
    int sizes = settings_reals(&layer->s, layer->param, "min_size", least, MAX_SIZES);
    int max_sizes = settings_reals(&layer->s, layer->param, "max_size", most, MAX_SIZES);
    int ratio_count = read_ratios(layer, ratios);
    if (layer->s.failed)
        return false;
    if (sizes == 0 || (max_sizes && max_sizes != sizes))
        return fail(
            layer->b->err, ERR_INVALID_MODEL,
            "it has %d min_size and %d max_size; give at least one min_size, and a max_size "
            "for each or none",
            sizes, max_sizes);
    for (int i = 0; i < sizes; i++) {
        /* The SSD fork and caffe-jacinto hold both sizes in integers, and trained with those. */
        double size = truncf(least[i]);
        most[i] = max_sizes ? truncf(most[i]) : 0;
        add_box(priors, size, size);
        if (max_sizes)
            add_box(priors, sqrt(size * most[i]), sqrt(size * most[i]));
        for (int j = 0; j < ratio_count; j++)
            add_box(priors, size * sqrt((double)ratios[j]), size / sqrt((double)ratios[j]));
    }
    return true;
}

/* A setting given for both axes or for one, where 0 means absent. */
static float get_extent(struct caffe_layer *layer, const char *both, const char *one,
                        float otherwise)
{
    float value = settings_real(&layer->s, layer->param, one,
                                settings_real(&layer->s, layer->param, both, 0));
    return value != 0 ? value : otherwise;
}

static bool leaves_picture(const struct prior_box *priors)
{
    const struct prior_head *h = &priors->head;
    float across =
        MIN(h->offset * h->step_w, h->image_w - ((float)h->w - 1 + h->offset) * h->step_w);
    float down = MIN(h->offset * h->step_h, h->image_h - ((float)h->h - 1 + h->offset) * h->step_h);
    for (int i = 0; i < h->priors; i++)
        if (priors->boxes[i][0] / 2 > across || priors->boxes[i][1] / 2 > down)
            return true;
    return false;
}

const struct value *caffe_prior_box(struct caffe_layer *layer)
{
    struct builder *b = layer->b;
    struct shape map = dims_shape(layer->x->dims);
    struct shape picture = layer->bottoms.count == 2 ? dims_shape(layer->bottoms.items[1]->dims)
                                                     : b->graph->tensors[b->graph->inputs[0]].shape;
    struct prior_box *priors = SCRATCH(b, struct prior_box, 1);
    if (!priors)
        return NULL;
    struct prior_head *head = &priors->head;
    *head = (struct prior_head){.w = map.w, .h = map.h, .variance = {0.1F}};
    head->image_w = get_extent(layer, "img_size", "img_w", (float)picture.w);
    head->image_h = get_extent(layer, "img_size", "img_h", (float)picture.h);
    head->step_w = get_extent(layer, "step", "step_w", head->image_w / (float)map.w);
    head->step_h = get_extent(layer, "step", "step_h", head->image_h / (float)map.h);
    head->offset = settings_real(&layer->s, layer->param, "offset", 0.5F);
    priors->clips = settings_bool(&layer->s, layer->param, "clip", false);
    int variances = settings_reals(&layer->s, layer->param, "variance", head->variance, 4);
    if (!read_boxes(layer, priors))
        return NULL;
    priors->overhangs = leaves_picture(priors);
    if (variances == 2 || variances == 3)
        return invalid(b, "it has %d variances; give four, one or none", variances);
    for (int i = 1; variances < 4 && i < 4; i++)
        head->variance[i] = head->variance[0];
    if (b->size_changed && (head->image_w != (float)picture.w || head->image_h != (float)picture.h))
        return invalid(b,
                       "its priors are for a picture of %gx%g, so boxes would be wrong at this "
                       "size; change or remove its img_size, img_w and img_h",
                       head->image_w, head->image_h);

    struct dims dims = {3, {1, 2, INT64_C(4) * head->priors * map.w * map.h}};
    struct value *made =
        emit_unsupported(b, layer->bottoms, dims, "TIDL has priors only inside a DetectionOutput");
    if (made)
        made->priors = priors;
    return made;
}

static uint8_t *store_floats(uint8_t *at, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++, at += sizeof(float))
        store_le_float(at, values[i]);
    return at;
}

static bool write_prior_table(struct builder *b, struct value_list heads, struct node *node)
{
    size_t count = 1;
    for (int i = 0; i < heads.count; i++)
        count += PRIOR_HEAD_FIELDS + 2 * (size_t)heads.items[i]->priors->head.priors;
    uint8_t *at = pool_alloc(&b->graph->pool, count, sizeof(float), b->err);
    if (!at)
        return false;
    node->detection.priors = (struct params){at, count, sizeof(float)};
    at = store_floats(at, &(float){(float)heads.count}, 1);
    for (int i = 0; i < heads.count; i++) {
        const struct prior_box *priors = heads.items[i]->priors;
        const struct prior_head *h = &priors->head;
        const float fields[] = {(float)h->priors, (float)h->w, (float)h->h, h->image_w,
                                h->image_h,       h->step_w,   h->step_h,   h->offset};
        at = store_floats(at, fields, COUNT_OF(fields));
        at = store_floats(at, h->variance, COUNT_OF(h->variance));
        for (int p = 0; p < h->priors; p++)
            at = store_floats(at, priors->boxes[p], 2);
    }
    uint64_t total;
    return priors_validate(&node->detection.priors, &total, b->err);
}

static struct value_list parts_of(const struct value **value)
{
    return (*value)->parts.count ? (*value)->parts : (struct value_list){value, 1};
}

static bool any_overhangs(struct value_list heads, bool clips)
{
    for (int i = 0; i < heads.count; i++)
        if (heads.items[i]->priors->overhangs && heads.items[i]->priors->clips == clips)
            return true;
    return false;
}

/* Why the bottoms are not SSD heads as TIDL knows them; NULL if they are. */
static const char *wiring_obstacle(struct caffe_layer *layer, int32_t classes)
{
    const struct value **bottoms = layer->bottoms.items;
    struct value_list heads = parts_of(&bottoms[2]);
    if (layer->bottoms.count != 3)
        return "TIDL's takes three bottoms: offsets, scores and priors";
    if (bottoms[0]->softmax_width || bottoms[1]->softmax_width != classes)
        return "its scores must come from a Softmax over num_classes, which TIDL's has built in";
    for (int i = 0; i < heads.count; i++)
        if (!heads.items[i]->priors || i == MAX_HEADS)
            return "its priors must come from PriorBox layers, 32 at most";
    if (any_overhangs(heads, true) && any_overhangs(heads, false))
        return "some of its PriorBox layers have clip: true and others do not; all must agree";
    for (int which = 0; which < 2; which++) {
        struct value_list parts = parts_of(&bottoms[which]);
        if (parts.count != heads.count)
            return "it needs offsets, scores and a PriorBox for each head";
        for (int i = 0; i < parts.count; i++)
            if (!value_is_channels_last(layer->b, parts.items[i]))
                return "each head must reach it through a Permute with order 0, 2, 3, 1";
    }
    return NULL;
}

/* Flattens and joins the heads behind a bottom, under the names that the source has for that. */
static const struct value *join_heads(struct caffe_layer *layer, int which, int32_t per_prior)
{
    struct builder *b = layer->b;
    struct value_list parts = parts_of(&layer->bottoms.items[which]);
    struct value_list heads = parts_of(&layer->bottoms.items[2]);
    const struct value *flat[MAX_HEADS];
    struct source_step own = {b->layer, b->output};
    const char *own_type = b->type;
    const struct value *joined = NULL;
    int count = 0;
    for (b->type = "Flatten"; count < parts.count; count++) {
        const struct prior_head *head = &heads.items[count]->priors->head;
        const struct graph_tensor *origin = &b->graph->tensors[parts.items[count]->origin];
        int64_t channels = (int64_t)head->priors * per_prior;
        if (origin->shape.c != channels || origin->shape.h != head->h ||
            origin->shape.w != head->w) {
            error_set(b->err, ERR_INVALID_MODEL,
                      "'%s' is " SHAPE_FORMAT ", but the %d priors of '%s' need %lldx%dx%d",
                      origin->name, SHAPE_ARGS(origin->shape), (int)head->priors,
                      heads.items[count]->layer, (long long)channels, (int)head->h, (int)head->w);
            break;
        }
        b->layer = parts.items[count]->layer;
        b->output = parts.items[count]->name;
        flat[count] =
            emit_reshape(b, value_origin(b, parts.items[count]), (struct dims){2, {1, -1}});
        if (!flat[count])
            break;
    }
    if (count == parts.count && count > 1) {
        b->type = "Concat";
        b->layer = layer->bottoms.items[which]->join->layer;
        b->output = layer->bottoms.items[which]->join->name;
        joined = emit_concat(b, (struct value_list){flat, count}, 1);
    } else if (count == parts.count) {
        joined = flat[0];
    }
    step_end(b, &own);
    b->type = own_type;
    return joined;
}

static struct detection read_detection(struct caffe_layer *layer)
{
    struct caffe_settings *s = &layer->s;
    struct prototxt_field *param = layer->param;
    struct prototxt_field *nms = settings_block(s, param, "nms_param");
    struct detection detection = {0};
    detection.classes = settings_int(s, param, "num_classes", 0);
    detection.background = settings_int(s, param, "background_label_id", 0);
    detection.top_k = settings_int(s, nms, "top_k", -1);
    detection.keep_top_k = settings_int(s, param, "keep_top_k", -1);
    detection.confidence_threshold = settings_real(s, param, "confidence_threshold", 0);
    detection.nms_threshold = settings_real(s, nms, "nms_threshold", 0.3F);
    detection.eta = settings_real(s, nms, "eta", 1);
    detection.variance_encoded = settings_bool(s, param, "variance_encoded_in_target", false);
    detection.clips_boxes = settings_bool(s, param, "clip", false); /* OpenCV's */
    return detection;
}

const struct value *caffe_detection_output(struct caffe_layer *layer)
{
    static const char *const code_types[] = {"", "CORNER", "CENTER_SIZE", "CORNER_SIZE", NULL};
    struct builder *b = layer->b;
    struct node node = {NODE_DETECTION, .input_count = 2, .detection = read_detection(layer)};
    struct detection *detection = &node.detection;
    bool shared = settings_bool(&layer->s, layer->param, "share_location", true);
    bool fractions = settings_bool(&layer->s, layer->param, "normalized_bbox", true);
    int code_type = settings_choice(&layer->s, layer->param, "code_type", code_types, 1);
    if (layer->s.failed)
        return NULL;
    if (detection->classes < 1)
        return invalid(b, "its num_classes is %d; give a positive one", (int)detection->classes);
    if (detection->keep_top_k < 1) {
        detection->keep_top_k = USUAL_KEEP_TOP_K;
        if (!builder_warn(
                b, "layer '%s' sets no keep_top_k, which TIDL needs; the best %d boxes are kept",
                b->layer, USUAL_KEEP_TOP_K))
            return NULL;
    }
    struct dims dims = {4, {1, 1, detection->keep_top_k, DETECTION_ROW}};
    const char *obstacle =
        shared && fractions && code_type == CENTER_SIZE
            ? wiring_obstacle(layer, detection->classes)
            : "TIDL's needs code_type CENTER_SIZE, share_location and normalized_bbox";
    if (obstacle)
        return emit_refused(b, layer->bottoms, dims, reason_of(obstacle));

    const struct value *offsets = join_heads(layer, 0, 4);
    const struct value *scores = offsets ? join_heads(layer, 1, detection->classes) : NULL;
    if (!scores || !write_prior_table(b, parts_of(&layer->bottoms.items[2]), &node))
        return NULL;
    detection->clips_priors = any_overhangs(parts_of(&layer->bottoms.items[2]), true);
    node.inputs[0] = offsets->tensor;
    node.inputs[1] = scores->tensor;
    return emit_node(b, &node, dims, dims_shape(dims));
}
