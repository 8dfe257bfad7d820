/* What a network's outputs mean: model.json's "decode", and `tidlctl import --decode`. */
#pragma once

#include <jansson.h>

#include "base/pool.h"

/* X(constant, name) */
#define DECODERS(X)                        \
    X(DECODE_AUTO, "auto")                 \
    X(DECODE_VALUES, "values")             \
    X(DECODE_CLASSES, "classes")           \
    X(DECODE_MASK, "mask")                 \
    X(DECODE_POINTS, "points")             \
    X(DECODE_HEATMAPS, "heatmaps")         \
    X(DECODE_MOVENET, "movenet")           \
    X(DECODE_YOLOV5, "yolov5")             \
    X(DECODE_YOLOV8, "yolov8")             \
    X(DECODE_YOLOV8_HEADS, "yolov8-heads") \
    X(DECODE_YOLOV10, "yolov10")           \
    X(DECODE_YOLOX, "yolox")               \
    X(DECODE_FASTESTDET, "fastestdet")     \
    X(DECODE_PICODET, "picodet")           \
    X(DECODE_NANODET, "nanodet")           \
    X(DECODE_ULTRAFACE, "ultraface")       \
    X(DECODE_BLAZEFACE, "blazeface")       \
    X(DECODE_CORNERS, "corners")           \
    X(DECODE_TFLITE, "tflite")

#define DECODER_CONSTANT(constant, name) constant,
enum decoder { DECODERS(DECODER_CONSTANT) DECODER_COUNT };
#undef DECODER_CONSTANT

enum { DECODE_MAX_ANCHORS = 16 };

/* Zeroed, it leaves each output to be told by its last layer and its shape. */
struct decode {
    enum decoder decoder;
    double overlap;     /* boxes of a class that overlap by more are one; 0 for the usual */
    bool channels_last; /* a mask or heat maps are height x width x channels */
    bool in_pixels;     /* points are in the input's pixels, not in fractions of it */
    int columns;        /* values for each point, of which x and y come first; 0 for 2 */
    int classes;        /* of a YOLO whose rows go on with masks or key points; else 0 */
    int anchor_count;   /* only for YOLOv5's undecoded heads, finest first */
    float anchors[DECODE_MAX_ANCHORS][2];
};

const char *decoder_name(enum decoder decoder);

/* Reads "NAME" or "NAME:key=value:key=value", with the keys of the JSON form. */
bool decode_parse(const char *text, struct decode *decode, struct error *err);

/* A name, or a map with "name" and the options. */
bool decode_from_json(const json_t *json, struct decode *decode, struct error *err);
json_t *decode_to_json(const struct decode *decode);
