#include "engine/image/jpeg_markers.h"

#include <string.h>

#include "base/endian.h"
#include "engine/image/codec.h"

/* After 0xff: a stuffed zero, a fill byte, a restart, or the one marker for private use. */
static bool belongs_to_coded_data(int byte)
{
    return byte <= 0x01 || byte == 0xff || (byte >= 0xd0 && byte <= 0xd7);
}

bool jpeg_next_segment(struct bytes data, size_t *at, struct jpeg_segment *segment)
{
    size_t next = *at;
    do {
        const uint8_t *found =
            next + 1 < data.size ? memchr(data.data + next, 0xff, data.size - next - 1) : NULL;
        if (!found)
            return false;
        next = (size_t)(found - data.data) + 1;
    } while (belongs_to_coded_data(data.data[next]));

    *segment = (struct jpeg_segment){.marker = data.data[next++]};
    if (segment->marker != JPEG_START && segment->marker != JPEG_END) {
        if (data.size - next < 2)
            return false;
        size_t length = MAX(load_be16(data.data + next), 2);
        if (data.size - next < length)
            return false;
        segment->body = (struct bytes){data.data + next + 2, length - 2};
        next += length;
    }
    *at = next;
    return true;
}
