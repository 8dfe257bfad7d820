#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "client/import/import_input.h"
#include "client/import/presets.h"
#include "client/package/normalisation.h"

/* One input's choice while the flags change it. */
struct flagged_input {
    struct pool scratch;
    struct shape shape;
    struct input_choice *choice;
};

static void set_fit(struct preprocess *preprocess, enum picture_fit fit, bool top_left)
{
    *preprocess = (struct preprocess){-1,
                                      preprocess->order,
                                      fit,
                                      .pad = preprocess->pad,
                                      .top_left = top_left,
                                      .to_element = preprocess->to_element};
}

static bool read_preset(struct flagged_input *target, const char *text, struct error *err)
{
    struct preprocess *preprocess = &target->choice->preprocess;
    const struct preset *preset = preset_named(text, err);
    if (!preset)
        return false;
    set_fit(preprocess, preset->fit, preset->top_left);
    preprocess->pad = preset->pad;
    if (!preset->keeps_order)
        preprocess->order = preset->order;
    if (preset->crop > 0) {
        preprocess->resize_width = (int)lround(target->shape.w / preset->crop);
        preprocess->resize_height = (int)lround(target->shape.h / preset->crop);
    }
    target->choice->seen = preset->seen;
    return target->choice->is_stated = true;
}

static bool read_order(struct flagged_input *target, const char *text, struct error *err)
{
    struct preprocess *preprocess = &target->choice->preprocess;
    enum channel_order order = strcasecmp(text, "rgb") == 0 ? ORDER_RGB : ORDER_BGR;
    if (order != preprocess->order)
        preprocess->ti_type = -1;
    preprocess->order = order;
    return order == ORDER_RGB || strcasecmp(text, "bgr") == 0 ||
           fail(err, ERR_INVALID_ARGUMENT, "'%s' is no order of planes; give bgr or rgb", text);
}

static bool read_mean(struct flagged_input *target, const char *text, struct error *err)
{
    target->choice->is_stated = true;
    return normalisation_parse_mean(&target->scratch, text, target->choice->seen.mean, err);
}

static bool read_scale(struct flagged_input *target, const char *text, struct error *err)
{
    target->choice->is_stated = true;
    return normalisation_parse_scale(&target->scratch, text, target->choice->seen.scale, err);
}

static bool read_fit(struct flagged_input *target, const char *text, struct error *err)
{
    static const struct {
        const char *name;
        enum picture_fit fit;
        bool top_left;
    } fits[] = {{"stretch", FIT_STRETCH},
                {"cover", FIT_COVER},
                {"letterbox", FIT_LETTERBOX},
                {"top-left", FIT_LETTERBOX, true}};
    for (size_t i = 0; i < COUNT_OF(fits); i++)
        if (strcasecmp(text, fits[i].name) == 0) {
            set_fit(&target->choice->preprocess, fits[i].fit, fits[i].top_left);
            return true;
        }
    return fail(err, ERR_INVALID_ARGUMENT,
                "'%s' is no way to fit a picture; give stretch, cover, letterbox or top-left",
                text);
}

static bool read_resize(struct flagged_input *target, const char *text, struct error *err)
{
    struct preprocess *preprocess = &target->choice->preprocess;
    char *height = pool_printf(&target->scratch, err, "%s", text);
    const char *width = strsep(&height, "xX");
    int64_t w, h;
    if (!width || !text_to_int(width, 1, IMAGE_MAX_SIDE, &w, err) ||
        !text_to_int(height ? height : width, 1, IMAGE_MAX_SIDE, &h, err))
        return false;
    if (height ? w < target->shape.w || h < target->shape.h
               : w < MIN(target->shape.w, target->shape.h))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s is smaller than the %dx%d that is then cropped from it; to change the "
                    "input's size, use --size",
                    text, (int)target->shape.w, (int)target->shape.h);
    set_fit(preprocess, height ? FIT_CROP : FIT_COVER, false);
    preprocess->resize_width = (int)w;
    preprocess->resize_height = (int)h;
    return true;
}

static bool read_pad(struct flagged_input *target, const char *text, struct error *err)
{
    int64_t value;
    if (!text_to_int(text, 0, UINT8_MAX, &value, err))
        return false;
    target->choice->preprocess.pad = (uint8_t)value;
    return true;
}

#define FLAG(name) #name, offsetof(struct input_flags, name), read_##name

/* In the order in which they take effect. */
static const struct flag {
    const char *name;
    size_t offset;
    bool (*read)(struct flagged_input *target, const char *text, struct error *err);
} all_flags[] = {{FLAG(preset)}, {FLAG(order)},  {FLAG(mean)}, {FLAG(scale)},
                 {FLAG(fit)},    {FLAG(resize)}, {FLAG(pad)}};

static struct text_list items_of(const struct input_flags *flags, const struct flag *flag)
{
    return *(const struct text_list *)(const void *)((const char *)flags + flag->offset);
}

static bool is_for(const char *item, const char *name)
{
    return strrchr(item, '=') == item + strlen(name) && strncmp(item, name, strlen(name)) == 0;
}

/* Reads the items that have no name, or else those that have `name`, or with NULL any name. */
static bool read_items(const struct input_flags *flags, bool named, const char *name,
                       struct flagged_input *target, struct error *err)
{
    bool ok = true;
    for (const struct flag *flag = all_flags; flag < all_flags + COUNT_OF(all_flags); flag++) {
        struct text_list items = items_of(flags, flag);
        for (int i = 0; ok && i < items.count; i++) {
            const char *item = items.items[i], *sign = strrchr(item, '=');
            if (named ? sign && (!name || is_for(item, name)) : !sign)
                ok = flag->read(target, sign ? sign + 1 : item, err) ||
                     fail_within(err, "--%s", flag->name);
        }
    }
    pool_free(&target->scratch);
    return ok;
}

bool input_flags_apply(const struct input_flags *flags, const char *name, struct shape shape,
                       struct input_choice *choice, struct error *err)
{
    struct flagged_input target = {.shape = shape, .choice = choice};
    return read_items(flags, false, NULL, &target, err) &&
           read_items(flags, true, name, &target, err);
}

bool input_flags_check(const struct input_flags *flags, struct error *err)
{
    return input_flags_apply(flags, NULL, (struct shape){1, 1, 1}, &(struct input_choice){0}, err);
}

static bool check_name(const char *flag, const char *item, const struct graph *graph,
                       struct error *err)
{
    struct buffer names = {0};
    bool found = !strchr(item, '=');
    for (int i = 0; i < graph->input_count; i++) {
        found |= is_for(item, graph->tensors[graph->inputs[i]].name);
        buffer_printf(&names, "%s%s", i ? ", " : "", graph->tensors[graph->inputs[i]].name);
    }
    if (!found)
        error_set(err, ERR_INVALID_ARGUMENT, "--%s %s names no input; the model has %s", flag, item,
                  buffer_text(&names));
    buffer_free(&names);
    return found;
}

bool input_flags_check_names(const struct input_flags *flags, const struct graph *graph,
                             struct error *err)
{
    for (const struct flag *flag = all_flags; flag < all_flags + COUNT_OF(all_flags); flag++)
        for (int i = 0; i < items_of(flags, flag).count; i++)
            if (!check_name(flag->name, items_of(flags, flag).items[i], graph, err))
                return false;
    return true;
}
