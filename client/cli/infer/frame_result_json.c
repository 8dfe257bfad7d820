/* A frame's results for programs: what the daemon said, without the bytes. */
#include "client/cli/infer/frame_result.h"
#include "client/cli/output/json.h"
#include "client/lib/results/record.h"
#include "proto/json/json.h"

static json_t *json_of_input(uint64_t number, const struct input *input)
{
    return json_pack("{sI so sI}", "frame", (json_int_t)number, "file", json_of_text(input->path),
                     "frame_in_file", (json_int_t)MAX(input->index, 0));
}

/* What --out, --draw and --trace asked for. */
static void remove_bytes(json_t *value)
{
    static const char *const keys[] = {"data", "mask", "mask_shape", "colours", "trace"};
    static const char *const lists[] = {"outputs", "regions", "boxes"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_del(value, keys[i]);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        json_t *items = json_object_get(value, lists[i]);
        for (size_t item = 0; item < json_array_size(items); item++)
            remove_bytes(json_array_get(items, item));
    }
}

bool frame_result_print_json(const struct frame_result *done, struct error *err)
{
    for (size_t i = 0; i < done->result_count; i++) {
        json_t *answer =
            json_from_msgpack(record_result_map(done->results[i]), JSON_BINS_SIZE, err);
        if (!answer)
            return false;
        remove_bytes(answer);
        json_object_set_new(json_object_get(answer, "timing"), "round_trip_us",
                            json_of_number(done->results[i]->round_trip_us));
        json_t *frame = json_of_input(done->number, &done->input);
        json_object_update_new(frame, answer);
        if (!json_print(frame, err))
            return false;
    }
    return true;
}

bool frame_result_print_failure_json(uint64_t number, const struct input *input,
                                     const struct error *failure, struct error *err)
{
    json_t *frame = json_of_input(number, input);
    json_put(&frame, "error", json_of_error(failure));
    return json_print(frame, err);
}
