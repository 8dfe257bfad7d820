/* Bilinear resizing of the last two axes. Result i lies at i * scale + offset, held to the edges.
 */
#include "engine/tail/kernels.h"

enum { BLOCK = 256 };

struct tap {
    size_t first, second;
    float weight; /* of the second */
};

static struct tap tap_at(size_t i, const double *scale_and_offset, size_t size)
{
    double place = (double)i * scale_and_offset[0] + scale_and_offset[1];
    place = CLAMP(place, 0, (double)(size - 1));
    size_t first = (size_t)place;
    return (struct tap){first, MIN(first + 1, size - 1), (float)(place - (double)first)};
}

/* A row of the input, resized across. Enlarging uses each for several rows of the result. */
struct line {
    const float *source;
    float values[BLOCK];
};

static const float *resized_line(struct line *line, const float *source, const struct tap *taps,
                                 size_t count)
{
    for (size_t x = 0; line->source != source && x < count; x++) {
        float left = source[taps[x].first];
        line->values[x] = left + (source[taps[x].second] - left) * taps[x].weight;
    }
    line->source = source;
    return line->values;
}

void tail_resize(const struct tail_job *job)
{
    struct dims from = job->operands[0].dims, to = job->operation->dims;
    size_t planes = (size_t)dims_span(to, 0, to.rank - 2);
    size_t in_h = (size_t)from.at[to.rank - 2], in_w = (size_t)from.at[to.rank - 1];
    size_t out_h = (size_t)to.at[to.rank - 2], out_w = (size_t)to.at[to.rank - 1];
    for (size_t left = 0; left < out_w; left += BLOCK) {
        size_t count = MIN(out_w - left, BLOCK);
        struct tap taps[BLOCK];
        struct line lines[2] = {0}; /* for even and odd rows */
        for (size_t x = 0; x < count; x++)
            taps[x] = tap_at(left + x, job->operation->arguments + 2, in_w);
        for (size_t plane = 0; plane < planes; plane++) {
            const float *in = job->operands[0].values + plane * in_h * in_w;
            for (size_t y = 0; y < out_h; y++) {
                struct tap row = tap_at(y, job->operation->arguments, in_h);
                const float *upper =
                    resized_line(&lines[row.first % 2], in + row.first * in_w, taps, count);
                const float *lower =
                    resized_line(&lines[row.second % 2], in + row.second * in_w, taps, count);
                float *restrict out = job->out + (plane * out_h + y) * out_w + left;
                for (size_t x = 0; x < count; x++)
                    out[x] = upper[x] + (lower[x] - upper[x]) * row.weight;
            }
        }
    }
}
