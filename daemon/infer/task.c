#include "daemon/infer/task.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/heap.h"
#include "base/text.h"
#include "daemon/infer/chain.h"
#include "daemon/infer/observers.h"
#include "daemon/infer/shadow.h"
#include "daemon/stopping.h"

#define UNNAMED_CAMERA "unnamed"

enum {
    LONGEST_DEADLINE_MS = INT32_MAX,
    FREE_ROW_BYTES = 64 * 1024, /* a frame that has run is not refused for less */
    RUNS_AT_ONCE = 8,           /* of one task's regions, which is enough to feed every core */
};

struct task_run {
    struct inference run;
    struct task *task;
    int index;
    char camera[CAMERA_NAME_MAX + 1];
    struct list_node node;
};

static const struct infer_arguments *arguments_of(const struct task *task)
{
    return task->call->arguments;
}

static bool has_failed(const struct task *task)
{
    return task->error.code != ERR_NONE;
}

static void fail_cancelled(struct task *task)
{
    error_set(&task->error, ERR_UNAVAILABLE,
              STOPPING ", and the frame still waited after --drain-seconds; send it again later");
}

/* The name in statistics and topics, cut between characters if it is long; empty for no camera. */
static void name_camera(const struct task *task, char name[CAMERA_NAME_MAX + 1])
{
    const struct infer_arguments *arguments = arguments_of(task);
    bool is_named = arguments->camera && *arguments->camera;
    const char *given = is_named ? arguments->camera : arguments->latest ? UNNAMED_CAMERA : "";
    size_t size = text_whole_length(bytes_of_text(given), CAMERA_NAME_MAX);
    snprintf(name, CAMERA_NAME_MAX + 1, "%.*s", (int)size, given);
}

static uint64_t hash_of(uint64_t seed, const char *text)
{
    uint64_t hash, key[crypto_shorthash_KEYBYTES / sizeof(uint64_t)] = {seed};
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)text, strlen(text), (const uint8_t *)key);
    return hash;
}

/* How often the call has named this task's model before. */
static uint64_t earlier_requests(const struct task *task)
{
    const struct model_request *each = arguments_of(task)->models.items;
    uint64_t count = 0;
    for (; each && each != task->request; each++)
        count += strcmp(each->model, task->request->model) == 0;
    return count;
}

static struct frame frame_settings(const struct task *task)
{
    const struct call *call = task->call;
    const struct infer_arguments *arguments = arguments_of(task);
    double ms = arguments->deadline_ms.given ? arguments->deadline_ms.value
                                             : call->service->limits->default_deadline_ms;
    struct frame frame = {
        .deadline_ns = call->arrived_ns + (uint64_t)(MIN(ms, LONGEST_DEADLINE_MS) * NS_PER_MS),
        .priority = arguments->priority,
        .source = arguments->camera ? hash_of(0, arguments->camera) : hash_of(call->peer->id, ""),
        .continues = task->parent || task->submitted > 0,
        .pinned = arguments->core.given && !task->parent,
        .core = (int)arguments->core.value,
    };
    /* A frame for the active version replaces one across a swap, and none for a named version. */
    uint64_t version =
        version_is_chosen(task->request->version) ? (uint64_t)task->instance->version->number : 0;
    if (arguments->latest && !frame.continues)
        frame.live_key = hash_of(frame.source + version + (earlier_requests(task) << 32),
                                 task->instance->version->name) |
                         1;
    return frame;
}

static struct postprocess_options options_of(const struct task *task)
{
    const struct model_request *own = task->request, *common = &arguments_of(task)->only;
    int32_t top = own->top ? own->top : common->top;
    struct optional_real threshold =
        own->threshold.given || task->parent ? own->threshold : common->threshold;
    return (struct postprocess_options){top ? (size_t)top : PREDICTION_USUAL_TOP,
                                        threshold.given ? threshold.value
                                                        : PREDICTION_USUAL_THRESHOLD};
}

static void release_run(struct task_run *each)
{
    list_remove(&each->node);
    inference_release(&each->run);
    free(each);
}

static void run_ended(struct inference *run);

