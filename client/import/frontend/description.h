/* What a source file says of itself besides its layers. Zeroed, it says nothing. */
#pragma once

#include "engine/image/preprocess.h"
#include "engine/meta/decode.h"
#include "engine/meta/labels.h"

struct source_description {
    bool has_normalisation; /* of RGB pixels, as the float graph takes them */
    struct normalisation normalisation;
    enum picture_fit fit; /* how pictures were brought to its size */
    uint8_t pad;
    struct labels labels;
    struct decode decode; /* the decoder is DECODE_AUTO unless the source shows it */
};
