#include "daemon/infer/arguments.h"

#include <math.h>
#include <string.h>

#include "daemon/service/versions.h"

/* An input as it is written. */
struct input_fields {
    struct frame_input input;
    const char *format, *matrix, *range;
    struct field_list strides, offsets;
};

#define INPUT(member) offsetof(struct input_fields, member)

static const struct field memory_fields[] = {
    {FIELD_OF(struct memory_span, id), field_as_text, .required = true},
    {FIELD_OF(struct memory_span, offset), field_as_int, 0, INT32_MAX},
    {FIELD_OF(struct memory_span, size), field_as_int, 1, INT32_MAX, .required = true},
    {0},
};
static const struct field colour_fields[] = {
    {"matrix", INPUT(matrix), field_as_text}, {"range", INPUT(range), field_as_text}, {0}};
static const struct field side_item = {.read = field_as_int, 1, INT32_MAX};
static const struct field plane_item = {.read = field_as_int64, 0, INT32_MAX};

static const struct field input_fields[] = {
    {"name", INPUT(input.name), field_as_text},
    {"format", INPUT(format), field_as_text},
    {"data", INPUT(input.picture.data), field_as_bytes},
    {"memory", INPUT(input.memory), field_as_map, .members = memory_fields},
    {"width", INPUT(input.picture.width), field_as_int64, 1, INT64_MAX},
    {"height", INPUT(input.picture.height), field_as_int64, 1, INT64_MAX},
    {"stride", INPUT(input.picture.layout.strides[0]), field_as_int64, 1, INT32_MAX},
    {"strides", INPUT(strides), field_as_list, .max = PICTURE_MAX_PLANES, .members = &plane_item,
     sizeof(int64_t)},
    {"offsets", INPUT(offsets), field_as_list, .max = PICTURE_MAX_PLANES, .members = &plane_item,
     sizeof(int64_t)},
    {"color", 0, field_as_map, .members = colour_fields},
    {"shape", INPUT(input.shape), field_as_list, .max = 4, .members = &side_item, sizeof(int32_t)},
    {"dtype", INPUT(input.dtype), field_as_text},
    {0},
};

static bool choose_format(struct input_fields *given, struct error *err)
{
    struct frame_input *input = &given->input;
    struct picture identified;
    if (given->format && strcmp(given->format, "raw") != 0)
        return picture_format_named(given->format, &input->picture.format, err) ||
               fail(err, ERR_INVALID_ARGUMENT, "%s, or raw", err->message);
    if (!given->format && input->picture.width)
        return fail(err, ERR_INVALID_ARGUMENT, "\"format\" is missing; a camera's frame needs it");
    input->is_raw = given->format || input->shape.items ||
                    !picture_identify(input->picture.data, &identified, err);
    if (input->is_raw)
        return true;
    input->picture.format = identified.format;
    struct bytes data = identified.data;
    input->may_be_raw = identified.format == PICTURE_PNM || (identified.format == PICTURE_JPEG &&
                                                             data.size > 2 && data.data[2] != 0xff);
    return true;
}

static bool complete_layout(struct input_fields *given, struct error *err)
{
    struct picture *picture = &given->input.picture;
    if (!picture->width || !picture->height)
        return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is missing; a camera's frame needs it",
                    picture->width ? "height" : "width");
    if (picture->layout.strides[0] && given->strides.count)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "there are both \"stride\" and \"strides\"; give one");
    for (int i = 0; i < given->strides.count; i++)
        picture->layout.strides[i] = ((const int64_t *)given->strides.items)[i];
    for (int i = 0; i < given->offsets.count; i++)
        picture->layout.offsets[i] = ((const int64_t *)given->offsets.items)[i];
    return yuv_colour_named(given->matrix, given->range, &picture->colour, err);
}

static bool read_input(struct pool *pool, struct wire_value map, struct bytes data,
                       struct frame_input *input, struct error *err)
{
    struct input_fields given = {.input.picture.data = data};
    const struct picture *picture = &given.input.picture;
    if (!unpack_map(&map.shallow, NULL, err) ||
        !fields_read(input_fields, NULL, map, pool, &given, err))
        return false;
    if (!picture->data.data == !given.input.memory.id)
        return fail(err, ERR_INVALID_ARGUMENT,
                    picture->data.data ? "there are both \"data\" and \"memory\"; give one"
                                       : "\"data\" is missing");
    if (!choose_format(&given, err))
        return false;
    bool is_frame = !given.input.is_raw && picture_format_is_frame(picture->format);
    if (!is_frame && (picture->layout.strides[0] || given.strides.count || given.offsets.count ||
                      given.matrix || given.range))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "only a camera's frame has strides, offsets and a color; leave them out, or "
                    "give its format");
    /* A decoder must not see its bytes change under it. */
    if (given.input.memory.id && !is_frame && !given.input.is_raw)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "a picture's file cannot lie in shared memory; send it as \"data\"");
    if (is_frame && !complete_layout(&given, err))
        return false;
    *input = given.input;
    return true;
}

