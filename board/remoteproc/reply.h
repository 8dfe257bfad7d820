/*
 * Checks of everything that comes back from a core. These are pure functions of the bytes, and the
 * backend uses nothing that has not passed them. They fail with ERR_UNAVAILABLE.
 */
#pragma once

#include "board/protocol.h"
#include "engine/backend.h"

/* Enough to know whom a message is for. */
bool reply_check_header(struct bytes message, struct wire_header *header, struct error *err);

/*
 * Accepts only a well-formed answer to this request. Its status may still be a refusal, whose
 * `reason` is then printable ASCII with a NUL.
 */
bool reply_check(struct bytes message, const struct wire_header *request, struct wire_reply *reply,
                 struct error *err);

/* What the host knows about a frame that a core says it has run. */
struct report_context {
    const struct net *net;
    const struct layer_set *layers;
    uint32_t clock_khz;
    uint64_t elapsed_ns; /* from the request to its reply */
};

/*
 * Checks the samples and Qs with which a result begins. Only then does it give `job` its time, its
 * samples and the Qs of the tensors produced.
 */
bool reply_check_report(struct bytes report, const struct wire_ran *ran,
                        const struct report_context *context, struct group_job *job,
                        struct error *err);
