/* A host's stand-in for a core's own memories. */
#include "board/firmware/kernels/drivers.h"

struct dsp_l1 *dsp_l1(void)
{
    static _Thread_local struct dsp_l1 l1;
    return &l1;
}

uint8_t *dsp_l2(void)
{
    static _Thread_local _Alignas(8) uint8_t l2[DSP_L2_BYTES];
    return l2;
}
