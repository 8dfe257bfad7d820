/*
 * libtidld: the C client of tidld, the inference daemon for TI's TDA2 and AM57x.
 *
 *     struct tidld_error error;
 *     struct tidld *client = tidld_open("tcp://board:5729", NULL, &error);
 *     struct tidld_frame frame = {.model = "classifier", .path = "cat.jpg"};
 *     const struct tidld_result *result = client ? tidld_infer(client, &frame, &error) : NULL;
 *
 * Errors     A call that fails returns NULL or false and fills in `error`, which may be NULL.
 * Results    They belong to the caller until tidld_free, outlive the client, and have been checked:
 *            a tensor's size fits its shape, and text is UTF-8. Text comes from the daemon's users,
 *            so escape it for a terminal. Only fields that say so can be NULL. A figure that was
 *            not measured is NAN.
 * Threads    A client serves one thread at a time and does not survive fork. It works only while
 *            one of its functions runs. The library installs no signal handler and prints nothing.
 * Releases   Structs only grow at the end, and zero always stands for a field's default, so start
 *            from a zeroed struct. The inline functions tell the library how large the caller's
 *            struct is; a binding for another language calls their _sized forms. Lists in results
 *            are lists of pointers for the same reason. Expect values that an enum lacks today.
 */
#ifndef TIDLD_H
#define TIDLD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TIDLD_API __attribute__((visibility("default")))

/* The library's release, such as "0.2.0". */
TIDLD_API const char *tidld_version(void);

/* ---- Errors ---- */

enum tidld_code {
    TIDLD_OK = 0,
    TIDLD_INVALID_ARGUMENT = 1,
    TIDLD_NOT_FOUND = 2,
    TIDLD_INVALID_MODEL = 3,
    TIDLD_UNSUPPORTED = 4,
    TIDLD_TOO_LARGE = 5,
    TIDLD_BUSY = 6,
    TIDLD_DEADLINE_EXCEEDED = 7, /* also: no answer came within timeout_ms */
    TIDLD_UNAUTHORIZED = 8,
    TIDLD_UNAVAILABLE = 9, /* also: no daemon could be reached */
    TIDLD_INTERNAL = 10    /* also: the answer made no sense */
};

/* This struct never changes. */
struct tidld_error {
    enum tidld_code code;
    bool from_daemon; /* false if the library found the fault */
    char message[1024];
};

/* The name on the wire, such as "not_found". */
TIDLD_API const char *tidld_code_name(enum tidld_code code);

/* ---- Clients ---- */

struct tidld;

struct tidld_options {
    const char *token;        /* default: $TIDLD_TOKEN */
    uint32_t timeout_ms;      /* for each answer; default 60000 */
    uint32_t connect_ms;      /* until a call fails because nothing listens; default 1200 */
    uint32_t reconnect_ms;    /* for which calls wait when the daemon goes away under them; 5000 */
    uint32_t max_reply_bytes; /* default 256 MB */
};

TIDLD_API struct tidld *tidld_open_sized(const char *servers, const struct tidld_options *options,
                                         size_t size, struct tidld_error *error);

/*
 * `servers` is a URL (tcp://HOST:PORT or ipc://PATH) or several between commas. NULL stands for
 * $TIDLD_SERVER, or else tcp://127.0.0.1:5729. `options` may be NULL. The first call connects, and
 * a lost connection is made again and its calls are repeated.
 *
 * With several servers, frames take turns over them, and those on a daemon that dies or hangs are
 * sent to the others. Any one of the daemons answers a question. A change is made on each in turn
 * and stops at the first failure; its result is the last daemon's. Frames and changes are refused
 * if a name or a version's number stands for different models on them.
 */
static inline struct tidld *tidld_open(const char *servers, const struct tidld_options *options,
                                       struct tidld_error *error)
{
    return tidld_open_sized(servers, options, sizeof *options, error);
}

/* One server's part in a change: its result, which is only lent, or NULL and the error. */
typedef void tidld_observer(void *context, const char *url, const void *result,
                            const struct tidld_error *error);

