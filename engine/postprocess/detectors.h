/* Each family of detectors has its own way from outputs to boxes. docs/packages.md lists them. */
#pragma once

#include "engine/postprocess/suppress.h"

struct detector_job {
    struct frame_outputs outputs;
    const struct decode *decode;
    size_t classes;
    float *row; /* room for the values of one box: `classes`, and DETECTOR_ROW_EXTRA more */
    struct candidates *candidates;
};

enum { DETECTOR_ROW_EXTRA = 128 };

struct detector {
    const char *needs; /* in words, for an error */
    double overlap;    /* the family's usual limit; 0 if the network has suppressed already */
    /* By the shapes alone. `classes` is 0 if they do not tell. */
    bool (*fits)(struct frame_outputs outputs, const struct decode *decode, size_t *classes);
    /* Whether the values of outputs that fit are such as this family gives on any picture. */
    bool (*is_plausible)(struct frame_outputs outputs, size_t classes);
    /* Whether plausible outputs are beyond doubt this family's. NULL if all are. */
    bool (*is_typical)(struct frame_outputs outputs);
    void (*gather)(const struct detector_job *job);
};

extern const struct detector detector_yolov5, detector_yolov8, detector_yolox, detector_fastestdet,
    detector_picodet, detector_nanodet, detector_ultraface, detector_corners, detector_yolov10,
    detector_tflite, detector_ssd, detector_blazeface, detector_yolov8_heads;

/* NULL for a decoder that gives no boxes. */
const struct detector *detector_of(enum decoder decoder);

/* With DECODE_AUTO the prediction's output holds DetectionOutput's rows. */
bool detector_find_boxes(struct pool *pool, struct frame_outputs outputs,
                         const struct decode *decode, struct postprocess_options options,
                         struct prediction *prediction, struct error *err);
