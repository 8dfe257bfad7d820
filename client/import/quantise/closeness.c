#include "client/import/quantise/closeness.h"

#include <math.h>

#include "client/import/quantise/frames.h"
#include "engine/run/runner.h"

/* An object counts from this score, and is found again by a box of its class with a bit less. */
#define OBJECT_SCORE 0.5f
#define FOUND_SCORE 0.4f
#define FOUND_OVERLAP 0.5f

enum { IMAGE, LABEL, SCORE, LEFT, TOP, RIGHT, BOTTOM };

struct trial {
    const struct lowered *lowered;
    struct float_runner *reference;
    struct runner *runner;
    size_t label_count;
};

static const float *reference_of(const struct trial *trial, int tensor)
{
    return float_runner_tensor(trial->reference, trial->lowered->graph_tensors[tensor]);
}

static double cosine_of(const struct trial *trial, int index)
{
    const struct tensor *tensor = &trial->lowered->net.tensors[index];
    const uint8_t *elements = trial->runner->run.tensors[index].data;
    const float *wanted = reference_of(trial, index);
    double product = 0, wanted_squares = 0, got_squares = 0;
    for (size_t i = 0; i < shape_count(tensor->shape); i++) {
        double got = element_value(tensor->dtype, elements[i]);
        product += got * wanted[i];
        wanted_squares += (double)wanted[i] * wanted[i];
        got_squares += got * got;
    }
    if (wanted_squares == 0 || got_squares == 0)
        return wanted_squares == got_squares;
    return product / sqrt(wanted_squares * got_squares);
}

static bool same_top(const struct trial *trial, int index)
{
    const struct tensor *tensor = &trial->lowered->net.tensors[index];
    const uint8_t *elements = trial->runner->run.tensors[index].data;
    const float *wanted = reference_of(trial, index);
    size_t wanted_top = 0, got_top = 0;
    for (size_t i = 1; i < shape_count(tensor->shape); i++) {
        if (wanted[i] > wanted[wanted_top])
            wanted_top = i;
        if (element_value(tensor->dtype, elements[i]) >
            element_value(tensor->dtype, elements[got_top]))
            got_top = i;
    }
    return wanted_top == got_top;
}

static void count_pixels(const struct trial *trial, struct closeness *closeness)
{
    size_t count = shape_count(trial->lowered->net.tensors[closeness->tensor].shape);
    const uint8_t *classes = trial->runner->run.tensors[closeness->tensor].data;
    const float *wanted = reference_of(trial, closeness->tensor);
    closeness->answers += count;
    for (size_t i = 0; i < count; i++)
        closeness->same_answers += (float)classes[i] == wanted[i];
}

static float overlap(const float *a, const float *b)
{
    float width = MIN(a[RIGHT], b[RIGHT]) - MAX(a[LEFT], b[LEFT]);
    float height = MIN(a[BOTTOM], b[BOTTOM]) - MAX(a[TOP], b[TOP]);
    if (width <= 0 || height <= 0)
        return 0;
    float areas =
        (a[RIGHT] - a[LEFT]) * (a[BOTTOM] - a[TOP]) + (b[RIGHT] - b[LEFT]) * (b[BOTTOM] - b[TOP]);
    return width * height / (areas - width * height);
}

static bool finds(const uint8_t *rows, int count, const float *object)
{
    for (int i = 0; i < count; i++) {
        float box[DETECTION_ROW];
        for (int j = 0; j < DETECTION_ROW; j++, rows += sizeof(float))
            box[j] = load_le_float(rows);
        if (box[IMAGE] >= 0 && box[LABEL] == object[LABEL] && box[SCORE] >= FOUND_SCORE &&
            overlap(box, object) >= FOUND_OVERLAP)
            return true;
    }
    return false;
}

static void count_objects(const struct trial *trial, struct closeness *closeness)
{
    int rows = trial->lowered->net.tensors[closeness->tensor].shape.h;
    const uint8_t *boxes = trial->runner->run.tensors[closeness->tensor].data;
    const float *object = reference_of(trial, closeness->tensor);
    for (int i = 0; i < rows; i++, object += DETECTION_ROW)
        if (object[IMAGE] >= 0 && object[SCORE] >= OBJECT_SCORE) {
            closeness->answers++;
            closeness->same_answers += finds(boxes, rows, object);
        }
}

/* Counts the answers of one frame, and returns its cosine. */
static double judge(const struct trial *trial, struct closeness *closeness)
{
    const struct net *net = &trial->lowered->net;
    const struct tensor *tensor = &net->tensors[closeness->tensor];
    const struct layer *layer = &net->layers[tensor->producer];
    if (layer->type == LAYER_DETECTION_OUTPUT) {
        closeness->answer_kind = "objects";
        count_objects(trial, closeness);
        return fmin(cosine_of(trial, layer->inputs[0]), cosine_of(trial, layer->inputs[1]));
    }
    if (layer->type == LAYER_ARGMAX) {
        closeness->answer_kind = "pixels";
        count_pixels(trial, closeness);
        return cosine_of(trial, layer->inputs[0]);
    }
    if (layer->type == LAYER_SOFTMAX || shape_count(tensor->shape) == trial->label_count) {
        closeness->answer_kind = "top-1";
        closeness->answers++;
        closeness->same_answers += same_top(trial, closeness->tensor);
    }
    return cosine_of(trial, closeness->tensor);
}

bool measure_closeness(struct import *import, const uint8_t *frames, size_t count,
                       struct import_progress progress, struct error *err)
{
    const struct net *net = import->net;
    const struct graph *source = &import->source.graph;
    struct pool pool = {0};
    struct trial trial = {import->lowered, float_runner_create(source, FLOAT_KEEP_ALL, err)};
    if (!trial.reference)
        return false;
    trial.label_count = import->meta.labels.count;
    trial.runner = runner_create(&pool, net, (struct runner_options){.keep_all = true}, err);
    for (int i = 0; i < net->output_count; i++)
        import->closeness[i] = (struct closeness){net->outputs[i], .worst_cosine = 1};
    for (size_t frame = 0; trial.runner && frame < count; frame++) {
        if (progress.report)
            progress.report(progress.context, "pictures compared", frame, count);
        feed_source(import->lowered, source, trial.reference, frames);
        float_runner_run(trial.reference);
        runner_run(trial.runner, frames);
        frames += net_frame_bytes(net);
        for (int i = 0; i < net->output_count; i++) {
            struct closeness *closeness = &import->closeness[i];
            double cosine = judge(&trial, closeness);
            closeness->cosine += cosine / (double)count;
            closeness->worst_cosine = MIN(closeness->worst_cosine, cosine);
        }
    }
    float_runner_destroy(trial.reference);
    pool_free(&pool);
    return trial.runner;
}

double least_cosine(const struct import *import)
{
    double least = 1;
    for (int i = 0; i < import->net->output_count; i++)
        least = MIN(least, import->closeness[i].cosine);
    return least;
}
