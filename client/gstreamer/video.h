/* GStreamer's raw video, in the daemon's terms. */
#pragma once

#include <gst/video/video.h>

#include "client/lib/include/tidld.h"

#define VIDEO_FORMATS "{ NV12, NV21, I420, YV12, YUY2, UYVY, RGB, BGR, GRAY8 }"

/* Fills in the frame's format, size, layout and colours. The buffer's own layout comes first. */
void video_describe(const GstVideoInfo *info, GstBuffer *buffer, struct tidld_frame *frame);

/* Draws on a writable buffer. False if it cannot be mapped, or is too small for its caps. */
bool video_draw(const GstVideoInfo *info, GstBuffer *buffer,
                const struct tidld_result *const *results, size_t count);