/* Has each later change report on every server that it reaches. `observer` may be NULL. */
TIDLD_API void tidld_observe_changes(struct tidld *client, tidld_observer *observer, void *context);

/* Drops any frames in flight. Takes NULL. */
TIDLD_API void tidld_close(struct tidld *client);

/* Frees a result that a call returned, with all that it points to. Takes NULL. */
TIDLD_API void tidld_free(const void *result);

/*
 * All that the daemon sent for a result, as JSON with bytes in base64, including fields newer than
 * this library. It lives as long as the result.
 */
TIDLD_API const char *tidld_json(const void *result, struct tidld_error *error);

/* ---- The daemon ---- */

struct tidld_core {
    int id;
    const char *kind;                 /* "eve", "dsp" or "cpu" */
    const char *state;                /* "ready", "restarting" or "offline" */
    int64_t restarts, runs, failures; /* since the daemon started, like busy_us */
    double busy_us;
    int waiting; /* frames in its queue */
};

struct tidld_info {
    const char *version;
    int protocol;
    const char *backend; /* "sim", "remoteproc" or "ti-opencl" */
    const char *isa;
    const struct tidld_core *const *cores;
    size_t core_count;
    bool simulated; /* times are then the host's, not a board's */
    double uptime_us;
    int64_t connections, resident_bytes;
    const char *role; /* this client's, "infer" or "admin"; may be NULL */
};

TIDLD_API const struct tidld_info *tidld_get_info(struct tidld *client, struct tidld_error *error);

/* One of the daemon's limits by its name in the protocol, or -1 if it states none. */
TIDLD_API int64_t tidld_limit(const struct tidld_info *info, const char *name);

/* ---- What outputs mean. Positions are the upright picture's pixels. ---- */

enum tidld_kind {
    TIDLD_KIND_NONE = 0, /* unlabelled, or part of another output's result */
    TIDLD_KIND_CLASSES = 1,
    TIDLD_KIND_BOXES = 2,
    TIDLD_KIND_MASK = 3,
    TIDLD_KIND_POINTS = 4,
    TIDLD_KIND_VALUES = 5
};

struct tidld_class {
    int index;
    const char *label; /* "" if the model gives none, here and below */
    double score;      /* NAN after an ArgMax; of a mask's class, its share of the picture */
};

struct tidld_point {
    int index;
    const char *label;
    double score, x, y;
};

struct tidld_detection {
    int index;
    const char *label;
    double score, left, top, right, bottom;
    const struct tidld_tensor *const *outputs; /* of the frame's `then` model, without data */
    size_t output_count;
};

/* ---- Tensors ---- */

enum tidld_dtype { TIDLD_U8 = 0, TIDLD_S8 = 1, TIDLD_F32 = 2 };

/* Planes of rows, without padding. The real value of an element is element * scale. */
struct tidld_tensor {
    const char *name; /* may be NULL */
    int layer;        /* the index in net.bin of the layer that gives it */
    int id;           /* TI's dataId, or -1 */
    int channels, height, width;
    enum tidld_dtype dtype;
    int32_t q;        /* 0 in a description if it depends on the frame */
    double scale;     /* NAN likewise */
    size_t count;     /* channels * height * width */
    const void *data; /* NULL in a model's description, and with no_tensors */
    size_t size;      /* bytes */
    const int *shape; /* a float tail's outputs have any rank; `channels` then spans all but two */
    size_t rank;

    /* Of a frame's output. Only the fields of its kind are filled in. */
    enum tidld_kind kind;
    const struct tidld_class *const *classes; /* best first; of a mask, largest first */
    size_t class_count;
    const struct tidld_detection *const *boxes; /* best first */
    size_t box_count;
    int weak_box_count; /* that the network lists below the threshold */
    const struct tidld_point *const *points;
    size_t point_count;
    double min, mean, max; /* of plain values */
    bool probabilities;    /* scores run from 0 to 1 */

