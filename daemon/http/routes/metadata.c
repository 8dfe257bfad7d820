/* What KServe and Triton tell of the server and its models. */
#include "daemon/http/routes/infer.h"
#include "daemon/http/routes/routes.h"
#include "daemon/http/routes/survey.h"
#include "proto/json/json.h"

#define PLATFORM "tidl"

bool metadata_write_server(struct http_request *request, struct error *err)
{
    (void)err;
    reply_json(request,
               json_pack("{ss ss s[ssssss]}", "name", "tidld", "version", TIDLD_VERSION,
                         "extensions", "binary_tensor_data", "classification",
                         "model_configuration", "model_repository", "parameters", "statistics"));
    return true;
}

static json_t *field(const msgpack_object *map, const char *key)
{
    struct error unused; /* of these fields only an allocation can fail, which NULL passes up */
    return json_from_msgpack(map_find(map, key), JSON_BINS_REFUSED, &unused);
}

static const char *datatype_of(const msgpack_object *port)
{
    enum dtype dtype = DTYPE_U8;
    while (dtype < DTYPE_F32 && !value_is_text(map_find(port, "dtype"), dtype_name(dtype)))
        dtype++;
    return datatype_name(dtype);
}

static json_t *describe_port(const msgpack_object *port)
{
    json_t *json = json_pack("{so ss so}", "name", field(port, "name"), "datatype",
                             datatype_of(port), "shape", field(port, "shape"));
    if (map_find(port, "scale"))
        json_put(&json, "parameters", json_pack("{so}", "scale", field(port, "scale")));
    return json;
}

static json_t *configure_output(const msgpack_object *port)
{
    return json_pack("{so ss+ so}", "name", field(port, "name"), "data_type", "TYPE_",
                     datatype_of(port), "dims", field(port, "shape"));
}

static json_t *configure_input(const msgpack_object *port)
{
    json_t *json = configure_output(port);
    json_put(&json, "format", json_string("FORMAT_NCHW"));
    return json;
}

static json_t *version_as_text(const msgpack_object *number)
{
    return json_sprintf("%d", (int)number->via.u64);
}

static json_t *each(const struct http_request *request, const char *key,
                    json_t *(*convert)(const msgpack_object *item))
{
    const msgpack_object_array *items = &map_find(request->result, key)->via.array;
    json_t *list = json_array();
    for (uint32_t i = 0; i < items->size; i++)
        json_append(&list, convert(&items->ptr[i]));
    return list;
}

bool metadata_write_model(struct http_request *request, struct error *err)
{
    (void)err;
    reply_json(request, json_pack("{ss so ss so so}", "name", request->name, "versions",
                                  each(request, "versions", version_as_text), "platform", PLATFORM,
                                  "inputs", each(request, "inputs", describe_port), "outputs",
                                  each(request, "outputs", describe_port)));
    return true;
}

bool metadata_write_config(struct http_request *request, struct error *err)
{
    (void)err;
    reply_json(request,
               json_pack("{ss ss si so so}", "name", request->name, "platform", PLATFORM,
                         "max_batch_size", 0, "input", each(request, "inputs", configure_input),
                         "output", each(request, "outputs", configure_output)));
    return true;
}

static json_t *duration(uint64_t count, uint64_t ns)
{
    return json_pack("{sI sI}", "count", (json_int_t)count, "ns", (json_int_t)ns);
}

/* Triton's stages that are not timed here have a count of 0. */
static json_t *stats_to_json(const struct surveyed_version *version,
                             const struct stats_snapshot *stats)
{
    uint64_t done = stats->lifetime_frames.outcomes[FRAME_DONE], failed = 0, run_ns = 0;
    for (int outcome = FRAME_DONE + 1; outcome < FRAME_OUTCOME_COUNT; outcome++)
        failed += stats->lifetime_frames.outcomes[outcome];
    for (int i = 0; i < stats->group_count; i++)
        run_ns += stats->groups[i].lifetime_ns;
    json_t *stages = json_pack(
        "{so so so so so so}", "success", duration(done, stats->lifetime_total.sum_ns), "fail",
        duration(failed, 0), "queue", duration(done, stats->lifetime_queue.sum_ns), "compute_input",
        duration(0, 0), "compute_infer", duration(done, run_ns), "compute_output", duration(0, 0));
    return json_pack("{ss so sI sI so}", "name", version->name, "version",
                     json_sprintf("%d", version->number), "inference_count", (json_int_t)done,
                     "execution_count", (json_int_t)done, "inference_stats", stages);
}

bool metadata_write_stats(struct http_request *request, struct error *err)
{
    const struct survey *survey = request->call.state;
    if (!survey_read_stats(request, err))
        return false;
    json_t *list = json_array();
    for (int i = 0; i < survey->version_count; i++) {
        static const struct stats_snapshot nothing_yet;
        const struct surveyed_version *version = &survey->versions[i];
        if (version->stats || request->name)
            json_append(&list,
                        stats_to_json(version, version->stats ? version->stats : &nothing_yet));
    }
    reply_json(request, json_pack("{so}", "model_stats", list));
    return true;
}
