#include "client/import/presets.h"

#include <strings.h>

/* clang-format off */
#define ALL(value) {value, value, value}
#define TORCHVISION {{123.675, 116.28, 103.53}, {1 / 58.395, 1 / 57.12, 1 / 57.375}}

static const struct preset presets[] = {
    {"imagenet", "torchvision's and timm's classifiers",
     ORDER_RGB, .seen = TORCHVISION, FIT_COVER, 0.875},
    {"torchvision", "the same without the crop",
     ORDER_RGB, .seen = TORCHVISION},
    {"centred", "RGB from -1 to 1", ORDER_RGB, .seen = {ALL(127.5), ALL(1 / 127.5)}},
    {"caffe", "BGR less 104,117,123, cropped",
     ORDER_BGR, .seen = {{104, 117, 123}, ALL(1)}, FIT_COVER, 0.875},
    {"yolo", "RGB from 0 to 1, letterboxed",
     ORDER_RGB, .seen = {ALL(0), ALL(1 / 255.0)}, FIT_LETTERBOX, .pad = 114},
    {"yolox", "BGR, letterboxed at the top left",
     ORDER_BGR, .seen = {ALL(0), ALL(1)}, FIT_LETTERBOX, .pad = 114, .top_left = true},
    {"unit", "0 to 1", .keeps_order = true, .seen = {ALL(0), ALL(1 / 255.0)}},
    {"none", "0 to 255", .keeps_order = true, .seen = {ALL(0), ALL(1)}},
};
/* clang-format on */

void presets_describe(struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        buffer_printf(out, "%s %s (%s)", i ? "," : "", presets[i].name, presets[i].description);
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