    /* With the frame's `draw`. */
    const uint8_t *mask; /* a class for each cell, over the result's region; may be NULL */
    int mask_height, mask_width;
    const uint8_t *colours; /* red, green and blue by index, for this result's classes; or NULL */
    size_t colour_count;
};

/* The real value of element `index`; NAN past the end. */
TIDLD_API double tidld_value(const struct tidld_tensor *tensor, size_t index);

/* Finds the largest elements, best first and the lower index on a tie. Returns how many. */
TIDLD_API size_t tidld_top(const struct tidld_tensor *tensor, size_t *indexes, size_t capacity);

/* This struct never changes. Edges are fractions of the network's input, and are not clipped. */
struct tidld_box {
    int label;
    float score;
    float left, top, right, bottom;
};

/* Reads box `index` of a DetectionOutput's tensor, best first. False after the last. */
TIDLD_API bool tidld_get_box(const struct tidld_tensor *tensor, size_t index,
                             struct tidld_box *box);

/* ---- Models ---- */

struct tidld_range {
    int first, last;  /* layer indexes */
    const char *core; /* "eve", "dsp" or "cpu" */
    int group;        /* given if some group has several ranges; else 0 */
};

struct tidld_layer {
    int index;
    const char *name;
    const char *type; /* TI's name, such as "Convolution" */
    int group;        /* from 1, in running order */
    const char *core;
    int channels, height, width; /* of its first output */
    int64_t macs, nonzero_macs;
    double estimated_board_us;
};

/* How a loaded version differs from the one that was active, in words. */
struct tidld_difference {
    const char *what; /* such as "kind", "labels" or "preprocessing" */
    const char *from, *to;
};

struct tidld_model {
    const char *name;
    int version;
    const char *digest;
    int active;        /* the name's active version; 0 for none */
    const char *range; /* the mode in use: "stored", "frame" or "history" */
    const char *meta;  /* the JSON of model.json; may be NULL */
    const struct tidld_tensor *const *inputs;
    size_t input_count;
    const struct tidld_tensor *const *outputs;
    size_t output_count;
    const struct tidld_layer *const *layers; /* all but the Data layers */
    size_t layer_count;
    const struct tidld_range *const *groups;
    size_t group_count;
    const char *const *warnings;
    size_t warning_count;
    const char *const *labels; /* see tidld_label */
    size_t label_count;
    const char *preprocessing; /* in words; may be NULL */
    int64_t memory_bytes;
    double estimated_board_us, estimated_board_period_us; /* for one frame, and between frames */
    const char *identity; /* of its content, range mode and groups; the same on every daemon */
    enum tidld_kind kind;
    int shadow;                                    /* the name's shadow version; 0 for none */
    const struct tidld_difference *const *changes; /* from tidld_load */
    size_t change_count;
};

/* `version` is 0 for the active one, or the newest if none is active. */
TIDLD_API const struct tidld_model *tidld_get_model(struct tidld *client, const char *name,
                                                    int version, struct tidld_error *error);

/* The name of a class. It is "" if the model gives none. */
TIDLD_API const char *tidld_label(const struct tidld_model *model, size_t index);

/* Give either `package`, or `net` and `param`. */
struct tidld_source {
    const char *name;
    const char *package; /* a folder with net.bin, param.bin and perhaps model.json */
    const void *net;
    size_t net_size;
    const void *param;
    size_t param_size;
    const char *meta;  /* the JSON of model.json; it replaces the package's */
    const char *range; /* "auto", the default, "stored" or "frame" */
    bool no_activate;
    const char *groups; /* "auto" or such as "1-11:eve,12-14:dsp"; default: those in net.bin */
    bool force;         /* it may replace a version that gives another kind of result */
    double shadow;      /* up to 1: it answers nobody, and runs on this share of the live frames */
};

TIDLD_API const struct tidld_model *tidld_load_sized(struct tidld *client,
                                                     const struct tidld_source *source, size_t size,
                                                     struct tidld_error *error);

