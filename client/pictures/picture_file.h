/* Picture files as people have them. What the daemon does not take is decoded here. */
#pragma once

#include "engine/image/codec.h"

/* As picture_identify. A BMP, a TIFF or a WebP picture becomes a bare frame in the pool. */
bool picture_file_identify(struct pool *pool, struct bytes content, struct picture *picture,
                           struct error *err);

/* Whether the first bytes are those of a picture that picture_file_identify takes. */
bool picture_file_is_known(struct bytes start);

/* Whether a file's name marks it as a picture that we read, as when listing a folder. */
bool picture_has_extension(const char *path);

/* The same, or as one of TI's `.y` files of raw frames. */
bool picture_file_has_frames(const char *path);

extern const struct codec codec_bmp, codec_tiff, codec_webp;
