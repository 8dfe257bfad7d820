#include "engine/dsp/cycles.h"

enum { SURELY_CACHED = 20 << 10, SURELY_LOST = 64 << 10 };

float dsp_work_cycles(const struct dsp_work *work)
{
#define DSP_TERM_PRICE(name, cycles) (float)(cycles),
    static const float prices[] = {DSP_TERMS(DSP_TERM_PRICE)};
    float cycles = 0;
    for (int term = 0; term < DSP_TERM_COUNT; term++)
        cycles += work->of[term] * prices[term];
    return cycles;
}

float dsp_cold_share(float bytes)
{
    float share = (bytes - SURELY_CACHED) * (1.0F / (SURELY_LOST - SURELY_CACHED));
    return CLAMP(share, 0, 1);
}