/* Adds a version to a name. Repeating a load returns the version that it made before. */
static inline const struct tidld_model *
tidld_load(struct tidld *client, const struct tidld_source *source, struct tidld_error *error)
{
    return tidld_load_sized(client, source, sizeof *source, error);
}

struct tidld_name {
    const char *name;
    int active;   /* 0 for none */
    int previous; /* what a rollback would activate; 0 for none */
    const int *versions;
    size_t version_count;
    const char *const *identities; /* one for each version */
    size_t identity_count;
    int shadow;          /* 0 for none */
    const char *problem; /* why the active version cannot run; may be NULL */
};

struct tidld_list {
    const struct tidld_name *const *models;
    size_t model_count;
};

TIDLD_API const struct tidld_list *tidld_list_models(struct tidld *client,
                                                     struct tidld_error *error);

/* Where a name stands after a change. */
struct tidld_change {
    const char *name;
    int active, previous; /* 0 for none */
    int shadow;
    bool repeated; /* an earlier try had made the change */
};

enum tidld_action {
    TIDLD_ACTIVATE = 1,
    TIDLD_ROLLBACK = 2,
    TIDLD_UNLOAD = 3,
    TIDLD_DELETE = 4,
    TIDLD_SHADOW = 5 /* without a version, it ends the shadow */
};

struct tidld_switch {
    enum tidld_action action;
    const char *name;
    int version;          /* or else: */
    const char *identity; /* at least its first 8 digits */
    bool force;           /* activate it even if it gives another kind of result */
    /*
     * A rollback that got no answer may have happened, so the client's next one of that name
     * completes it and does not undo it. With this file, so does another process's. An activation
     * or an unload that succeeds in between removes the note.
     */
    const char *rollback_note;
    double share; /* of the frames, for a shadow; default: all */
};

TIDLD_API const struct tidld_change *tidld_switch_sized(struct tidld *client,
                                                        const struct tidld_switch *change,
                                                        size_t size, struct tidld_error *error);

/* Changes which versions a name has or serves. The next four functions are short for it. */
static inline const struct tidld_change *tidld_switch_version(struct tidld *client,
                                                              const struct tidld_switch *change,
                                                              struct tidld_error *error)
{
    return tidld_switch_sized(client, change, sizeof *change, error);
}

TIDLD_API const struct tidld_change *tidld_activate(struct tidld *client, const char *name,
                                                    int version, struct tidld_error *error);

/* Activates the version that was active before the present one. */
TIDLD_API const struct tidld_change *tidld_rollback(struct tidld *client, const char *name,
                                                    struct tidld_error *error);

/* Leaves the name without an active version. Its versions stay until they are deleted. */
TIDLD_API const struct tidld_change *tidld_unload(struct tidld *client, const char *name,
                                                  struct tidld_error *error);

TIDLD_API const struct tidld_change *tidld_delete(struct tidld *client, const char *name,
                                                  int version, struct tidld_error *error);

/* ---- Frames ---- */

/* A part of the upright picture, in pixels. This struct never changes. */
struct tidld_region {
    double x, y, width, height;
};

/* Give one of `path`, `data` and `inputs`. */
struct tidld_frame {
    const char *model;
    const char *path; /* a file that the library reads */
    const void *data;
    size_t size;
    /*
     * "raw" (the network's own input), "jpeg", "png", "pnm", or with a width and a height "nv12",
     * "nv21", "i420", "yuyv", "uyvy", "bgr", "rgb" or "gray". By default a picture's file is
     * recognised and all else is raw.
     */
    const char *format;
    int width, height;
    int version;          /* default: the active one */
    uint32_t deadline_ms; /* the daemon drops the frame if it cannot start by then */
    bool latest;          /* while it waits, the camera's next frame fails it with TIDLD_BUSY */
    bool no_retry;        /* report TIDLD_BUSY, instead of trying again until the timeout */
    bool trace;           /* return the output of every layer, or of `trace_layers` */
    const int *trace_layers;
    size_t trace_layer_count;
    const int *core; /* the id of the one core of its kind that may run the frame */

