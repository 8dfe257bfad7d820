/* The state of a tidldinfer element. */
#pragma once

#include <gst/base/gstbasetransform.h>
#include <gst/video/video.h>

#include "client/lib/include/tidld.h"

enum { MAX_IN_FLIGHT = 64 };

typedef struct {
    GstBaseTransform parent;

    /* Properties. They change only while the element is stopped. */
    char *server, *model, *camera, *then;
    int priority, top, in_flight;
    double threshold;
    gboolean draw;

    struct tidld *client;
    char **models; /* the names in `model` */
    guint model_count;
    int core_count;
    GstVideoInfo info;
    bool is_live, has_answered, is_failing;
    bool is_bypassing; /* the daemon is away: frames pass, and only one is sent at a time */
    guint window;
    GQueue held;          /* of GstBuffer, oldest first */
    guint slow_results;   /* in a row, that took longer than `latency` */
    GstClockTime latency; /* as told to the pipeline; under the object's lock */
} GstTidldInfer;

void properties_install(GObjectClass *class);
void properties_free(GObject *object);
