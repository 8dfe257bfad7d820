#include "client/cli/input/y4m.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

static bool read_colour_space(const char *name, struct y4m *y4m, struct error *err)
{
    static const struct {
        const char *name;
        int x_shift, y_shift;
    } spaces[] = {
        {"420", 1, 1}, {"420jpeg", 1, 1}, {"420mpeg2", 1, 1}, {"420paldv", 1, 1}, {"422", 1, 0},
        {"444", 0, 0}, {"mono"}};
    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        if (strcmp(spaces[i].name, name) != 0)
            continue;
        y4m->frame.format = strcmp(name, "mono") == 0 ? PICTURE_GRAY : PICTURE_I420;
        y4m->x_shift = spaces[i].x_shift;
        y4m->y_shift = spaces[i].y_shift;
        return true;
    }
    return fail(err, ERR_UNSUPPORTED,
                "its Y4M colour space is %.20s; write 8 bits, as with ffmpeg's -pix_fmt yuv420p",
                name);
}

bool y4m_read_header(struct bytes line, struct y4m *y4m, struct error *err)
{
    char text[Y4M_MAX_LINE], *rest = text;
    snprintf(text, sizeof text, "%.*s", (int)line.size, (const char *)line.data);
    if (strncmp(text, Y4M_SIGNATURE, strlen(Y4M_SIGNATURE)) != 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "it does not begin as Y4M does; write it with ffmpeg's -f yuv4mpegpipe");
    *y4m = (struct y4m){{PICTURE_I420}, 1, 1};
    for (char *word; (word = strsep(&rest, " "));) {
        int64_t *side = *word == 'W' ? &y4m->frame.width : *word == 'H' ? &y4m->frame.height : NULL;
        if (side && !text_to_int(word + 1, 1, IMAGE_MAX_SIDE, side, err))
            return fail_within(err, "its Y4M header");
        if (*word == 'C' && !read_colour_space(word + 1, y4m, err))
            return false;
        y4m->frame.colour.full_range |= strcmp(word, "XCOLORRANGE=FULL") == 0;
    }
    return (y4m->frame.width && y4m->frame.height) ||
           fail(err, ERR_INVALID_ARGUMENT, "its Y4M header lacks the width or the height");
}

static size_t chroma_side(int64_t side, int shift)
{
    return (size_t)((side + shift) >> shift);
}

uint64_t y4m_frame_bytes(const struct y4m *y4m)
{
    const struct picture *frame = &y4m->frame;
    uint64_t chroma = (uint64_t)chroma_side(frame->width, y4m->x_shift) *
                      chroma_side(frame->height, y4m->y_shift);
    return (uint64_t)(frame->width * frame->height) +
           (frame->format == PICTURE_GRAY ? 0 : 2 * chroma);
}

struct bytes y4m_to_frame(const struct y4m *y4m, uint8_t *data)
{
    const struct picture *frame = &y4m->frame;
    size_t width = chroma_side(frame->width, y4m->x_shift);
    size_t height = chroma_side(frame->height, y4m->y_shift);
    uint8_t *to = data + frame->width * frame->height;
    const uint8_t *from = to;
    for (int plane = 0; frame->format == PICTURE_I420 && !y4m->y_shift && plane < 2; plane++) {
        for (size_t y = 0; y < height; y += 2)
            for (size_t x = 0; x < width; x += y4m->x_shift ? 1 : 2)
                *to++ = from[y * width + x];
        from += width * height;
    }
    return (struct bytes){
        data, (size_t)picture_frame_bytes(frame->format, (int)frame->width, (int)frame->height)};
}
