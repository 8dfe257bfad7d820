#include "client/cli/import/advice.h"

#include "client/compare/report.h"

static bool compare_failed_frames(struct pool *pool, const struct import *import,
                                  struct comparison *comparison, struct error *err)
{
    bool ok = true;
    for (size_t at = 0; ok && at < import->failed_frames.size; at += net_frame_bytes(import->net)) {
        struct pool scratch = {0};
        struct trace trace;
        ok = trace_run(&scratch, import->net, &import->meta, RANGE_STORED,
                       import->failed_frames.data + at, &trace, err) &&
             compare_with_float(pool, &import->source.graph, NULL, &trace, import->net, comparison,
                                err);
        pool_free(&scratch);
    }
    return ok;
}

static const char *remedy_for(const struct import *import, const struct compared_layer *layer)
{
    const struct evidence *evidence = layer ? &layer->evidence : &(struct evidence){0};
    if (import->verdict.by_views)
        return "calibrate on 20 or more varied pictures like the real input, or if these are like "
               "it, name some with --validate";
    if (import->weight_bits < IMPORT_MAX_WEIGHT_BITS &&
        evidence->clipping + evidence->rounding < 0.5)
        return import->weight_bits < 8 ? "give more --weight-bits" : "try --weight-bits 12";
    if (import_pictures_shortcoming(&import->pictures) || evidence->clipping > 0.5)
        return "calibrate on more pictures, which are as varied as the real input";
    return "check the mean and scale; if they are right, end the network before that layer with "
           "--outputs, or train it for 8 bits";
}

const char *import_advise(struct pool *pool, const struct import *import, struct error *err)
{
    struct comparison comparison = {0};
    /* The layers of a very large network do not fit in memory at once. The verdict stands. */
    if (!compare_failed_frames(pool, import, &comparison, err))
        comparison = (struct comparison){.first_fault = -1};
    const struct compared_layer *layer = comparison_worst_layer(&comparison);
    struct buffer text = {0};
    if (import->verdict.by_views)
        buffer_printf(&text, "the pictures are %s, and on other views ",
                      import_pictures_shortcoming(&import->pictures));
    buffer_printf(&text, "%s", import->verdict.reason);
    if (layer && layer->reason)
        buffer_printf(&text, "; in %s %s", compared_label(layer).text, layer->reason);
    else if (layer)
        buffer_printf(&text, "; %s adds most", compared_label(layer).text);
    buffer_printf(&text, "; %s", remedy_for(import, layer));
    const char *advice = pool_printf(pool, err, "%s", buffer_text(&text));
    buffer_free(&text);
    return advice;
}
