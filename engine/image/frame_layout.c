#include "engine/image/frame_layout.h"

#include <inttypes.h>

#include "base/wording.h"

struct plane_sizes {
    int count;
    int64_t row_bytes[PICTURE_MAX_PLANES], rows[PICTURE_MAX_PLANES];
};

static struct plane_sizes plane_sizes_of(enum picture_format format, int64_t width, int64_t height)
{
    int64_t pairs = DIVIDE_UP(width, 2), half = DIVIDE_UP(height, 2);
    switch (format) {
    case PICTURE_NV12:
    case PICTURE_NV21:
        return (struct plane_sizes){2, {width, 2 * pairs}, {height, half}};
    case PICTURE_I420:
        return (struct plane_sizes){3, {width, pairs, pairs}, {height, half, half}};
    case PICTURE_YUYV:
    case PICTURE_UYVY:
        return (struct plane_sizes){1, {4 * pairs}, {height}};
    default:
        return (struct plane_sizes){1, {format == PICTURE_GRAY ? width : 3 * width}, {height}};
    }
}

uint64_t picture_frame_bytes(enum picture_format format, int width, int height)
{
    struct plane_sizes sizes = plane_sizes_of(format, width, height);
    int64_t bytes = 0;
    for (int p = 0; p < sizes.count; p++)
        bytes += sizes.row_bytes[p] * sizes.rows[p];
    return (uint64_t)bytes;
}

/* V4L2's rule: a chroma row is padded in proportion to a luma row. */
static int64_t usual_stride(const struct picture *frame, struct plane_sizes sizes, int plane)
{
    int64_t first = frame->layout.strides[0];
    int64_t scaled = plane && frame->format == PICTURE_I420 ? DIVIDE_UP(first, 2) : first;
    return MAX(scaled, sizes.row_bytes[plane]);
}

bool frame_layout_resolve(const struct picture *frame, struct frame_layout *layout,
                          struct error *err)
{
    struct plane_sizes sizes = plane_sizes_of(frame->format, frame->width, frame->height);
    const char *name = picture_format_name(frame->format);
    *layout = frame->layout;
    int64_t next = 0, needed = 0;
    bool has_offsets = false, has_strides = false;
    for (int p = 0; p < PICTURE_MAX_PLANES; p++) {
        int64_t *stride = &layout->strides[p], *offset = &layout->offsets[p];
        has_strides |= *stride != 0;
        has_offsets |= *offset != 0;
        if (p >= sizes.count && (*stride || *offset))
            return fail(err, ERR_INVALID_ARGUMENT,
                        "%s has %d plane%s; give no more strides or offsets than that", name,
                        sizes.count, plural(sizes.count));
        if (p >= sizes.count)
            continue;
        *stride = *stride ? *stride : usual_stride(frame, sizes, p);
        *offset = *offset ? *offset : next;
        if (*stride < sizes.row_bytes[p] || *stride > INT32_MAX / 2 || *offset < 0 ||
            *offset > INT64_MAX / 2)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "plane %d has the stride %" PRId64 " and the offset %" PRId64
                        ", and its rows have %" PRId64 " bytes; give both in bytes",
                        p, *stride, *offset, sizes.row_bytes[p]);
        next = *offset + *stride * sizes.rows[p];
        needed = MAX(needed, next - *stride + sizes.row_bytes[p]);
    }
    /* Bytes left over may be padding between the planes, which would put the chroma elsewhere. */
    bool may_have_more = has_offsets || (has_strides && sizes.count == 1);
    uint64_t size = frame->data.size;
    if (size >= (uint64_t)needed && (may_have_more || size <= (uint64_t)next))
        return true;
    return fail(
        err, ERR_INVALID_ARGUMENT,
        "a %dx%d %s frame%s has %" PRId64 " bytes and this one has %zu; check the format and "
        "the size, and give the stride of padded rows and the offsets of padded planes",
        (int)frame->width, (int)frame->height, name,
        has_strides || has_offsets ? " laid out so" : "", MAX(needed, next), frame->data.size);
}