static bool submit_run(struct task *task, struct error *err)
{
    struct service *service = task->call->service;
    struct task_run *each = HEAP_NEW(struct task_run);
    *each = (struct task_run){
        .run = {task->instance, task->inputs, &task->order,
                task->parts ? &task->parts[task->submitted] : NULL, task->trace,
                .options = options_of(task), .done = run_ended, .frame = frame_settings(task)},
        .task = task,
        .index = task->submitted,
    };
    list_append(&task->runs, &each->node);
    struct inference *run = &each->run;
    name_camera(task, each->camera);
    run->frame.camera = each->camera[0] ? each->camera : NULL;
    run->previews =
        !task->parts && observers_watch(service, each->camera, task->instance->version->name);
    run->labelled = task->labelled || run->previews || (each->camera[0] && service->publisher);
    run->copies_outputs = task->parts || run->previews;
    shadow_consider(run);
    if (!inference_submit(run, err)) {
        release_run(each);
        return false;
    }
    task->submitted++;
    task->unfinished++;
    service->live_frames.submitted++;
    service->live_frames.unfinished++;
    return true;
}

/* Classes, boxes and points take far more memory written out, with their labels, than they did. */
static void charge_rows(struct task *task)
{
    uint64_t bytes = result_row_bytes(task->result);
    struct error error;
    if (bytes > FREE_ROW_BYTES &&
        !charge_take(task->call->peer, &task->call->charge, bytes, "the labelled answer", &error))
        task->error = error;
}

static void end(struct task *task)
{
    struct task *root = task->parent ? task->parent : task;
    if (task->parent && has_failed(task)) {
        root->error = task->error;
        error_prefix(&root->error, "then");
    }
    if (!has_failed(root))
        charge_rows(root);
    if (has_failed(root)) {
        result_release(root->result);
        root->result = NULL;
    } else {
        const struct infer_arguments *arguments = arguments_of(root);
        struct result *result = root->result;
        name_camera(root, result->camera);
        result->has_frame_id = arguments->frame_id.given;
        result->frame_id = arguments->frame_id.value;
        result->timing.total_ns = clock_ns() - root->call->arrived_ns;
        observers_tell(root->call->service, result);
    }
    root->done(root);
}

static bool charge(struct task *task, uint64_t trace_bytes)
{
    uint64_t bytes =
        trace_bytes + (uint64_t)MIN(task->run_count, RUNS_AT_ONCE) *
                          inference_bytes(task->instance, &task->order, task->labelled);
    if (task->parts)
        bytes += (uint64_t)task->run_count * inference_result_bytes(task->instance);
    bool ok = charge_take(task->call->peer, &task->call->charge, bytes,
                          "the frame with its results", &task->error);
    task->inputs->held_bytes = task->call->charge.bytes;
    return ok;
}

static bool pass_boxes_on(struct task *task)
{
    struct task *then = task->then;
    struct chained_boxes boxes;
    if (!chain_boxes(task->result, then->request, then->instance, &boxes, &then->error))
        return false;
    then->parts = boxes.parts;
    then->part_places = boxes.places;
    then->run_count = boxes.count;
    return charge(then, 0);
}

/* Submits what it may, and moves on once every run has ended. */
static void advance(struct task *task)
{
    /* A camera's regions wait until the first has run, since a newer frame replaces them all. */
    bool may_be_replaced =
        arguments_of(task)->latest && !task->parent && task->submitted == task->unfinished;
    if (task->call->cancelled && !has_failed(task) && task->submitted < task->run_count)
        fail_cancelled(task);
    while (!has_failed(task) && task->submitted < task->run_count &&
           task->unfinished < (may_be_replaced ? 1 : RUNS_AT_ONCE)) {
        struct error error;
        if (!submit_run(task, &error))
            task->error = error;
    }
    if (task->unfinished > 0)
        return;
    if (has_failed(task) || !task->then)
        end(task);
    else if (pass_boxes_on(task))
        advance(task->then);
    else
        end(task->then);
}

static void note_failure(struct task *task, const struct task_run *each)
{
    const struct frame *frame = &each->run.frame;
    if (has_failed(task))
        return;
    task->error = frame->error;
    if (frame->status == FRAME_CANCELLED)
        fail_cancelled(task);
    else if (frame->status == FRAME_REPLACED)
        task->reason = REASON_REPLACED;
    else if (task->parts && !task->parent)
        error_prefix(&task->error, "regions[%d]", each->index);
    task_cancel(task);
}

