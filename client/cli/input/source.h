/* What the commands that open a source model share. */
#pragma once

#include "client/cli/command/command.h"
#include "client/import/import_input.h"

/* The rows of an option table for the struct input_flags at `offset`. */
/* clang-format off */
#define SOURCE_INPUT_OPTIONS(offset)                                                               \
    {"preset", OPTION_LIST, (offset) + offsetof(struct input_flags, preset), "NAME",               \
     "imagenet, torchvision, caffe, yolo, yolox, unit, centred or none"},                        \
    {"order", OPTION_LIST, (offset) + offsetof(struct input_flags, order), "bgr|rgb",              \
     "the order of the source's planes; bgr for Caffe, otherwise rgb"},                            \
    {"mean", OPTION_LIST, (offset) + offsetof(struct input_flags, mean), "A[,B,C]",                \
     "taken from each pixel of 0 to 255, in that order"},                                          \
    {"scale", OPTION_LIST, (offset) + offsetof(struct input_flags, scale), "A[,B,C]",              \
     "multiplies the rest; 1/255 may be written so"},                                              \
    {"fit", OPTION_LIST, (offset) + offsetof(struct input_flags, fit), "HOW",                      \
     "stretch, cover, letterbox or top-left: how a picture gets the input's size"},                \
    {"resize", OPTION_LIST, (offset) + offsetof(struct input_flags, resize), "N|WxH",              \
     "resize the shorter side to N, or the picture to WxH, and take its centre"},                  \
    {"pad", OPTION_LIST, (offset) + offsetof(struct input_flags, pad), "N",                        \
     "the grey level of a letterbox"}
/* clang-format on */

/* Reads the value of --size, such as 480x200. A mistake is one of usage. */
bool source_read_size(struct cli *cli, const char *text, struct source_options *options,
                      struct error *err);

/*
 * An error's message has room for a few unsupported layers. If the graph has more, this logs them
 * all and, except under --json, replaces the message by `verdict`. Always false.
 */
bool source_fail_with_all_layers(const struct cli *cli, const struct graph *graph,
                                 const char *verdict, struct error *err);
