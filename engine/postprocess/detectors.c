#include "engine/postprocess/detectors.h"

const struct detector *detector_of(enum decoder decoder)
{
    static const struct detector *const detectors[DECODER_COUNT] = {
        [DECODE_YOLOV5] = &detector_yolov5,         [DECODE_YOLOV8] = &detector_yolov8,
        [DECODE_YOLOV10] = &detector_yolov10,       [DECODE_YOLOX] = &detector_yolox,
        [DECODE_FASTESTDET] = &detector_fastestdet, [DECODE_PICODET] = &detector_picodet,
        [DECODE_NANODET] = &detector_nanodet,       [DECODE_ULTRAFACE] = &detector_ultraface,
        [DECODE_CORNERS] = &detector_corners,       [DECODE_TFLITE] = &detector_tflite,
        [DECODE_BLAZEFACE] = &detector_blazeface,   [DECODE_YOLOV8_HEADS] = &detector_yolov8_heads,
    };
    return detectors[decoder];
}

/* The network has chosen and ordered its boxes, so only the threshold is left. */
static bool read_listed(struct pool *pool, const struct detector *detector, struct detector_job job,
                        double threshold, struct prediction *prediction, struct error *err)
{
    size_t most = 0;
    for (int i = 0; i < job.outputs.count; i++)
        most = MAX(most, output_count(&job.outputs.items[i]) / 4);
    struct candidates listed = {POOL_NEW(pool, struct found_box, most, err)};
    if (!listed.boxes)
        return false;
    job.candidates = &listed;
    detector->gather(&job);
    prediction->boxes = listed.boxes;
    for (size_t i = 0; i < listed.count; i++)
        if (listed.boxes[i].score >= threshold)
            listed.boxes[prediction->box_count++] = listed.boxes[i];
    prediction->weak_box_count = listed.count - prediction->box_count;
    return true;
}

bool detector_find_boxes(struct pool *pool, struct frame_outputs outputs,
                         const struct decode *decode, struct postprocess_options options,
                         struct prediction *prediction, struct error *err)
{
    const struct detector *detector = detector_of(decode->decoder);
    if (!detector) {
        detector = &detector_ssd;
        outputs = (struct frame_outputs){&prediction->output, 1, outputs.input};
    }
    struct candidates candidates;
    struct detector_job job = {outputs, decode, .candidates = &candidates};
    prediction->is_probability = true;
    if (!detector->fits(outputs, decode, &job.classes))
        return true;
    if (detector->overlap == 0)
        return read_listed(pool, detector, job, options.threshold, prediction, err);

    job.row = POOL_NEW(pool, float, job.classes + DETECTOR_ROW_EXTRA, err);
    if (!job.row || !candidates_start(pool, options, &candidates, err))
        return false;
    detector->gather(&job);
    double overlap = decode->overlap > 0 ? decode->overlap : detector->overlap;
    candidates_suppress(&candidates, options.overlap > 0 ? options.overlap : overlap,
                        options.max_boxes ? options.max_boxes : PREDICTION_USUAL_MAX_BOXES);
    prediction->boxes = candidates.boxes;
    prediction->box_count = candidates.count;
    return true;
}
