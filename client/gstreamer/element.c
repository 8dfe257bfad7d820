/*
 * tidldinfer: runs each video frame through a served model and passes it on with its result.
 * Buffers are held in order while their frames are in flight.
 */
#include "client/gstreamer/element.h"

#include "client/gstreamer/metadata.h"
#include "client/gstreamer/video.h"

enum { MAX_MODELS = 16, WAKE_MS = 100, SLOW_RESULTS = 4 };

typedef struct {
    GstBaseTransformClass parent;
} GstTidldInferClass;

GType gst_tidld_infer_get_type(void);
G_DEFINE_TYPE(GstTidldInfer, gst_tidld_infer, GST_TYPE_BASE_TRANSFORM)
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_tidld_infer_parent_class)

/* ---- Connecting ---- */

static gboolean fail_with(GstTidldInfer *self, const char *message)
{
    GST_ELEMENT_ERROR(self, RESOURCE, FAILED, ("%s", message), (NULL));
    return FALSE;
}

static gboolean choose_only_model(GstTidldInfer *self)
{
    struct tidld_error error;
    const struct tidld_list *list = tidld_list_models(self->client, &error);
    if (!list)
        return fail_with(self, error.message);
    if (list->model_count == 1)
        self->models = g_strsplit(list->models[0]->name, ",", 1);
    tidld_free(list);
    return self->models ||
           fail_with(self, "the daemon does not have exactly one model; set the property model");
}

static gboolean stop(GstBaseTransform *base)
{
    GstTidldInfer *self = (GstTidldInfer *)base;
    g_clear_pointer(&self->client, tidld_close);
    g_clear_pointer(&self->models, g_strfreev);
    g_queue_clear_full(&self->held, (GDestroyNotify)gst_buffer_unref);
    return TRUE;
}

static gboolean connect_to_daemon(GstTidldInfer *self)
{
    struct tidld_error error;
    self->client = tidld_open(self->server, NULL, &error);
    const struct tidld_info *info = self->client ? tidld_get_info(self->client, &error) : NULL;
    if (!info)
        return fail_with(self, error.message);
    self->core_count = (int)MIN(info->core_count, MAX_IN_FLIGHT);
    tidld_free(info);
    if (self->model && *self->model)
        self->models = g_strsplit(self->model, ",", MAX_MODELS);
    else if (!choose_only_model(self))
        return FALSE;
    self->model_count = g_strv_length(self->models);
    return TRUE;
}

static gboolean start(GstBaseTransform *base)
{
    GstTidldInfer *self = (GstTidldInfer *)base;
    self->has_answered = self->is_failing = self->is_bypassing = false;
    if (connect_to_daemon(self))
        return TRUE;
    stop(base);
    return FALSE;
}

/* A camera's frame is answered before the next is taken, which gives the least delay. */
static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    (void)out;
    GstTidldInfer *self = (GstTidldInfer *)base;
    GstQuery *query = gst_query_new_latency();
    gboolean is_live = FALSE;
    if (gst_pad_peer_query(base->sinkpad, query))
        gst_query_parse_latency(query, &is_live, NULL, NULL);
    gst_query_unref(query);
    self->is_live = is_live;
    if (is_live)
        gst_base_transform_set_qos_enabled(base, TRUE);
    self->window = (guint)(self->in_flight ? self->in_flight
                           : is_live       ? 1
                                           : CLAMP(2 * self->core_count, 1, MAX_IN_FLIGHT));
    return gst_video_info_from_caps(&self->info, in);
}

/* ---- Frames ---- */

/* A new client drops the frames in flight. */
static void reconnect(GstTidldInfer *self)
{
    tidld_close(self->client);
    self->client = tidld_open(self->server, NULL, NULL);
}

/* Whether a frame is to be sent. While the daemon is away, only one is in flight. */
static bool may_send(GstTidldInfer *self)
{
    const struct tidld_result *result;
    struct tidld_error error;
    bool is_back = false;
    while (self->is_bypassing && tidld_take(self->client, &result, NULL, &error)) {
        is_back = result || error.from_daemon;
        tidld_free(result);
    }
    if (self->is_bypassing && tidld_in_flight(self->client) > 0)
        return false;
    self->is_bypassing &= !is_back;
    return true;
}

