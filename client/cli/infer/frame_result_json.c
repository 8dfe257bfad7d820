/* A frame's results for programs: one object a frame. */
#include "client/cli/infer/frame_result.h"
#include "client/cli/output/json.h"

static json_t *json_of_timing(const struct tidld_result *result)
{
    json_t *groups = json_array();
    for (size_t i = 0; i < result->group_count; i++) {
        const struct tidld_run *run = result->groups[i];
        json_append(&groups, json_pack("{ss si so so}", "core", run->core, "core_id", run->core_id,
                                       "queue_us", json_of_number(run->queue_us), "run_us",
                                       json_of_number(run->run_us)));
    }
    return json_pack("{so so so so so so}", "queue_us", json_of_number(result->queue_us),
                     "decode_us", json_of_number(result->decode_us), "run_us",
                     json_of_number(result->run_us), "total_us", json_of_number(result->total_us),
                     "round_trip_us", json_of_number(result->round_trip_us), "groups", groups);
}

static json_t *json_of_input(uint64_t number, const struct input *input)
{
    return json_pack("{sI so sI}", "frame", (json_int_t)number, "file", json_of_text(input->path),
                     "frame_in_file", (json_int_t)MAX(input->index, 0));
}

bool frame_result_print_json(const struct frame_result *done, struct error *err)
{
    const struct tidld_result *result = done->result;
    struct picture_region region = frame_result_region(done);
    json_t *outputs = json_array();
    for (size_t i = 0; i < result->output_count; i++)
        json_append(&outputs,
                    prediction_to_json(&done->predictions[i], &done->served->meta.labels, &region));

    json_t *frame = json_of_input(done->number, &done->input);
    json_put(&frame, "model", json_of_text(result->model));
    json_put(&frame, "version", json_integer(result->version));
    if (result->picture_width)
        json_put(
            &frame, "picture",
            json_pack("{si si}", "width", result->picture_width, "height", result->picture_height));
    json_put(&frame, "outputs", outputs);
    json_put(&frame, "timing", json_of_timing(result));
    return json_print(frame, err);
}

bool frame_result_print_failure_json(uint64_t number, const struct input *input,
                                     const struct error *failure, struct error *err)
{
    json_t *frame = json_of_input(number, input);
    json_put(&frame, "error", json_of_error(failure));
    return json_print(frame, err);
}
