#include "client/cli/infer/frame_result.h"

#include <inttypes.h>
#include <string.h>

struct input_name input_name(const struct input *input)
{
    struct input_name name;
    const char *path = strcmp(input->path, STANDARD_INPUT) == 0 ? "stdin" : input->path;
    snprintf(name.text, sizeof name.text, input->index < 0 ? "%s" : "%s[%" PRId64 "]", path,
             input->index);
    return name;
}

struct picture_region frame_result_region(const struct frame_result *done)
{
    const struct tidld_result *result = done->result;
    const struct tidld_region *seen = &result->region;
    if (result->picture_width)
        return (struct picture_region){
            result->picture_width, result->picture_height, seen->x, seen->y, seen->width,
            seen->height};
    const struct tidld_tensor *input = done->served->model->inputs[0];
    return (struct picture_region){input->width, input->height, 0, 0, input->width, input->height};
}
