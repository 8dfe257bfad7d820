/*
 * Cameras and phones put further JPEGs behind a photo: a preview, a gain map, a depth map. The
 * photo lists them in a Multi-Picture (MPF) segment, or in the container directory of its XMP.
 */
#pragma once

#include "base/util.h"

enum { JPEG_MAX_ATTACHMENTS = 16 };

struct jpeg_attachments {
    uint32_t sizes[JPEG_MAX_ATTACHMENTS];
    int count;
};

struct jpeg_attachments jpeg_attachments_of(struct bytes photo);

/*
 * Whether a JPEG that follows the photo is on its list, or says that it is attached. Coming next is
 * not enough: editors drop the attachments and keep the list.
 */
bool jpeg_attachments_claim(struct jpeg_attachments *list, struct bytes jpeg);