static void add_part(struct task *task, int index, struct result *part)
{
    struct result *whole = task->parent ? task->parent->result : task->result;
    whole->parts[task->part_places ? task->part_places[index] : index] = part;
    if (task->parent)
        return;
    whole->timing.queue_ns += part->timing.queue_ns;
    whole->timing.decode_ns += part->timing.decode_ns;
    whole->timing.run_ns += part->timing.run_ns;
    whole->timing.tail_ns += part->timing.tail_ns;
}

static void run_ended(struct inference *run)
{
    struct task_run *each = CONTAINER_OF(run, struct task_run, run);
    struct task *task = each->task;
    task->unfinished--;
    task->call->service->live_frames.unfinished--;
    bool ok = run->frame.status == FRAME_DONE;
    if (ok) {
        shadow_follow(run);
        run->result->references++;
        if (task->parts)
            add_part(task, each->index, run->result);
        else
            task->result = run->result;
    } else {
        note_failure(task, each);
    }
    if (!ok || task->parts)
        release_run(each);
    advance(task);
}

static bool check_trace(struct task *task, uint64_t *bytes)
{
    const struct net *net = task->instance->net;
    size_t limit = task->call->service->limits->max_trace;
    struct layer_set computed = {0};
    if (!infer_arguments_trace(arguments_of(task), net, &task->trace, &task->error))
        return false;
    FOR_EACH_LAYER (layer, &task->trace)
        if (net->layers[layer].type != LAYER_DATA)
            layer_set_add(&computed, layer);
    *bytes = infer_wants_trace(arguments_of(task)) ? frame_trace_bytes(net, &computed) : 0;
    return *bytes <= limit || fail(&task->error, ERR_TOO_LARGE,
                                   "the trace would have %s, and the limit is %s; name fewer "
                                   "layers or raise --max-trace",
                                   text_of_size(*bytes).text, text_of_size(limit).text);
}

static bool plan_runs(struct task *task)
{
    const struct field_list *regions = &arguments_of(task)->regions;
    task->parts = regions->items;
    task->run_count = task->parts ? regions->count : 1;
    if (task->parts) {
        struct result *result = task->result = result_create(task->instance, &task->error);
        if (!result || !(result->parts = POOL_NEW(&result->pool, struct result *, regions->count,
                                                  &task->error)))
            return false;
        result->part_count = regions->count;
    }
    uint64_t trace_bytes;
    return (!task->request->then ||
            chain_check(task->instance, task->request->then, &task->error)) &&
           check_trace(task, &trace_bytes) && charge(task, trace_bytes);
}

static void start_then(struct task *task)
{
    task->then = POOL_NEW(&task->call->pool, struct task, 1, &task->error);
    if (!task->then) {
        end(task);
        return;
    }
    *task->then = (struct task){task->call, task->inputs, task->request->then, .parent = task};
    task_start(task->then);
}

static void prepared(struct instance_wait *wait, struct instance *instance)
{
    struct task *task = CONTAINER_OF(wait, struct task, wait);
    task->instance = instance;
    if (!instance)
        task->error = wait->change.error;
    if (!instance || !input_set_order(task->inputs, instance, &task->order, &task->error) ||
        (!task->parent && !plan_runs(task)))
        end(task);
    else if (task->request->then)
        start_then(task);
    else
        advance(task->parent ? task->parent : task);
}

void task_start(struct task *task)
{
    const struct infer_arguments *arguments = arguments_of(task);
    const struct model_request *request = task->request;
    task->labelled = task->parent || arguments->labelled || arguments->draw || request->then ||
                     request->top || request->threshold.given || arguments->only.top ||
                     arguments->only.threshold.given;
    list_init(&task->runs);
    task->wait.done = prepared;
    instance_wait_start(&task->wait, task->call->service, request->model, request->version);
}

void task_cancel(struct task *task)
{
    for (struct list_node *at = task->runs.next; at != &task->runs; at = at->next)
        frame_cancel(&CONTAINER_OF(at, struct task_run, node)->run.frame);
    if (task->then)
        task_cancel(task->then);
}

void task_release(struct task *task)
{
    /* Only a run on the whole frame stays past its end, as the result borrows from it. */
    if (!list_is_empty(&task->runs))
        release_run(CONTAINER_OF(task->runs.next, struct task_run, node));
    result_release(task->result);
    if (task->instance)
        store_release(task->instance);
    if (task->then)
        task_release(task->then);
}
