#include "client/cli/infer/outcome.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct input_name input_name(const struct input *input)
{
    struct input_name name;
    const char *path = strcmp(input->path, STANDARD_INPUT) == 0 ? "stdin" : input->path;
    snprintf(name.text, sizeof name.text, input->index < 0 ? "%s" : "%s[%" PRId64 "]", path,
             input->index);
    return name;
}

struct picture_region outcome_region(const struct outcome *outcome)
{
    const struct tidld_result *result = outcome->result;
    const struct tidld_region *seen = &result->region;
    if (result->picture_width)
        return (struct picture_region){
            result->picture_width, result->picture_height, seen->x, seen->y, seen->width,
            seen->height};
    const struct tidld_tensor *input = outcome->described->model->inputs[0];
    return (struct picture_region){input->width, input->height, 0, 0, input->width, input->height};
}

static int pixel_within(double position, int size)
{
    return (int)lround(fmin(fmax(position, 0), size));
}

struct pixel_box outcome_pixel_box(const struct outcome *outcome, const struct tidld_box *box)
{
    struct picture_region region = outcome_region(outcome);
    return (struct pixel_box){{
        pixel_within(region.x + box->left * region.width, region.picture_width),
        pixel_within(region.y + box->top * region.height, region.picture_height),
        pixel_within(region.x + box->right * region.width, region.picture_width),
        pixel_within(region.y + box->bottom * region.height, region.picture_height),
    }};
}
