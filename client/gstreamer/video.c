#include "client/gstreamer/video.h"

#undef CLAMP /* GLib has one too */
#include "client/draw/draw.h"
#include "client/pictures/picture_frame.h"

static enum picture_format format_of(const GstVideoInfo *info)
{
    switch (GST_VIDEO_INFO_FORMAT(info)) {
    case GST_VIDEO_FORMAT_NV12:
        return PICTURE_NV12;
    case GST_VIDEO_FORMAT_NV21:
        return PICTURE_NV21;
    case GST_VIDEO_FORMAT_I420:
    case GST_VIDEO_FORMAT_YV12:
        return PICTURE_I420;
    case GST_VIDEO_FORMAT_YUY2:
        return PICTURE_YUYV;
    case GST_VIDEO_FORMAT_UYVY:
        return PICTURE_UYVY;
    case GST_VIDEO_FORMAT_RGB:
        return PICTURE_RGB;
    case GST_VIDEO_FORMAT_BGR:
        return PICTURE_BGR;
    default:
        return PICTURE_GRAY;
    }
}

static struct picture picture_of(const GstVideoInfo *info, GstBuffer *buffer)
{
    struct picture picture = {format_of(info), .width = info->width, info->height};
    const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
    bool is_v_first = GST_VIDEO_INFO_FORMAT(info) == GST_VIDEO_FORMAT_YV12;
    for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(info); i++) {
        guint plane = is_v_first && i ? 3 - i : i;
        picture.layout.strides[i] = meta ? meta->stride[plane] : info->stride[plane];
        picture.layout.offsets[i] = (int64_t)(meta ? meta->offset[plane] : info->offset[plane]);
    }
    if (GST_VIDEO_INFO_IS_YUV(info)) {
        /* Of the two matrices, BT.709 is the nearer to BT.2020 and SMPTE 240M. */
        GstVideoColorMatrix matrix = info->colorimetry.matrix;
        bool is_709 = matrix == GST_VIDEO_COLOR_MATRIX_BT709 ||
                      matrix == GST_VIDEO_COLOR_MATRIX_BT2020 ||
                      matrix == GST_VIDEO_COLOR_MATRIX_SMPTE240M;
        picture.colour = (struct yuv_colour){
            is_709 ? YUV_BT709 : YUV_BT601, info->colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255};
    }
    return picture;
}

void video_describe(const GstVideoInfo *info, GstBuffer *buffer, struct tidld_frame *frame)
{
    struct picture picture = picture_of(info, buffer);
    picture_describe_frame(&picture, frame);
    for (size_t i = 0; i < PICTURE_MAX_PLANES; i++) {
        frame->strides[i] = (int)picture.layout.strides[i];
        frame->offsets[i] = (size_t)picture.layout.offsets[i];
    }
}

bool video_draw(const GstVideoInfo *info, GstBuffer *buffer,
                const struct tidld_result *const *results, size_t count)
{
    struct picture picture = picture_of(info, buffer);
    GstMapInfo map;
    if (!gst_buffer_map(buffer, &map, GST_MAP_READWRITE))
        return false;
    picture.data = (struct bytes){map.data, map.size};
    struct canvas canvas;
    struct error ignored;
    bool ok = canvas_open(&picture, map.data, &canvas, &ignored);
    if (ok)
        draw_results(&canvas, results, count);
    gst_buffer_unmap(buffer, &map);
    return ok;
}
