/* Moving a frame's tensors between their plain form and the padded planes of the network heap. */
#pragma once

#include "base/buffer.h"
#include "board/ti_opencl/worker/session.h"

struct ports {
    const struct ti_port *items;
    uint32_t count;
};

/*
 * `elements` has the inputs end to end. Both fail with ERR_UNAVAILABLE if the firmware describes a
 * tensor that is not the one expected, or that reaches out of the heap.
 */
bool ti_tensors_put(struct ti_session *session, struct ports ports, const uint8_t *elements,
                    struct error *err);

/* Appends the Q and the elements of every port that is not an input. */
bool ti_tensors_get(const struct ti_session *session, struct ports ports, struct buffer *out,
                    struct error *err);
