/* What KServe and Triton tell of the server and its models. */
#include "daemon/http/routes/kserve.h"
#include "daemon/http/routes/routes.h"
#include "daemon/methods/models.h"
#include "daemon/methods/stats.h"

#define PLATFORM "tidl"

/* Triton's clients go by the status, and KServe's own by the body. */
bool metadata_write_live(struct http_request *request, struct error *err)
{
    (void)err;
    request_reply_json(request, json_pack("{sb}", "live", true));
    return true;
}

bool metadata_write_ready(struct http_request *request, struct error *err)
{
    const struct ping_result *result = request->call.result;
    if (result->has_broken_model)
        return fail(err, ERR_UNAVAILABLE,
                    "a model's active version cannot run; `tidlctl list` says which and why");
    request_reply_json(request, json_pack("{sb}", "ready", true));
    return true;
}

bool metadata_write_model_ready(struct http_request *request, struct error *err)
{
    (void)err;
    request_reply_json(request, json_pack("{ss sb}", "name", request->name, "ready", true));
    return true;
}

bool metadata_write_server(struct http_request *request, struct error *err)
{
    (void)err;
    request_reply_json(request, json_pack("{ss ss s[ssssss]}", "name", "tidld", "version",
                                          TIDLD_VERSION, "extensions", "binary_tensor_data",
                                          "classification", "model_configuration",
                                          "model_repository", "parameters", "statistics"));
    return true;
}

static json_t *shape_of(const struct frame_output *tensor)
{
    json_t *shape = json_array();
    for (int i = 0; i < tensor->rank; i++)
        json_append(&shape, json_integer(tensor->dims[i]));
    return shape;
}

static json_t *describe_port(const struct frame_output *tensor)
{
    json_t *json = json_pack("{so ss so}", "name", json_of_text(tensor->name), "datatype",
                             kserve_datatype(tensor->dtype), "shape", shape_of(tensor));
    if (tensor->q || tensor->dtype == DTYPE_F32)
        json_put(&json, "parameters",
                 json_pack("{sf}", "scale", tensor->dtype == DTYPE_F32 ? 1 : tensor->scale));
    return json;
}

static json_t *configure_output(const struct frame_output *tensor)
{
    return json_pack("{so ss+ so}", "name", json_of_text(tensor->name), "data_type", "TYPE_",
                     kserve_datatype(tensor->dtype), "dims", shape_of(tensor));
}

static json_t *configure_input(const struct frame_output *tensor)
{
    json_t *json = configure_output(tensor);
    json_put(&json, "format", json_string("FORMAT_NCHW"));
    return json;
}

static json_t *each(const struct port *ports, int count,
                    json_t *(*convert)(const struct frame_output *tensor))
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_append(&list, convert(&ports[i].tensor));
    return list;
}

bool metadata_write_model(struct http_request *request, struct error *err)
{
    (void)err;
    const struct model_result *result = request->call.result;
    const struct description *model = result->version->description;
    json_t *versions = json_array();
    for (int i = 0; i < result->model.version_count; i++)
        json_append(&versions, json_sprintf("%d", result->model.versions[i].number));
    request_reply_json(request,
                       json_pack("{ss so ss so so}", "name", request->name, "versions", versions,
                                 "platform", PLATFORM, "inputs",
                                 each(model->inputs, model->input_count, describe_port), "outputs",
                                 each(model->outputs, model->output_count, describe_port)));
    return true;
}

bool metadata_write_config(struct http_request *request, struct error *err)
{
    (void)err;
    const struct description *model =
        ((const struct model_result *)request->call.result)->version->description;
    request_reply_json(request,
                       json_pack("{ss ss si so so}", "name", request->name, "platform", PLATFORM,
                                 "max_batch_size", 0, "input",
                                 each(model->inputs, model->input_count, configure_input), "output",
                                 each(model->outputs, model->output_count, configure_output)));
    return true;
}

static json_t *duration(uint64_t count, uint64_t ns)
{
    return json_pack("{sI sI}", "count", (json_int_t)count, "ns", (json_int_t)ns);
}

/* perf_analyzer reads every one of these fields, and stops the process if one is missing. */
static json_t *stats_to_json(const struct version_stats *version,
                             const struct stats_snapshot *stats)
{
    uint64_t done = stats->lifetime_frames.ends[FRAME_DONE], failed = 0, run_ns = 0;
    for (int status = FRAME_DONE + 1; status < FRAME_STATUS_COUNT; status++)
        failed += stats->lifetime_frames.ends[status];
    for (int i = 0; i < stats->group_count; i++)
        run_ns += stats->groups[i].lifetime_ns;
    uint64_t decode_ns = stats->steps[STEP_DECODE].lifetime_ns;
    json_t *stages = json_pack(
        "{so so so so so so so so}", "success",
        duration(done, stats->lifetime_total.sum_ns + decode_ns), "fail", duration(failed, 0),
        "queue", duration(done, stats->lifetime_queue.sum_ns), "compute_input",
        duration(done, decode_ns), "compute_infer", duration(done, run_ns), "compute_output",
        duration(done, stats->steps[STEP_FINISH].lifetime_ns), "cache_hit", duration(0, 0),
        "cache_miss", duration(0, 0));
    return json_pack("{ss so sI sI so s[] s[]}", "name", version->name, "version",
                     json_sprintf("%d", version->number), "inference_count", (json_int_t)done,
                     "execution_count", (json_int_t)done, "inference_stats", stages, "batch_stats",
                     "memory_usage");
}

bool metadata_write_stats(struct http_request *request, struct error *err)
{
    (void)err;
    static const struct stats_snapshot nothing_yet;
    const struct stats_result *result = request->call.result;
    if (!stats_read(&request->call))
        return false;
    json_t *list = json_array();
    for (const struct version_stats *version = result->versions;
         version < result->versions + result->version_count; version++)
        json_append(&list,
                    stats_to_json(version, version->snapshot ? version->snapshot : &nothing_yet));
    request_reply_json(request, json_pack("{so}", "model_stats", list));
    return true;
}
