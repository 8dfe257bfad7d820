/* A deconvolution's weights, with a row for each phase of each output channel. */
#include "base/endian.h"
#include "board/firmware/kernels/conv_pack.h"

/* One tap of the window through `count` channels, which makes a longer loop than a window does. */
static void split_tap(uint16_t *restrict to, int32_t to_step, const uint8_t *restrict from,
                      int32_t from_step, int32_t count, const struct params *weights)
{
    int32_t offset = DSP_SPLIT_ZERO - weights->zero;
    if (!from)
        for (; count > 0; count--, to += to_step)
            *to = DSP_SPLIT_ZERO;
    else if (weights->width == 1)
        for (; count > 0; count--, to += to_step, from += from_step)
            *to = (uint16_t)(*from + offset);
    else
        for (; count > 0; count--, to += to_step, from += from_step)
            *to = (uint16_t)(load_le16(from) + offset);
}

void dsp_split_row(const struct dsp_conv *conv, const struct layer *layer, int32_t row,
                   int32_t first, int32_t count, uint16_t *to)
{
    const struct dsp_planes *p = &conv->tiling.planes;
    const struct params weights = layer->weights;
    int32_t phases = dsp_output_phases(p), window = p->y.kernel * p->x.kernel;
    int32_t kernel_bytes = layer->window.kh * layer->window.kw * weights.width;
    int32_t output = row / phases, channel = first / window, whole = count / window;
    int32_t tap = first - channel * window, rest = count - whole * window;
    const int32_t *stored_taps = conv->stored_taps + (row - output * phases) * window;
    int32_t kernel = (output * p->channels + channel) * kernel_bytes;
    for (int32_t i = 0; i < MIN(window, count); i++) {
        const uint8_t *from = stored_taps[tap] == NO_WEIGHT
                                  ? NULL
                                  : weights.data + kernel + stored_taps[tap] * weights.width;
        split_tap(to + i, window, from, kernel_bytes, whole + (i < rest), &weights);
        if (++tap == window) {
            tap = 0;
            kernel += kernel_bytes;
        }
    }
}

static bool list_stored_taps(const struct dsp_packer *packer)
{
    const struct dsp_planes *p = &packer->tiling->planes;
    const struct layer *layer = packer->layer;
    const struct window *w = &layer->window;
    int32_t phases = dsp_output_phases(p);
    int32_t *to = POOL_NEW(packer->pool, int32_t, phases * packer->window_taps, packer->err);
    packer->conv->stored_taps = to;
    for (int32_t phase = 0; to && phase < phases; phase++) {
        for (int32_t y = 0; y < p->y.kernel; y++) {
            int32_t i = conv_stored_tap(layer, &p->y, w->kh, w->ph, phase / p->x.upsampling, y);
            for (int32_t x = 0; x < p->x.kernel; x++) {
                int32_t j = conv_stored_tap(layer, &p->x, w->kw, w->pw, phase % p->x.upsampling, x);
                *to++ = i == NO_WEIGHT || j == NO_WEIGHT ? NO_WEIGHT : i * w->kw + j;
            }
        }
    }
    return to != NULL;
}

bool dsp_split_phases(const struct dsp_packer *packer)
{
    const struct dsp_tiling *t = packer->tiling;
    int32_t rows = t->planes.groups * t->rows, count = rows * t->taps;
    if (!list_stored_taps(packer))
        return false;
    if (t->splits_strips) {
        packer->conv->weights = (struct params){.width = sizeof(uint16_t), .zero = DSP_SPLIT_ZERO};
        return true;
    }
    uint16_t *split = POOL_NEW(packer->pool, uint16_t, count, packer->err);
    for (int32_t row = 0; split && row < rows; row++)
        dsp_split_row(packer->conv, packer->layer, row, 0, t->taps, split + row * t->taps);
    packer->conv->weights = (struct params){(const uint8_t *)split, (size_t)count, sizeof *split,
                                            .zero = DSP_SPLIT_ZERO};
    return split != NULL;
}
