/* Y4M and MJPEG videos, through the reader that tidlctl has for files and pipes. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/cli/input/input_reader.h"
#include "engine/image/frame_layout.h"
#include "tests/fuzz/fuzz.h"

static void run(struct pool *pool, struct bytes content)
{
    (void)pool;
    struct input_reader reader = {.asked.kind =
                                      take_byte(&content) & 1 ? FRAMING_Y4M : FRAMING_MJPEG};
    int file = memfd_create("video", MFD_CLOEXEC);
    REQUIRE(file >= 0 && (!content.size || write(file, content.data, content.size) > 0));
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    reader.paths = (struct text_list){&(const char *){name}, 1};

    struct input input;
    struct error err = {0};
    struct frame_layout layout;
    enum input_reader_state state;
    while ((state = input_reader_next(&reader, &input, &err)) == INPUT_FRAME) {
        touch(input.picture.data);
        if (picture_format_is_frame(input.picture.format))
            REQUIRE_OK(frame_layout_resolve(&input.picture, &layout, &err), &err);
    }
    accepted(state == INPUT_END, &err);
    input_reader_close(&reader);
    close(file);
}

static void make_seeds(struct seeds *seeds)
{
    static const char *const videos[] = {
        "--frame\r\n\xff\xd8\xff\xe0\x01\x01 \xff\xd9\xff\xd8\xff\xd9",
        "YUV4MPEG2 W2 H2 F30:1 Ip C420jpeg\nFRAME\nyyyyuvFRAME Xa\nyyyyuv",
        "YUV4MPEG2 W3 H1 C422 XCOLORRANGE=FULL\nFRAME\nyyyuuvv",
        "YUV4MPEG2 W1 H3 C444\nFRAME\nyyyuuuvvv",
        "YUV4MPEG2 W2 H1 Cmono\nFRAME\nyy",
    };
    for (size_t i = 0; i < COUNT_OF(videos); i++)
        seeds_add(seeds, i > 0, bytes_of_text(videos[i]));
}

const struct fuzz_target video_target = {"video", 512, run, make_seeds};
