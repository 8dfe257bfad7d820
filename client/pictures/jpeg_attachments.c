#include "client/pictures/jpeg_attachments.h"

#include <string.h>

#include "engine/image/jpeg_markers.h"

enum {
    XMP_MARKER = 0xe1,
    MPF_MARKER = 0xe2,
    TIFF_HEAD = 8,
    TIFF_FIELD = 12,
    MPF_LIST_TAG = 0xb002,
    MPF_ENTRY = 16,
    MOST_PADDING = 15, /* after a picture's end, which its listed size may include */
};

static void add(struct jpeg_attachments *list, uint32_t size)
{
    if (size && list->count < JPEG_MAX_ATTACHMENTS)
        list->sizes[list->count++] = size;
}

/* A number in a TIFF structure's byte order; 0 if it lies outside. */
static uint32_t number_at(struct bytes tiff, uint64_t at, size_t width)
{
    uint32_t number = 0;
    for (size_t i = 0; at + width <= tiff.size && i < width; i++)
        number = number << 8 | tiff.data[at + (tiff.data[0] == 'M' ? i : width - 1 - i)];
    return number;
}

/* Returns whether the segment has a list, whose first entry is the photo itself. */
static bool read_mpf(struct bytes tiff, struct jpeg_attachments *list)
{
    uint64_t directory = number_at(tiff, TIFF_HEAD - 4, 4);
    uint32_t fields = MIN(number_at(tiff, directory, 2), (uint32_t)(tiff.size / TIFF_FIELD));
    for (uint64_t field = directory + 2; fields-- > 0; field += TIFF_FIELD) {
        if (number_at(tiff, field, 2) != MPF_LIST_TAG)
            continue;
        uint32_t count = MIN(number_at(tiff, field + 4, 4) / MPF_ENTRY, JPEG_MAX_ATTACHMENTS + 1);
        uint64_t entries = number_at(tiff, field + 8, 4);
        for (uint64_t i = 1; i < count; i++)
            add(list, number_at(tiff, entries + i * MPF_ENTRY + 4, 4));
        return true;
    }
    return false;
}

static void read_xmp(struct bytes text, struct jpeg_attachments *list)
{
    static const char key[] = "Item:Length"; /* then ="123" or >123< */
    const uint8_t *at = text.data, *end = text.data + text.size;
    while ((at = memmem(at, (size_t)(end - at), key, strlen(key)))) {
        at += strlen(key);
        while (at < end && *at && strchr("=\"'>", *at))
            at++;
        uint32_t size = 0;
        for (; at < end && *at >= '0' && *at <= '9'; at++)
            size = size * 10 + (uint32_t)(*at - '0');
        add(list, size);
    }
}

/* Returns whether it says of itself that it is an attachment, by an MPF segment without a list. */
static bool read_head(struct bytes jpeg, struct jpeg_attachments *list)
{
    static const char mpf[] = "MPF";
    bool is_attached = false;
    struct jpeg_segment segment;
    for (size_t at = 2; jpeg_next_segment(jpeg, &at, &segment) && segment.marker != JPEG_SCAN;) {
        struct bytes body = segment.body;
        if (segment.marker == XMP_MARKER)
            read_xmp(body, list);
        else if (segment.marker == MPF_MARKER && body.size >= sizeof mpf &&
                 memcmp(body.data, mpf, sizeof mpf) == 0)
            is_attached =
                !read_mpf((struct bytes){body.data + sizeof mpf, body.size - sizeof mpf}, list);
    }
    return is_attached;
}

struct jpeg_attachments jpeg_attachments_of(struct bytes photo)
{
    struct jpeg_attachments list = {0};
    read_head(photo, &list);
    return list;
}

bool jpeg_attachments_claim(struct jpeg_attachments *list, struct bytes jpeg)
{
    struct jpeg_attachments its_own = {0};
    if (list->count == 0)
        return false;
    bool is_attached = read_head(jpeg, &its_own);
    for (int i = 0; i < list->count; i++) {
        bool fits = list->sizes[i] >= jpeg.size && list->sizes[i] - jpeg.size <= MOST_PADDING;
        if (fits && its_own.count == 0) {
            list->sizes[i] = list->sizes[--list->count];
            return true;
        }
    }
    return is_attached;
}