static bool give_one_input(struct pool *pool, struct field_list *inputs, struct wire_value map,
                           struct bytes data, struct error *err)
{
    *inputs = (struct field_list){POOL_NEW(pool, struct frame_input, 1, err), 1};
    return inputs->items && read_input(pool, map, data, inputs->items, err);
}

bool infer_arguments_give(struct pool *pool, struct infer_arguments *arguments,
                          struct wire_value map, struct bytes data, struct error *err)
{
    return give_one_input(pool, &arguments->inputs, map, data, err);
}

static bool check_no_inputs_yet(const struct field_list *inputs, struct error *err)
{
    return !inputs->items ||
           fail(err, ERR_INVALID_ARGUMENT, "there are both \"input\" and \"inputs\"; give one");
}

static bool field_only_input(const struct field_input *in, struct error *err)
{
    if (!value_is(in->value, MSGPACK_OBJECT_MAP))
        return field_as_map(in, err);
    return check_no_inputs_yet(in->target, err) &&
           (give_one_input(in->pool, in->target, in->value, (struct bytes){0}, err) ||
            fail_within(err, "input"));
}

static bool field_inputs(const struct field_input *in, struct error *err)
{
    return check_no_inputs_yet(in->target, err) && field_as_list(in, err);
}

static bool field_named_input(const struct field_input *in, struct error *err)
{
    return read_input(in->pool, in->value, (struct bytes){0}, in->target, err) &&
           (((struct frame_input *)in->target)->name ||
            fail(err, ERR_INVALID_ARGUMENT, "\"name\" is missing"));
}

static bool field_class(const struct field_input *in, struct error *err)
{
    struct class_choice *choice = in->target;
    bool is_label = value_is(in->value, MSGPACK_OBJECT_STR);
    struct field_input inner = field_into(in, is_label ? (void *)&choice->label : &choice->index);
    return is_label ? field_as_text(&inner, err) : field_as_int(&inner, err);
}

static bool field_then(const struct field_input *in, struct error *err)
{
    struct model_request *then = *(struct model_request **)in->target =
        POOL_NEW(in->pool, struct model_request, 1, err);
    struct field_input inner = field_into(in, then);
    return then && field_as_map(&inner, err);
}

static bool field_model(const struct field_input *in, struct error *err)
{
    struct field_input name = field_into(in, &((struct model_request *)in->target)->model);
    return value_is(in->value, MSGPACK_OBJECT_STR) ? field_as_text(&name, err)
                                                   : field_as_map(in, err);
}

static bool field_camera(const struct field_input *in, struct error *err)
{
    const char **camera = in->target, *earlier = *camera;
    return field_as_text(in, err) &&
           (!earlier || strcmp(earlier, *camera) == 0 ||
            fail(err, ERR_INVALID_ARGUMENT,
                 "\"camera\" and \"latest\" name two cameras; make \"latest\" true"));
}

static bool field_latest(const struct field_input *in, struct error *err)
{
    struct infer_arguments *arguments = in->target;
    bool is_name = !value_is(in->value, MSGPACK_OBJECT_BOOLEAN);
    struct field_input camera = field_into(in, &arguments->camera);
    arguments->latest = is_name || in->value.shallow.via.boolean;
    return !is_name || field_camera(&camera, err);
}

/* Pixels may come as fractions, from a client that computed them. */
static bool field_pixels(const struct field_input *in, struct error *err)
{
    double pixels = 0;
    struct field_input inner = field_into(in, &pixels);
    bool ok = field_as_real(&inner, err);
    *(int64_t *)in->target = ok ? llround(pixels) : 0;
    return ok;
}

// clang-format off
#define REQUEST_FIELDS(needs_model) \
    {FIELD_OF(struct model_request, model), field_as_text, .required = (needs_model)}, \
    {FIELD_OF(struct model_request, version), field_as_version}, \
    {FIELD_OF(struct model_request, top), field_as_int, 1, INT32_MAX}, \
    {FIELD_OF(struct model_request, threshold), field_as_optional_real, 0, 1}
#define THEN_FIELD {FIELD_OF(struct model_request, then), field_then, .members = then_fields}
#define CAMERA_FIELDS \
    {FIELD_OF(struct infer_arguments, camera), field_camera}, \
    {"latest", 0, field_latest}, \
    {FIELD_OF(struct infer_arguments, priority), field_as_int, -PRIORITY_MAX, PRIORITY_MAX}, \
    {FIELD_OF(struct infer_arguments, frame_id), field_as_optional_int, INT64_MIN, INT64_MAX}
