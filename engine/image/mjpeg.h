/* Splitting a stream of JPEGs, as ffmpeg, GStreamer and HTTP cameras write it. */
#pragma once

#include "base/util.h"

/*
 * Looks for the first whole JPEG in the bytes read so far, and returns how many of them the caller
 * may drop once it has used `picture`. That is empty if more bytes are needed. Whatever lies
 * between pictures is skipped. A picture that the next one cuts short is returned as it is, so that
 * it fails to decode and the frames keep their numbers.
 */
size_t mjpeg_next(struct bytes stream, struct bytes *picture);
