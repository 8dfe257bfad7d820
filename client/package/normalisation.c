#include "client/package/normalisation.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static bool parse_fraction(char *text, double *value, struct error *err)
{
    const char *numerator = text_trim(strsep(&text, "/"));
    double divisor = 1;
    if (!text_to_real(numerator, value, err) ||
        (text && !text_to_real(text_trim(text), &divisor, err)))
        return false;
    *value /= divisor;
    return fabs(*value) <= 1e6 ||
           fail(err, ERR_INVALID_ARGUMENT, "%g is too large for pixels of 0 to 255", *value);
}

bool normalisation_parse_mean(struct pool *pool, const char *text, double *values,
                              struct error *err)
{
    char *rest = pool_copy(pool, text, strlen(text), err);
    if (!rest)
        return false;
    int count = 0;
    for (; rest && count < PREPROCESS_PLANES; count++)
        if (!parse_fraction(strsep(&rest, ","), &values[count], err))
            return false;
    if (rest || count == 2)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "'%s' has neither one value nor three; give one for all planes, or one each",
                    text);
    if (count == 1)
        values[1] = values[2] = values[0];
    return true;
}

bool normalisation_parse_scale(struct pool *pool, const char *text, double *values,
                               struct error *err)
{
    if (!normalisation_parse_mean(pool, text, values, err))
        return false;
    for (int p = 0; p < PREPROCESS_PLANES; p++)
        if (fabs(values[p]) < 1e-9)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "a scale of %g leaves nothing of the picture; 1 leaves it as it is",
                        values[p]);
    return true;
}
