/* infer: one frame for one model or several. daemon/infer/ does the work. */
#include "daemon/methods/infer.h"

#include "daemon/methods/methods.h"

static struct result_style style_of(const struct task *task)
{
    const struct infer_arguments *arguments = task->call->arguments;
    return (struct result_style){task->labelled, arguments->draw, !arguments->omits_tensors, true};
}

static bool has_several(const struct call *call)
{
    return ((const struct infer_arguments *)call->arguments)->models.items;
}

static void count_down(struct call *call)
{
    struct infer_result *result = call->result;
    if (--result->unfinished > 0)
        return;
    /* A stop fails the whole call, so that the client sends it again. */
    const struct task *failed = NULL;
    for (const struct task *task = result->tasks; task < result->tasks + result->task_count;
         task++) {
        if (task->result)
            call->result_bytes += result_bulk_bytes(task->result, style_of(task));
        else if (!has_several(call) ||
                 service_reason(call->service, &task->error) == REASON_STOPPING)
            failed = task;
    }
    if (failed) {
        call->error = failed->error;
        call->reason = failed->reason;
    }
    call_finish(call, !failed);
}

static void task_done(struct task *task)
{
    count_down(task->call);
}

static void cancel(struct call *call)
{
    const struct infer_result *result = call->result;
    for (int i = 0; i < result->task_count; i++)
        task_cancel(&result->tasks[i]);
}

static void release(struct call *call)
{
    struct infer_result *result = call->result;
    for (int i = 0; i < result->task_count; i++)
        task_release(&result->tasks[i]);
    input_set_close(&result->inputs);
}

static bool open_inputs(struct call *call)
{
    const struct infer_arguments *arguments = call->arguments;
    const struct model_request *models = arguments->models.items;
    struct input_set *inputs = &((struct infer_result *)call->result)->inputs;
    const struct frame_input *items = arguments->inputs.items;
    for (int i = 0; i < arguments->inputs.count; i++)
        if (items[i].memory.id && !call->peer->is_local)
            return fail(&call->error, ERR_UNSUPPORTED,
                        "shared memory needs an ipc:// connection; send the frame as `data`");
    *inputs = (struct input_set){
        call->service,
        arguments->inputs.items,
        arguments->inputs.count,
        .keeps_decoded = arguments->regions.count > 1 || arguments->only.then ||
                         arguments->models.count > 1 || (models && models->then),
    };
    call->cleanup = release;
    if (input_set_open(inputs, &call->error))
        return true;
    call->reason = call->error.code == ERR_NOT_FOUND ? REASON_UNKNOWN_MEMORY : REASON_NONE;
    return false;
}

static void start(struct call *call)
{
    const struct infer_arguments *arguments = call->arguments;
    struct infer_result *result = call->result;
    const struct model_request *requests =
        has_several(call) ? arguments->models.items : &arguments->only;
    int count = MAX(arguments->models.count, 1);
    if ((infer_wants_trace(arguments) && !call_require(call, ROLE_ADMIN, "a trace")) ||
        !infer_arguments_check(arguments, &call->error) || !open_inputs(call) ||
        !(result->tasks = CALL_NEW(call, struct task, count))) {
        call_finish(call, false);
        return;
    }
    call->cancel = cancel;
    result->unfinished = count + 1; /* so that the call outlives this loop */
    while (result->task_count < count) {
        struct task *task = &result->tasks[result->task_count];
        *task = (struct task){call, &result->inputs, &requests[result->task_count++], task_done};
        task_start(task);
    }
    count_down(call);
}

static void encode_failure(const struct task *task, struct encoder *out)
{
    encode_text(out, "model", task->request->model);
    encode_map(out, "error");
    encode_text(out, "code", error_name(task->error.code));
    encode_text(out, "message", task->error.message);
    if (task->reason != REASON_NONE)
        encode_text(out, "reason", error_reason_name(task->reason));
    encode_end(out);
}

static void encode(const void *data, struct encoder *out)
{
    const struct infer_result *result = data;
    if (!has_several(result->tasks->call)) {
        result_encode(result->tasks->result, style_of(result->tasks), out);
        return;
    }
    encode_array(out, "results");
    for (const struct task *task = result->tasks; task < result->tasks + result->task_count;
         task++) {
        encode_map(out, NULL);
        if (task->result)
            result_encode(task->result, style_of(task), out);
        else
            encode_failure(task, out);
        encode_end(out);
    }
    encode_end(out);
}

const struct method method_infer = {
    "infer", ROLE_INFER, infer_fields, sizeof(struct infer_arguments), sizeof(struct infer_result),
    start,   encode};
