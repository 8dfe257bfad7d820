/* A result as GStreamer's programs take it: on the buffer, and as a message for the bus. */
#pragma once

#include <gst/video/video.h>

#include "client/lib/include/tidld.h"

/* Adds a region of interest for each box, or one over the whole picture for the best class. */
void metadata_attach(GstBuffer *buffer, const struct tidld_result *result);

/* A structure named "tidld". */
GstStructure *metadata_describe(const GstBuffer *buffer, const struct tidld_result *result);
