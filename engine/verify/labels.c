/* A list of labels that is one too long or too short would shift every class. */
#include <string.h>
#include <strings.h>

#include "engine/postprocess/model_outputs.h"
#include "engine/postprocess/planes.h"
#include "engine/postprocess/prediction.h"
#include "engine/verify/verify.h"

enum { TI_MASK_CHANNELS = 8 };

/* What one output can name. */
struct classes {
    size_t count;
    bool has_background; /* in class 0, which lists often leave out */
    bool is_mask;
    bool may_be_padded; /* TI's segmenters have eight channels, however few classes */
};

/* ArgMax and DetectionOutput keep no dimension of classes, so their layers are asked. */
static struct classes classes_of_layer(const struct net *net, const struct frame_output *output)
{
    enum layer_type type =
        output->meaning == OUTPUT_DETECTIONS ? LAYER_DETECTION_OUTPUT : LAYER_ARGMAX;
    const struct layer *layer = output->layer >= 0 ? &net->layers[output->layer] : NULL;
    if (!layer || layer->type != type)
        return (struct classes){0};
    if (type == LAYER_ARGMAX)
        return (struct classes){(size_t)layer_input(net, layer, 0)->shape.c};
    return (struct classes){(size_t)layer->detection.classes, layer->detection.background == 0};
}

static struct classes classes_of(const struct net *net, const struct meta *meta,
                                 const struct frame_output *output, struct prediction_form form)
{
    struct classes classes = {form.label_count, meta->decode.decoder == DECODE_ULTRAFACE};
    if (!classes.count && meta->decode.decoder <= DECODE_MASK)
        classes = classes_of_layer(net, output);
    classes.is_mask = form.kind == PREDICTION_MASK;
    struct planes planes;
    if (classes.is_mask && form.label_count == 2 &&
        planes_of(output, &meta->decode, net->tensors[net->inputs[0]].shape, &planes))
        classes.has_background = planes.count == 1; /* the one plane scores the foreground */
    classes.may_be_padded =
        classes.is_mask && classes.count == TI_MASK_CHANNELS && !meta_is_calibrated(meta);
    return classes;
}

static bool is_among(const char *name, const char *const *words)
{
    for (; *words; words++)
        if (strcasecmp(name, *words) == 0)
            return true;
    return false;
}

static bool is_background(const struct label *label)
{
    static const char *const words[] = {"background", "__background__", "_background_", "dummy",
                                        "???",        "unlabeled",      "unlabelled",   NULL};
    return !label->name || is_among(label->name, words);
}

static bool is_heading(const struct label *label)
{
    static const char *const words[] = {"name",       "names",      "label",    "labels",
                                        "class",      "classes",    "category", "categories",
                                        "class_name", "class name", NULL};
    return label->name && (is_among(label->name, words) || strrchr(label->name, '\0')[-1] == ':');
}

static bool insert_background(struct pool *pool, struct labels *labels, struct error *err)
{
    struct label *items = POOL_NEW(pool, struct label, labels->count + 1, err);
    if (!items)
        return false;
    items[0].name = "background";
    memcpy(items + 1, labels->items, labels->count * sizeof *items);
    *labels = (struct labels){items, labels->count + 1};
    return true;
}

/* Whether the first label is surely none of the network's classes. */
static bool starts_too_early(struct classes classes, const struct labels *labels)
{
    const struct label *first = labels->items;
    bool is_one_too_long = labels->count == classes.count + 1;
    if (!is_one_too_long && !(classes.may_be_padded && labels->count < classes.count))
        return false;
    if (is_heading(first))
        return true;
    if (!is_background(first) || labels->count < 2)
        return false;
    if (!first->name && first[1].name && is_background(first + 1))
        return true; /* "1 background" */
    /* Class 0 of a mask may well be the background, with "void" as the line too many. */
    return is_one_too_long && !classes.has_background && !(classes.is_mask && first->name);
}

/* Tries the corrections that leave no doubt. `fits` stays false if there is none. */
static bool correct(struct pool *pool, struct classes classes, struct labels *labels, bool *fits,
                    struct error *err)
{
    const struct label *first = labels->items;
    bool is_short = labels->count < classes.count;
    if (starts_too_early(classes, labels)) {
        *labels = (struct labels){labels->items + 1, labels->count - 1};
        *fits = true;
    } else if (labels->count + 1 == classes.count && classes.has_background) {
        *fits = !is_heading(first);
        for (size_t i = 0; i < labels->count; i++)
            *fits &= !is_background(&labels->items[i]);
        return !*fits || insert_background(pool, labels, err);
    } else {
        /* The count cannot show a title here, but a background in second place does. */
        bool has_title = labels->count > 1 && first[1].name && is_background(first + 1);
        *fits = is_short && classes.may_be_padded && !has_title;
    }
    return true;
}

bool verify_labels(struct pool *pool, const struct net *net, struct meta *meta, struct error *err)
{
    struct frame_output items[NET_MAX_PORTS];
    struct frame_outputs outputs = model_outputs_describe(net, meta, items);
    const struct prediction_form *forms = prediction_forms(pool, outputs, meta, err);
    struct labels *labels = &meta->labels;
    if (!forms || !labels->count)
        return forms != NULL;

    /* Of several outputs, one must have these classes. */
    struct classes all[NET_MAX_PORTS];
    size_t expected = 0;
    for (int i = 0; i < outputs.count; i++) {
        all[i] = classes_of(net, meta, &items[i], forms[i]);
        /* Planes of scores become a mask only by having a label each. */
        if (forms[i].kind == PREDICTION_VALUES && meta->decode.decoder == DECODE_AUTO &&
            outputs.count == 1 && items[i].layer >= 0)
            all[i] = (struct classes){(size_t)items[i].dims[0], .is_mask = true};
        if (all[i].count == labels->count)
            return true;
        expected = expected ? expected : all[i].count;
    }
    bool fits = !expected;
    for (int i = 0; !fits && i < outputs.count; i++)
        if (all[i].count && !correct(pool, all[i], labels, &fits, err))
            return false;
    const char *first = labels_name(labels, 0), *last = labels_name(labels, labels->count - 1);
    return fits ||
           fail(err, ERR_INVALID_MODEL,
                "there are %zu labels, from '%.40s' to '%.40s', and the network has %zu classes; "
                "give one name for each class in its order, with any background class and no title",
                labels->count, first ? first : "", last ? last : "", expected);
}
