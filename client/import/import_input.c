/*
 * The network takes plain u8 pixels and normalises them itself, which loses nothing. Only TI's
 * import config can ask for TI's other way: s8 elements with the mean already taken off.
 */
#include "client/import/import_input.h"

#include <math.h>
#include <string.h>

enum { UNIT_Q = 256, TI_DEFAULT_Q = 255 };

static struct preprocess chosen_preprocess(const struct source *source,
                                           const struct import_options *options)
{
    bool from_ti = source->config && source->config->preprocess_type >= 0;
    bool caffe = strcmp(source->format, "Caffe") == 0;
    struct preprocess preprocess = from_ti ? preprocess_ti(source->config->preprocess_type)
                                           : preprocess_plain(caffe ? ORDER_BGR : ORDER_RGB);
    if (options->has_order && options->order != preprocess.order) {
        preprocess.order = options->order;
        preprocess.ti_type = -1;
    }
    if (options->fit != FIT_STRETCH)
        preprocess = (struct preprocess){-1, preprocess.order, options->fit,
                                         .to_element = preprocess.to_element};
    return preprocess;
}

/* Makes the elements fit their type. Returns the type. */
static enum dtype fit_elements(const struct import_config *config, struct preprocess *preprocess)
{
    bool takes_mean_off = preprocess->to_element.mean[0] != 0;
    bool is_signed = config && config->input_signed >= 0 ? config->input_signed : takes_mean_off;
    if (is_signed != takes_mean_off) {
        preprocess->ti_type = -1;
        for (int p = 0; p < PREPROCESS_PLANES; p++)
            preprocess->to_element.mean[p] = is_signed ? 128 : 0;
    }
    return is_signed ? DTYPE_S8 : DTYPE_U8;
}

void choose_input_format(const struct source *source, const struct import_options *options,
                         struct meta *meta, struct input_format *format)
{
    const struct import_config *config = source->config;
    struct preprocess preprocess = chosen_preprocess(source, options);
    struct normalisation seen = preprocess.to_element;
    format->dtype = fit_elements(config, &preprocess);
    /* TI's default of 255 stands for "as they are". */
    bool scaled = config && config->input_q > 0 && config->input_q != TI_DEFAULT_Q;
    for (int p = 0; p < PREPROCESS_PLANES; p++) {
        if (options->has_mean)
            seen.mean[p] = options->normalisation.mean[p];
        else if (format->dtype == DTYPE_S8)
            seen.mean[p] = preprocess.to_element.mean[p];
        if (options->has_scale)
            seen.scale[p] = options->normalisation.scale[p];
        else if (scaled)
            seen.scale[p] = (double)UNIT_Q / config->input_q;
    }

    /* Where it can, the input's Q carries the scale, and its real values are the model's own. */
    double q = round(UNIT_Q / fabs(seen.scale[0]));
    format->q = (int32_t)CLAMP(q, UNIT_Q, NET_MAX_Q);
    for (int p = 0; p < PREPROCESS_PLANES; p++) {
        format->gain[p] = seen.scale[p] / q_scale(format->q);
        format->offset[p] = (preprocess.to_element.mean[p] - seen.mean[p]) * seen.scale[p];
    }
    meta->has_preprocess = meta->has_source = true;
    meta->preprocess = preprocess;
    meta->source_input = seen;
}
