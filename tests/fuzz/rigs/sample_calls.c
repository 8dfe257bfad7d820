#include "engine/image/picture.h"
#include "proto/json/json.h"
#include "proto/message.h"
#include "tests/fuzz/rigs/service.h"

/* In JSON, with ' for ". An `input` without `data` is given some. */
static const char *const calls[][2] = {
    {"ping", "{}"},
    {"info", "{'token': 'any'}"},
    {"model.list", "{}"},
    {"model.get", "{'name': 'm', 'version': 1}"},
    {"infer", "{'model': 'm', 'input': {'format': 'raw'}, 'deadline_ms': 1e6, 'version': 1}"},
    {"infer", "{'model': 'm', 'input': {'format': 'raw'}, 'trace': [0, 3], 'latest': 'left'}"},
    {"infer", "{'model': 'm', 'input': {'format': 'png'}, 'latest': true}"},
    {"infer", "{'model': 'm', 'input': {'format': 'jpeg'}, 'trace': false}"},
    {"infer", "{'model': 'm', 'input': {'format': 'nv12', 'width': 4, 'height': 4}}"},
    {"stats", "{'model': 'm', 'version': 1, 'reset': true, 'timeline': true}"},
    {"model.load", "{'name': 'm', 'net': '0', 'param': '0', 'range': 'frame', 'groups': 'auto', "
                   "'meta': {'name': 'x', 'labels': ['a', {'label': 'b', 'color_bgr': [1, 2, 3]}, "
                   "'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j'], "
                   "'preprocess': {'fit': 'cover', 'resize': [20, 18], 'mean': [0, 0, 0], "
                   "'scale': 0.5, 'order': 'rgb'}, 'more': [null, {}]}}"},
    {"infer", "{'model': 'm', 'input': {'format': 'gray', 'width': 6, 'height': 4}, 'core': 0}"},
    {"model.rollback", "{'name': 'm', 'from': 2}"},
    {"model.activate", "{'name': 'm', 'version': 1}"},
    {"model.load", "{'name': 'm', 'net': '0', 'param': '0', 'activate': false, 'groups': "
                   "[{'first': 1, 'last': 2, 'core': 'eve', 'group': 1}, "
                   "{'first': 3, 'last': 6, 'core': 'cpu'}]}"},
    {"model.load", "{'name': 'm', 'net': '0', 'param': '0', 'range': 'stored', 'shadow': 0.5, "
                   "'meta': '{}', 'force': true}"},
    {"infer", "{'models': ['m', {'model': 'm', 'top': 1}], 'input': {'format': 'png'}, 'camera': "
              "'a', 'priority': 1, 'frame_id': 7, 'draw': true, 'tensors': false}"},
    {"model.shadow", "{'name': 'm', 'share': 1, 'change_id': 'a'}"},
    {"infer", "{'model': 'm', 'input': {'format': 'i420', 'width': 4, 'height': 4, 'strides': [4, "
              "2, 2], 'offsets': [0, 16, 20], 'color': {'matrix': 'bt709', 'range': 'full'}}, "
              "'regions': [{'x': 1, 'y': -1, 'width': 2, 'height': 9}]}"},
    {"infer", "{'model': 'm', 'inputs': [{'name': 'layer0', 'shape': [3, 16, 16], 'dtype': 'u8', "
              "'memory': {'id': 'a', 'offset': 0, 'size': 768}}], 'version': '0123abcd'}"},
    {"memory.open", "{'size': 4096}"},
    {"camera.watch", "{'model': 'm', 'camera': 'a'}"},
    {"model.load", "{'name': 'd', 'net': '2', 'param': '2'}"},
    {"infer", "{'model': 'd', 'input': {'format': 'raw'}}"},
    {"infer", "{'model': 'd', 'input': {'format': 'jpeg'}, 'threshold': 0.1, 'then': {'model': "
              "'m', 'classes': [1, 2], 'max': 3}}"},
    {"model.unload", "{'name': 'm'}"},
    {"model.delete", "{'name': 'm', 'version': 1}"},
};

static json_t *parse(const char *text)
{
    struct buffer json = {0};
    for (; *text; text++)
        buffer_append(&json, *text == '\'' ? "\"" : text, 1);
    json_t *parsed = json_loads(buffer_text(&json), 0, NULL);
    buffer_free(&json);
    REQUIRE(parsed);
    return parsed;
}

static void write_fields(struct writer *call, json_t *map)
{
    const char *key;
    json_t *value;
    json_object_foreach(map, key, value) json_to_msgpack(call, key, value);
}

static void write_input(struct writer *call, json_t *input)
{
    enum { SMALL_FRAME = 24 };
    uint8_t pixels[3 * RIG_SIDE * RIG_SIDE];
    rng_fill(&(struct rng){1}, pixels, sizeof pixels);
    const char *format = json_string_value(json_object_get(input, "format"));
    struct image image = {5, 3, 3, pixels};
    struct buffer data = {0};
    struct error err;
    if (strcmp(format, "png") == 0)
        REQUIRE_OK(image_encode_png(&image, &data, &err), &err);
    else if (strcmp(format, "jpeg") == 0)
        REQUIRE_OK(image_encode_jpeg(&image, &data, &err), &err);
    else
        buffer_append(&data, pixels, strcmp(format, "raw") == 0 ? sizeof pixels : SMALL_FRAME);
    writer_map(call, "input");
    write_fields(call, input);
    writer_bin(call, "data", buffer_bytes(&data));
    writer_end(call);
    buffer_free(&data);
}

bool rig_sample_call(size_t index, struct writer *call)
{
    if (index >= COUNT_OF(calls))
        return false;
    json_t *arguments = parse(calls[index][1]), *input = json_object_get(arguments, "input");
    message_begin_request(call, (uint32_t)index, calls[index][0]);
    if (input)
        write_input(call, input);
    json_object_del(arguments, "input");
    write_fields(call, arguments);
    message_end_request(call);
    json_decref(arguments);
    return true;
}
