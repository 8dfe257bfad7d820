/* camera.watch. */
#include "daemon/infer/observers.h"
#include "daemon/methods/methods.h"

struct watch_arguments {
    const char *camera, *model;
};

static void release(struct call *call)
{
    result_release(((struct watcher *)call->result)->result);
}

static void start(struct call *call)
{
    const struct watch_arguments *arguments = call->arguments;
    if (!store_find(call->service->store, arguments->model, &call->error)) {
        call_finish(call, false);
        return;
    }
    *(struct watcher *)call->result = (struct watcher){call, arguments->camera, arguments->model};
    call->cleanup = release;
    observers_add(call->result);
}

static void encode(const void *watcher, struct encoder *out)
{
    const struct result *result = ((const struct watcher *)watcher)->result;
    const struct image *preview = &result->preview;
    result_encode(result, (struct result_style){.labelled = true, .draw = true}, out);
    encode_map(out, "preview");
    encode_int(out, "width", preview->width);
    encode_int(out, "height", preview->height);
    encode_int(out, "channels", preview->channels);
    encode_bytes(
        out, "data",
        (struct bytes){preview->pixels, image_row_bytes(preview) * (size_t)preview->height});
    encode_end(out);
}

static const struct field fields[] = {
    {FIELD_OF(struct watch_arguments, camera), field_as_text, .required = true},
    {FIELD_OF(struct watch_arguments, model), field_as_text, .required = true},
    {0},
};

const struct method method_camera_watch = {
    "camera.watch",         ROLE_ADMIN, fields, sizeof(struct watch_arguments),
    sizeof(struct watcher), start,      encode};
