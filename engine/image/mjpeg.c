#include "engine/image/mjpeg.h"

#include <string.h>

#include "engine/image/jpeg_markers.h"

size_t mjpeg_next(struct bytes stream, struct bytes *picture)
{
    static const uint8_t opening[] = {0xff, JPEG_START, 0xff};
    *picture = (struct bytes){0};
    if (stream.size < sizeof opening)
        return 0;
    const uint8_t *first = memmem(stream.data, stream.size, opening, sizeof opening);
    if (!first)
        return stream.size - (sizeof opening - 1);

    /* Segments are stepped over by their lengths, as a thumbnail inside has an end of its own. */
    size_t start = (size_t)(first - stream.data);
    struct jpeg_segment segment;
    for (size_t at = start + 2; jpeg_next_segment(stream, &at, &segment);) {
        if (segment.marker != JPEG_END && segment.marker != JPEG_START)
            continue;
        size_t end = segment.marker == JPEG_END ? at : at - 2;
        *picture = (struct bytes){first, end - start};
        return end;
    }
    return start;
}