/* The base class first drops a live frame that would reach the sink too late. */
static GstFlowReturn submit_input_buffer(GstBaseTransform *base, gboolean is_discont,
                                         GstBuffer *input)
{
    GstTidldInfer *self = (GstTidldInfer *)base;
    GstFlowReturn flow = PARENT_CLASS->submit_input_buffer(base, is_discont, input);
    GstBuffer *buffer = g_steal_pointer(&base->queued_buf);
    if (!buffer)
        return flow;
    if (self->client && !may_send(self)) {
        g_queue_push_tail(&self->held, buffer);
        return GST_FLOW_OK;
    }
    GstMapInfo map;
    struct tidld_error error = {.message = "cannot read a video frame"};
    bool ok = self->client && gst_buffer_map(buffer, &map, GST_MAP_READ);
    if (ok) {
        struct tidld_frame frame = {
            .model = self->models[0],
            .data = map.data,
            .size = map.size,
            .camera = self->camera,
            .priority = self->priority,
            .top = self->top,
            .threshold = self->threshold > 0 ? self->threshold : -1,
            .draw = self->draw,
            .no_tensors = true,
            .then = self->then,
            .also = (const char *const *)self->models + 1,
            .also_count = self->model_count - 1,
            .frame_id = GST_BUFFER_PTS_IS_VALID(buffer) ? (int64_t)GST_BUFFER_PTS(buffer) : 0,
        };
        video_describe(&self->info, buffer, &frame);
        ok = tidld_submit(self->client, &frame, NULL, &error);
        gst_buffer_unmap(buffer, &map);
    }
    if (ok) {
        g_queue_push_tail(&self->held, buffer);
        return GST_FLOW_OK;
    }
    gst_buffer_unref(buffer);
    fail_with(self, error.message);
    return GST_FLOW_ERROR;
}

/* A live sink shows a frame only if the pipeline has allowed for its time here. One slow
 * result must not delay the picture for good. */
static void note_latency(GstTidldInfer *self, const struct tidld_result *result)
{
    GstClockTime taken = (GstClockTime)(result->round_trip_us * GST_USECOND);
    if (self->info.fps_n > 0)
        taken += gst_util_uint64_scale_int((self->window - 1) * GST_SECOND, self->info.fps_d,
                                           self->info.fps_n);
    self->slow_results = taken > self->latency ? self->slow_results + 1 : 0;
    if (!self->is_live || (self->latency && self->slow_results < SLOW_RESULTS * self->model_count))
        return;
    self->slow_results = 0;
    GST_OBJECT_LOCK(self);
    self->latency = taken + taken / 4;
    GST_OBJECT_UNLOCK(self);
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
}

/* Once a live source has had results, an error only warns, and its frames pass without results. */
static GstFlowReturn report_failure(GstTidldInfer *self, const struct tidld_error *error)
{
    if (!self->is_live || !self->has_answered) {
        fail_with(self, error->message);
        return GST_FLOW_ERROR;
    }
    if (!self->is_failing)
        GST_ELEMENT_WARNING(self, RESOURCE, FAILED, ("%s", error->message), (NULL));
    self->is_failing = true;
    self->is_bypassing = !error->from_daemon;
    if (self->is_bypassing)
        reconnect(self);
    return GST_FLOW_OK;
}

static GstFlowReturn take_result(GstTidldInfer *self, const struct tidld_result **result)
{
    struct tidld_error error = {.message = "the daemon does not answer; see its log"};
    GstClockTime limit = MAX(GST_SECOND, 4 * self->latency), waited = 0;
    while (!tidld_wait(self->client, -1, WAKE_MS)) {
        if (GST_PAD_IS_FLUSHING(self->parent.sinkpad) || GST_PAD_IS_FLUSHING(self->parent.srcpad))
            return GST_FLOW_FLUSHING;
        waited += WAKE_MS * GST_MSECOND;
        if (self->is_live && self->has_answered && waited > limit)
            return report_failure(self, &error);
    }
    *result = tidld_next(self->client, NULL, &error);
    if (!*result)
        return report_failure(self, &error);
    note_latency(self, *result);
    self->is_failing = false;
    return GST_FLOW_OK;
}

/* Waits for the oldest buffer's results, and puts them on it. */
static GstFlowReturn finish_oldest(GstTidldInfer *self, GstBuffer **output)
{
    const struct tidld_result *results[MAX_MODELS + 1] = {0};
    size_t count = 0;
    GstFlowReturn flow = GST_FLOW_OK;
    for (guint i = 0; flow == GST_FLOW_OK && !self->is_bypassing && i < self->model_count; i++) {
        flow = take_result(self, &results[count]);
        count += results[count] != NULL;
    }
    if (flow == GST_FLOW_OK) {
        self->has_answered = true;
        *output = gst_buffer_make_writable(g_queue_pop_head(&self->held));
        for (size_t i = 0; i < count; i++) {
            metadata_attach(*output, results[i]);
            gst_element_post_message(
                GST_ELEMENT(self),
                gst_message_new_element(GST_OBJECT(self), metadata_describe(*output, results[i])));
        }
        if (self->draw && !video_draw(&self->info, *output, results, count))
            GST_ELEMENT_WARNING(self, RESOURCE, WRITE, ("cannot draw on a video frame"), (NULL));
    }
    for (size_t i = 0; i < count; i++)
        tidld_free(results[i]);
    return flow;
}

