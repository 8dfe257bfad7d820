/*
 * The network takes plain u8 pixels and normalises them itself, which loses nothing. Only TI's
 * import config can ask for TI's other way: s8 elements with the mean already taken off.
 */
#include "client/import/import_input.h"

#include <math.h>
#include <string.h>

#include "client/import/presets.h"

enum { UNIT_Q = 256, TI_DEFAULT_Q = 255, SIGNED_MEAN = 128 };

int input_tensor(const struct graph *graph, int index)
{
    const struct node *node = graph->nodes;
    while (node->type != NODE_INPUT || index-- > 0)
        node++;
    return node->outputs[0];
}

static void set_all(double *values, double value)
{
    for (int p = 0; p < PREPROCESS_PLANES; p++)
        values[p] = value;
}

static void follow_preprocess_type(const struct import_config *config, struct input_choice *choice)
{
    int type = config->preprocess_type;
    if (type >= 0 && type < TI_PREPROCESS_TYPES)
        choice->preprocess = preprocess_ti(type);
    if (type == TI_PREPROCESS_CENTRED || type == TI_PREPROCESS_TORCHVISION)
        choice->preprocess.order = ORDER_RGB;
    if (type == TI_PREPROCESS_CENTRED)
        set_all(choice->preprocess.to_element.mean, SIGNED_MEAN);
    choice->seen = choice->preprocess.to_element;
    if (type == TI_PREPROCESS_TORCHVISION)
        choice->seen =
            (struct normalisation){{123.68, 116.28, 103.53}, {1 / 58.395, 1 / 57.12, 1 / 57.375}};
    if (type == TI_PREPROCESS_CUSTOM)
        choice->seen = config->normalisation;
}

static void follow_config(const struct import_config *config, struct input_choice *choice)
{
    follow_preprocess_type(config, choice);
    struct preprocess *preprocess = &choice->preprocess;
    bool normalises = config->preprocess_type >= TI_PREPROCESS_TORCHVISION;
    bool takes_mean_off = preprocess->to_element.mean[0] != 0;
    /* TI's tool takes a raw sample as signed. Its pictures are so only with a mean taken off. */
    bool is_signed = config->input_signed >= 0
                         ? config->input_signed
                         : takes_mean_off || (config->raw_sample && !normalises);
    if (is_signed != takes_mean_off) {
        preprocess->ti_type = -1;
        set_all(preprocess->to_element.mean, is_signed ? SIGNED_MEAN : 0);
    }
    if (is_signed && !normalises)
        choice->seen = preprocess->to_element;
    /* TI's default of 255 stands for "as they are". */
    if (config->input_q > 0 && config->input_q != TI_DEFAULT_Q && !normalises)
        set_all(choice->seen.scale, (double)UNIT_Q / config->input_q);
    choice->format.dtype = is_signed ? DTYPE_S8 : DTYPE_U8;
}

/* Where it can, the input's Q carries the scale, and its real values are the model's own. */
static void choose_format(struct input_choice *choice)
{
    const struct normalisation *seen = &choice->seen;
    struct input_format *format = &choice->format;
    double q = round(UNIT_Q / fabs(seen->scale[0]));
    format->q = (int32_t)CLAMP(q, UNIT_Q, NET_MAX_Q);
    for (int p = 0; p < PREPROCESS_PLANES; p++) {
        format->gain[p] = seen->scale[p] / q_scale(format->q);
        format->offset[p] =
            (choice->preprocess.to_element.mean[p] - seen->mean[p]) * seen->scale[p];
    }
}

static bool differ(const double *values)
{
    return values[0] != values[1] || values[1] != values[2];
}

bool input_choose(const struct source *source, int tensor, const struct input_flags *flags,
                  struct input_choice *choice, struct error *err)
{
    const struct graph_tensor *input = &source->graph.tensors[tensor];
    const struct source_description *described = &source->description;
    bool caffe = strcmp(source->format, "Caffe") == 0;
    *choice = (struct input_choice){preprocess_plain(caffe ? ORDER_BGR : ORDER_RGB),
                                    described->has_normalisation ? described->normalisation
                                                                 : NORMALISATION_NONE,
                                    described->has_normalisation || source->config};
    choice->preprocess.fit = described->fit;
    choice->preprocess.pad = described->pad;
    if (source->config)
        follow_config(source->config, choice);
    if (!input_flags_apply(flags, input->name, input->shape, choice, err))
        return false;
    if (input->shape.c > PREPROCESS_PLANES &&
        (differ(choice->seen.mean) || differ(choice->seen.scale)))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "input %s has %d planes, and a mean or scale for each of three; give one of "
                    "each for all planes",
                    input->name, (int)input->shape.c);
    choose_format(choice);
    return true;
}

bool input_check_stated(const struct input_choice *choice, const char *name, struct error *err)
{
    if (choice->is_stated)
        return true;
    struct buffer list = {0};
    presets_describe(&list);
    error_set(err, ERR_INVALID_ARGUMENT,
              "nothing says how the pixels of input %.80s were normalised in training, and a wrong "
              "guess would go unnoticed; give --mean and --scale, or a --preset:%s",
              name, buffer_text(&list));
    buffer_free(&list);
    return false;
}

bool input_check_plausible(const struct input_choice *choice, struct error *err)
{
    double mean = fabs(choice->seen.mean[0]), scale = fabs(choice->seen.scale[0]);
    if (mean > 0 && mean < 1)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "a mean of %g is for pixels from 0 to 1, but here they run to 255; give --mean "
                    "%g and --scale 1/(255 x the standard deviation), or a --preset",
                    mean, mean * 255);
    return scale <= 2 ||
           fail(err, ERR_INVALID_ARGUMENT,
                "a scale of %g takes pixels to %.0f, as it multiplies values from 0 to 255; give "
                "--scale 1/(the standard deviation in those), or a --preset",
                scale, scale * 255);
}