    const char *camera;   /* its name, for a fair share of the cores and statistics of its own */
    int priority;         /* higher goes first */
    const char *identity; /* in place of `version` */

    /* The layout and colours of a camera's frame. By default it has no padding, and is BT.601. */
    int stride;        /* bytes in a row of the first plane; the others follow as in V4L2 */
    int strides[3];    /* or each plane's, */
    size_t offsets[3]; /* with its start in the data */
    bool bt709, full_range;

    /* For a model with several inputs: frames with `input_name`, and their bytes and layout. */
    const struct tidld_frame *inputs;
    size_t input_count;
    const char *input_name;

    /* What the result holds. */
    int top;          /* classes; default 5 */
    double threshold; /* the lowest score of a box; default 0.25, and negative for all */
    bool draw;        /* colours and the mask */
    bool no_tensors;  /* leave out the outputs' data */
    bool no_labels;   /* leave out what the outputs mean */

    const struct tidld_region *regions; /* runs the model on each instead */
    size_t region_count;

    const char *then;                /* a second model, for each box that `model` finds, */
    const char *const *then_classes; /* or only for the boxes with these labels */
    size_t then_class_count;
    int then_max; /* boxes, best first; default 32 */

    /* For tidld_submit: more models for the frame, which is sent once. Each gives a result. */
    const char *const *also;
    size_t also_count;

    int64_t frame_id; /* comes back in the result, and goes to subscribers */
};

struct tidld_run {
    const char *core; /* its kind */
    int core_id;      /* or -1 */
    double queue_us, run_us;
};

struct tidld_result {
    const char *model;
    int version;
    const struct tidld_tensor *const *outputs; /* at least one, unless there are regions */
    size_t output_count;
    const struct tidld_tensor *const *trace;
    size_t trace_count;
    double queue_us, decode_us, run_us, total_us; /* in the daemon */
    double round_trip_us;                         /* from the call until its answer was read */
    const struct tidld_run *const *groups;
    size_t group_count;
    int picture_width, picture_height; /* 0 for a raw frame */
    /* What the network saw: (u, v) in fractions of its input is (x + u * width, y + v * height). */
    struct tidld_region region;
    const char *digest; /* of the version that ran; unlike its number, the same on every daemon */
    const char *identity, *range;
    const char *camera; /* "" if the frame had none */
    int64_t frame_id;
    double tail_us;
    /* One for each of the frame's regions, with only outputs, the picture's size and `region`. */
    const struct tidld_result *const *regions;
    size_t region_count;
};

TIDLD_API const struct tidld_result *tidld_infer_sized(struct tidld *client,
                                                       const struct tidld_frame *frame, size_t size,
                                                       struct tidld_error *error);

/* Runs one frame and waits for it. Frames in flight are not disturbed. */
static inline const struct tidld_result *
tidld_infer(struct tidld *client, const struct tidld_frame *frame, struct tidld_error *error)
{
    return tidld_infer_sized(client, frame, sizeof *frame, error);
}

TIDLD_API bool tidld_submit_sized(struct tidld *client, const struct tidld_frame *frame,
                                  size_t size, void *tag, struct tidld_error *error);

/*
 * Copies a frame and sends it on its way without waiting. About two frames in flight for each core
 * keep all of them busy. At most 4096 can be; past that the error is TIDLD_BUSY.
 */
static inline bool tidld_submit(struct tidld *client, const struct tidld_frame *frame, void *tag,
                                struct tidld_error *error)
{
    return tidld_submit_sized(client, frame, sizeof *frame, tag, error);
}

/* How many results are still to be taken with tidld_next or tidld_take. */
TIDLD_API size_t tidld_in_flight(const struct tidld *client);

/*
 * Waits for the oldest frame in flight, so results come in the order of submission. Whether the
 * frame succeeded or failed, it is no longer in flight and `*tag` is its tag. `tag` may be NULL.
 */
TIDLD_API const struct tidld_result *tidld_next(struct tidld *client, void **tag,
                                                struct tidld_error *error);