static GstFlowReturn generate_output(GstBaseTransform *base, GstBuffer **output)
{
    GstTidldInfer *self = (GstTidldInfer *)base;
    *output = NULL;
    if (self->held.length == 0 || (!self->is_bypassing && self->held.length < self->window &&
                                   !tidld_wait(self->client, -1, 0)))
        return GST_FLOW_OK;
    return finish_oldest(self, output);
}

/* What comes in the stream after a buffer, such as its end or new caps, must not pass it. */
static void push_held(GstTidldInfer *self)
{
    GstBuffer *buffer = NULL;
    while (self->held.length && finish_oldest(self, &buffer) == GST_FLOW_OK &&
           gst_pad_push(self->parent.srcpad, buffer) == GST_FLOW_OK)
        continue;
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
    GstTidldInfer *self = (GstTidldInfer *)base;
    if (GST_EVENT_IS_SERIALIZED(event) && GST_EVENT_TYPE(event) != GST_EVENT_FLUSH_STOP)
        push_held(self);
    if (GST_EVENT_IS_SERIALIZED(event) && self->held.length) {
        g_queue_clear_full(&self->held, (GDestroyNotify)gst_buffer_unref);
        reconnect(self);
    }
    return PARENT_CLASS->sink_event(base, event);
}

static gboolean query(GstBaseTransform *base, GstPadDirection direction, GstQuery *query)
{
    GstTidldInfer *self = (GstTidldInfer *)base;
    if (direction == GST_PAD_SINK && GST_QUERY_TYPE(query) == GST_QUERY_DRAIN)
        push_held(self);
    if (!PARENT_CLASS->query(base, direction, query))
        return FALSE;
    if (direction == GST_PAD_SRC && GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) {
        gboolean is_live;
        GstClockTime least, most;
        gst_query_parse_latency(query, &is_live, &least, &most);
        GST_OBJECT_LOCK(self);
        GstClockTime own = self->latency;
        GST_OBJECT_UNLOCK(self);
        gst_query_set_latency(query, is_live, least + own,
                              GST_CLOCK_TIME_IS_VALID(most) ? most + own : most);
    }
    return TRUE;
}

/* A source with a fixed pool needs room for the buffers that are held here. */
static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    (void)decided;
    GstTidldInfer *self = (GstTidldInfer *)base;
    gst_pad_peer_query(base->srcpad, query);
    GstCaps *caps;
    GstVideoInfo info;
    gst_query_parse_allocation(query, &caps, NULL);
    if (gst_query_get_n_allocation_pools(query) == 0 && caps &&
        gst_video_info_from_caps(&info, caps))
        gst_query_add_allocation_pool(query, NULL, (guint)info.size, 0, 0);
    for (guint i = 0; i < gst_query_get_n_allocation_pools(query); i++) {
        GstBufferPool *pool;
        guint size, least, most;
        gst_query_parse_nth_allocation_pool(query, i, &pool, &size, &least, &most);
        gst_query_set_nth_allocation_pool(query, i, pool, size, least + self->window,
                                          most ? most + self->window : 0);
        g_clear_object(&pool);
    }
    return TRUE;
}

/* ---- The class and the plugin ---- */

static void gst_tidld_infer_init(GstTidldInfer *self)
{
    gst_base_transform_set_in_place(&self->parent, TRUE);
}

static void finalize(GObject *object)
{
    properties_free(object);
    G_OBJECT_CLASS(gst_tidld_infer_parent_class)->finalize(object);
}

static void gst_tidld_infer_class_init(GstTidldInferClass *class)
{
    properties_install(G_OBJECT_CLASS(class));
    G_OBJECT_CLASS(class)->finalize = finalize;

    GstElementClass *element = GST_ELEMENT_CLASS(class);
    GstCaps *caps = gst_caps_from_string(GST_VIDEO_CAPS_MAKE(VIDEO_FORMATS));
    gst_element_class_add_pad_template(
        element, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps));
    gst_element_class_add_pad_template(
        element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
    gst_caps_unref(caps);
    gst_element_class_set_static_metadata(element, "tidld inference", "Filter/Analyzer/Video",
                                          "Runs each frame through a model that tidld serves",
                                          "The tidld project");

    GstBaseTransformClass *transform = &class->parent;
    transform->start = start;
    transform->stop = stop;
    transform->set_caps = set_caps;
    transform->submit_input_buffer = submit_input_buffer;
    transform->generate_output = generate_output;
    transform->sink_event = sink_event;
    transform->query = query;
    transform->propose_allocation = propose_allocation;
}

static gboolean register_element(GstPlugin *plugin)
{
    return gst_element_register(plugin, "tidldinfer", GST_RANK_NONE, gst_tidld_infer_get_type());
}

#define PACKAGE "tidld"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, tidld, "Inference through the tidld daemon",
                  register_element, TIDLD_VERSION, "MIT/X11", "tidld", "tidld")
