#include "client/import/presets.h"

#include <strings.h>

/* clang-format off */
#define ALL(value) {value, value, value}
#define TORCHVISION {{123.675, 116.28, 103.53}, {1 / 58.395, 1 / 57.12, 1 / 57.375}}

static const struct preset presets[] = {
    {"imagenet", "torchvision's and timm's classifiers: their mean and scale, and the central 7/8",
     ORDER_RGB, .seen = TORCHVISION, FIT_COVER, 0.875},
    {"torchvision", "the same mean and scale on the whole picture, as detectors and segmenters take",
     ORDER_RGB, .seen = TORCHVISION},
    {"tensorflow", "RGB from -1 to 1", ORDER_RGB, .seen = {ALL(127.5), ALL(1 / 127.5)}},
    {"caffe", "BGR less 104,117,123, and the central 7/8",
     ORDER_BGR, .seen = {{104, 117, 123}, ALL(1)}, FIT_COVER, 0.875},
    {"yolo", "RGB from 0 to 1, in a grey letterbox",
     ORDER_RGB, .seen = {ALL(0), ALL(1 / 255.0)}, FIT_LETTERBOX, .pad = 114},
    {"yolox", "BGR from 0 to 255, at the top left of a grey letterbox",
     ORDER_BGR, .seen = {ALL(0), ALL(1)}, FIT_LETTERBOX, .pad = 114, .top_left = true},
    {"unit", "pixels from 0 to 1", .keeps_order = true, .seen = {ALL(0), ALL(1 / 255.0)}},
    {"raw", "pixels from 0 to 255, as they are", .keeps_order = true, .seen = {ALL(0), ALL(1)}},
};
/* clang-format on */

void presets_describe(struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        buffer_printf(out, "\n  %-12s %s", presets[i].name, presets[i].description);
}

const struct preset *preset_named(const char *name, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (strcasecmp(name, presets[i].name) == 0)
            return &presets[i];
    struct buffer list = {0};
    presets_describe(&list);
    error_set(err, ERR_INVALID_ARGUMENT, "there is no preset '%.80s'; these are:%s", name,
              buffer_text(&list));
    buffer_free(&list);
    return NULL;
}
