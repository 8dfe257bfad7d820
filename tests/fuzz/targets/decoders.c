/* Every decoder on outputs of any shape and content. */
#include <string.h>

#include "engine/postprocess/prediction.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_OUTPUTS = 4, RANK = 4, MOST_ELEMENTS = 1 << 14 };

static bool take_output(struct pool *pool, struct bytes *input, struct frame_output *output)
{
    uint8_t kind = take_byte(input);
    *output = (struct frame_output){.layer = -(kind & 1),
                                    .meaning = kind >> 1 & 3,
                                    .rank = RANK,
                                    .dtype = (kind >> 3) % 3,
                                    .scale = 1.0 / 255};
    uint64_t count = 1;
    for (int i = 0; i < RANK; i++)
        count *= (uint64_t)(output->dims[i] = 1 + take_byte(input));
    struct error err;
    output->data = count <= MOST_ELEMENTS ? POOL_NEW(pool, float, count, &err) : NULL;
    return output->data;
}

static void run(struct pool *pool, struct bytes input)
{
    struct meta meta = {.decode = {take_byte(&input) % DECODER_COUNT}};
    uint8_t options = take_byte(&input);
    struct frame_output items[MOST_OUTPUTS];
    struct frame_outputs outputs = {items, 1 + options % MOST_OUTPUTS};
    meta.decode.anchor_count = options & 4 ? 3 * outputs.count : 0;
    meta.decode.classes = options >> 6;
    meta.decode.channels_last = options & 8;
    outputs.input = (struct shape){3, 1 + take_byte(&input), 1};
    outputs.input.w = 1 + take_byte(&input);
    for (int i = 0; i < outputs.count; i++)
        if (!take_output(pool, &input, &items[i]))
            return;
    for (int i = 0; input.size && i < outputs.count; i++)
        for (size_t at = 0; at < output_count(&items[i]) * sizeof(float); at++)
            ((uint8_t *)items[i].data)[at] = input.data[at % input.size];

    struct error err = {0};
    struct decode recognised = prediction_recognise(outputs, &(struct meta){0});
    REQUIRE_OK(prediction_forms(pool, outputs, &(struct meta){.decode = recognised}, &err), &err);
    struct postprocess_options asked = {5, options & 16 ? 0 : 0.25, .every_class = options & 32};
    const struct prediction *found = predictions_make(pool, outputs, &meta, asked, &err);
    if (!accepted(found, &err))
        return;
    for (size_t i = 0; i < found->box_count; i++)
        REQUIRE(found->boxes[i].score >= asked.threshold);
}

static void make_seeds(struct seeds *seeds)
{
    enum { FLOATS = 1 | DTYPE_F32 << 3, BYTES = DTYPE_U8 << 3 };
    /* Options, the input's sides, and each output's kind and dimensions; each size less one. */
    static const uint8_t heads[][32] = {
        {16, 63, 63, FLOATS, 0, 0, 83, 39, 0, 0, 0, 63},
        {16, 63, 63, BYTES, 0, 17, 3, 3, 200, 7, 90},
        {20, 63, 63, BYTES, 0, 17, 3, 3, 200, 7, 90},
        {16, 63, 63, FLOATS, 0, 0, 99, 5, 0, 0, 128, 63},
        {17, 63, 63, BYTES, 0, 0, 234, 1, BYTES, 0, 0, 234, 3, 9, 246, 3},
        {17, 63, 63, BYTES, 0, 0, 63, 2, BYTES, 0, 0, 63, 31, 9, 246, 3},
        {16, 31, 31, BYTES, 0, 69, 3, 3, 200, 7, 90},
        {17, 31, 31, BYTES, 0, 0, 55, 15, BYTES, 0, 0, 55, 0, 9, 246, 3},
        {19, 9, 9, FLOATS, 0, 0, 9, 3, FLOATS, 0, 0, 0, 9, FLOATS, 0, 0, 0, 9, FLOATS, 0, 0, 0, 0},
    };
    for (int decoder = 0; decoder < DECODER_COUNT; decoder++)
        for (size_t i = 0; i < COUNT_OF(heads); i++)
            seeds_add(seeds, (uint8_t)decoder, (struct bytes){heads[i], sizeof heads[i]});
}

const struct fuzz_target decoders_target = {"decoders", 512, run, make_seeds};