/*
 * Works until tidld_next would not block, and then returns true. Returns false sooner once
 * `descriptor` (a camera's, say, or -1) is readable, after `timeout_ms` (-1 for no limit), when a
 * signal arrives, or if there is nothing to wait for.
 */
TIDLD_API bool tidld_wait(struct tidld *client, int descriptor, int timeout_ms);

/*
 * Takes any frame that has ended, without waiting, so that a slow model holds no other up. False if
 * none has. Otherwise `*result` is its result, or NULL with the error filled in.
 */
TIDLD_API bool tidld_take(struct tidld *client, const struct tidld_result **result, void **tag,
                          struct tidld_error *error);

/*
 * A descriptor for the program's own poll loop, or -1. Whenever it is readable, call tidld_take
 * until that is false. It belongs to the client and stays the same.
 */
TIDLD_API int tidld_descriptor(struct tidld *client, struct tidld_error *error);

/* ---- Statistics ---- */

/* Microseconds. This struct never changes. */
struct tidld_times {
    double mean, p50, p99, max;
};

struct tidld_layer_stats {
    int index;
    const char *name;
    const char *type;
    int group;
    const char *core;
    int64_t macs, nonzero_macs;
    int32_t q;        /* 0 if unknown */
    double saturated; /* the share of outputs that were clipped, from 0 to 1 */
    struct tidld_times time_us;
    double estimated_board_us;
};

struct tidld_group_stats {
    int group;
    const char *core;
    int64_t runs;
    struct tidld_times time_us, queue_us;
    double estimated_board_us;
};

struct tidld_core_stats {
    int id;
    const char *kind;
    int64_t runs;
    double utilisation; /* by this model, from 0 to 1 */
    struct tidld_times time_us, queue_us;
};

/* One group's run on one frame. */
struct tidld_span {
    int64_t frame;
    int group;
    const char *core;
    int core_id;
    double start_us, run_us; /* the start counts from the daemon's */
};

/* Work on the host, before or after the network. This struct never changes. */
struct tidld_stage_stats {
    int64_t runs;
    struct tidld_times time_us, queue_us;
};

struct tidld_camera_stats {
    const char *name;
    int priority;
    int64_t frames, failed, refused, expired, replaced, cancelled;
    double fps;
    struct tidld_times total_us;
};

/* The shadow beside the active version, on the same frames. */
struct tidld_shadow_stats {
    int version, active;
    double share;
    int64_t frames, failed;
    double agreement; /* from 0 to 1 */
    double run_us, active_run_us;
    double saturated, active_saturated; /* in the worst layer */
};

struct tidld_stats {
    int version;
    bool simulated; /* times are the host's, not a board's */
    int64_t frames; /* done since the load or the last reset */
    int64_t failed, refused, expired, replaced, cancelled;
    double elapsed_us;
    struct tidld_times queue_us, run_us, total_us; /* of whole frames */
    const struct tidld_layer_stats *const *layers;
    size_t layer_count;
    const struct tidld_group_stats *const *groups;
    size_t group_count;
    const struct tidld_core_stats *const *cores;
    size_t core_count;
    const struct tidld_span *const *timeline;
    size_t span_count;
    struct tidld_stage_stats decode, tail;
    double winner_saturated; /* the share of a classifier's frames whose winning logit clips */
    const struct tidld_camera_stats *const *cameras;
    size_t camera_count;
    const struct tidld_shadow_stats *shadow; /* may be NULL */
};

enum {
    TIDLD_STATS_RESET = 1,   /* start counting again after this call */
    TIDLD_STATS_TIMELINE = 2 /* include the latest runs */
};

/* `version` is 0 for the active one. `flags` is 0 or a sum of the values above. */
TIDLD_API const struct tidld_stats *tidld_get_stats(struct tidld *client, const char *model,
                                                    int version, unsigned flags,
                                                    struct tidld_error *error);

#ifdef __cplusplus
}
#endif

#endif
