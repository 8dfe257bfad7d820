#include "client/cli/infer/served_model.h"

struct tensor served_model_tensor(const struct tidld_tensor *served)
{
    static const enum dtype dtypes[] = {
        [TIDLD_U8] = DTYPE_U8, [TIDLD_S8] = DTYPE_S8, [TIDLD_F32] = DTYPE_F32};
    struct shape shape = {served->channels, served->height, served->width};
    return (struct tensor){served->id, served->layer,    dtypes[served->dtype], shape,
                           served->q,  UNCALIBRATED_MIN, UNCALIBRATED_MAX};
}
