#include "client/cli/input/mjpeg.h"

#include <string.h>

#include "base/endian.h"
#include "engine/image/codec.h"
#include "engine/image/jpeg_markers.h"

/* An MP4 video is a row of boxes, each of which begins with its size and a name of four letters. */
enum {
    BOX_HEAD = 8,
    LONG_BOX_HEAD = 16,
    LONGEST_SEGMENT = 2 + UINT16_MAX,
    LARGEST_BOX = 1 << 27, /* so that no text or JPEG reads as a size */
};

static const uint8_t opening[] = {0xff, JPEG_START, 0xff};

static bool is_box_name(const uint8_t *name)
{
    for (int i = 0; i < 4; i++)
        if (name[i] < 'a' || name[i] > 'z')
            return false;
    return true;
}

/*
 * Each step moves `*at` on or changes the splitter's state, or returns false for want of bytes.
 * This one passes over a video by its boxes, as its data may look like a JPEG by chance.
 */
static bool pass_video(struct mjpeg_splitter *splitter, struct bytes stream, size_t *at)
{
    const uint8_t *head = stream.data + *at;
    size_t left = stream.size - *at;
    if (splitter->box_left) {
        size_t passed = MIN(splitter->box_left, left);
        splitter->box_left -= (uint32_t)passed;
        *at += passed;
        return passed > 0;
    }
    if (left < LONG_BOX_HEAD)
        return false;
    uint32_t size = load_be32(head);
    if (size == 1 && load_be32(head + BOX_HEAD) == 0) /* 64 bits follow the name */
        size = load_be32(head + BOX_HEAD + 4);
    splitter->in_video = size >= BOX_HEAD && size < LARGEST_BOX && is_box_name(head + 4);
    splitter->box_left = splitter->in_video ? size : 0;
    return true;
}

/* Its first box is small, and is named ftyp. */
static bool opens_video(const uint8_t *at, size_t left)
{
    return left >= BOX_HEAD && load_be32(at) >= BOX_HEAD && load_be32(at) < 256 &&
           memcmp(at + 4, "ftyp", 4) == 0;
}

/* Segments are stepped over by their lengths, as a thumbnail inside has an end of its own. */
static bool take_picture(struct mjpeg_splitter *splitter, struct bytes stream, size_t *at,
                         struct bytes *picture)
{
    struct jpeg_segment segment;
    size_t next = *at + MAX(splitter->scanned, 2);
    do {
        if (jpeg_next_segment(stream, &next, &segment))
            continue;
        /* Up to a segment that is cut short, the rest is coded data and need not be read again. */
        splitter->scanned = MAX(next, stream.size - MIN(stream.size, LONGEST_SEGMENT)) - *at;
        return false;
    } while (segment.marker != JPEG_END && segment.marker != JPEG_START);
    splitter->scanned = 0;
    size_t end = segment.marker == JPEG_END ? next : next - 2;
    struct bytes found = {stream.data + *at, end - *at};
    *at = end;
    if (!jpeg_attachments_claim(&splitter->expected, found)) {
        splitter->expected = jpeg_attachments_of(found);
        splitter->has_begun = true;
        *picture = found;
    }
    return true;
}

static bool step(struct mjpeg_splitter *splitter, struct bytes stream, size_t *at,
                 struct bytes *picture)
{
    if (splitter->in_video)
        return pass_video(splitter, stream, at);
    const uint8_t *here = stream.data + *at;
    size_t left = stream.size - *at;
    if (left >= sizeof opening && memcmp(here, opening, sizeof opening) == 0)
        return take_picture(splitter, stream, at, picture);
    /* A video that follows no picture may be the stream itself, with JPEGs for its frames. */
    splitter->in_video = splitter->has_begun && opens_video(here, left);
    bool is_clear = left >= BOX_HEAD || (left >= sizeof opening && here[0] != 0);
    *at += is_clear && !splitter->in_video;
    return is_clear;
}

size_t mjpeg_next(struct mjpeg_splitter *splitter, struct bytes stream, struct bytes *picture)
{
    *picture = (struct bytes){0};
    size_t at = 0;
    while (at < stream.size && !picture->size && step(splitter, stream, &at, picture))
        continue;
    return at;
}