// clang-format on

static const struct field class_item = {.read = field_class, 0, INT32_MAX};
static const struct field then_fields[] = {
    REQUEST_FIELDS(true),
    {FIELD_OF(struct model_request, classes), field_as_list, .max = THEN_MAX_CLASSES,
     .members = &class_item, sizeof(struct class_choice)},
    {FIELD_OF(struct model_request, max), field_as_int, 1, INFER_MAX_REGIONS},
    {0},
};
static const struct field model_fields[] = {REQUEST_FIELDS(true), THEN_FIELD, {0}};
static const struct field model_item = {.read = field_model, .members = model_fields};
static const struct field input_item = {.read = field_named_input};
static const struct field region_fields[] = {
    {FIELD_OF(struct picture_rect, x), field_pixels, INT32_MIN, INT32_MAX, .required = true},
    {FIELD_OF(struct picture_rect, y), field_pixels, INT32_MIN, INT32_MAX, .required = true},
    {FIELD_OF(struct picture_rect, width), field_pixels, 1, INT32_MAX, .required = true},
    {FIELD_OF(struct picture_rect, height), field_pixels, 1, INT32_MAX, .required = true},
    {0},
};
static const struct field region_item = {.read = field_as_map, .members = region_fields};

#define ARGUMENT(member) FIELD_OF(struct infer_arguments, member)

_Static_assert(offsetof(struct infer_arguments, only) == 0, "its fields are the call's own");

const struct field infer_fields[] = {
    REQUEST_FIELDS(false),
    THEN_FIELD,
    {"input", offsetof(struct infer_arguments, inputs), field_only_input},
    {ARGUMENT(inputs), field_inputs, .max = NET_MAX_PORTS, .members = &input_item,
     sizeof(struct frame_input)},
    {ARGUMENT(models), field_as_list, .max = INFER_MAX_MODELS, .members = &model_item,
     sizeof(struct model_request)},
    {ARGUMENT(regions), field_as_list, .max = INFER_MAX_REGIONS, .members = &region_item,
     sizeof(struct picture_rect)},
    {ARGUMENT(labelled), field_as_bool},
    {ARGUMENT(draw), field_as_bool},
    {"tensors", offsetof(struct infer_arguments, omits_tensors), field_as_negated},
    CAMERA_FIELDS,
    {ARGUMENT(deadline_ms), field_as_optional_real, 0, INT64_MAX},
    {ARGUMENT(trace), field_as_value},
    {ARGUMENT(core), field_as_optional_int, 0, INT32_MAX},
    {0},
};

const struct field infer_camera_fields[] = {CAMERA_FIELDS, FIELDS_IGNORE_OTHERS};

bool infer_arguments_check(const struct infer_arguments *arguments, struct error *err)
{
    const struct model_request *only = &arguments->only, *models = arguments->models.items;
    const struct frame_input *first = arguments->inputs.items;
    if (!only->model && arguments->models.count == 0)
        return fail(err, ERR_INVALID_ARGUMENT, "\"model\" is missing");
    if (models && (only->model || version_is_chosen(only->version) || only->then))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "with \"models\", each \"model\", \"version\" and \"then\" goes into its item");
    if (arguments->inputs.count == 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    first ? "the request has 0 inputs; give one for each of the model's"
                          : "\"input\" is missing");
    bool has_then = only->then;
    for (int i = 0; models && i < arguments->models.count; i++)
        has_then |= models[i].then != NULL;
    if (arguments->regions.items && (has_then || infer_wants_trace(arguments)))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"regions\" goes with neither \"then\" nor \"trace\"; make two calls");
    if ((has_then || arguments->regions.items) && (arguments->inputs.count > 1 || first->is_raw))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"regions\" and \"then\" are cut from one picture; send a picture or a "
                    "camera's frame");
    return true;
}

bool infer_arguments_trace(const struct infer_arguments *arguments, const struct net *net,
                           struct layer_set *layers, struct error *err)
{
    struct wire_value trace = arguments->trace;
    if (!infer_wants_trace(arguments))
        return true;
    if (value_is(trace, MSGPACK_OBJECT_BOOLEAN)) {
        for (int i = 0; i < net->layer_count; i++)
            layer_set_add(layers, i);
        return true;
    }
    if (!value_is(trace, MSGPACK_OBJECT_ARRAY))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"trace\" must be true or a list of layer indexes, not %s",
                    unpack_type_name(&trace.shallow));
    for (uint32_t i = 0; i < trace.shallow.via.array.size; i++) {
        struct wire_value item = value_item(trace, i);
        int32_t layer;
        if (!unpack_int32(&item.shallow, NULL, 0, net->layer_count - 1, &layer, err))
            return fail_within(err, "\"trace\" lists layers");
        layer_set_add(layers, layer);
    }
    return true;
}
