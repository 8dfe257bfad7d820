/* The daemon without its sockets: simulated cores, small limits, and a classifier named "m". */
#pragma once

#include "daemon/service/call.h"
#include "tests/fuzz/fuzz.h"

enum { RIG_SIDE = 16 }; /* of the three planes that "m" takes */

/* Starts it if need be. */
struct service *rig_service(void);

/* Runs the loop until a callback has set the flag. */
void rig_wait(const bool *done);

/* Forgets what calls have changed, so that each input meets the same daemon. */
void rig_reset(void);

/*
 * Makes a msgpack-rpc call and writes its answer. Returns its method if it succeeded. A `net` or
 * `param` of one byte stands for that file of a sample network, which no small input could hold.
 */
const struct method *rig_call(struct bytes message, struct writer *answer);

/* Writes the call with this index, of a list that has every method and argument; else false. */
bool rig_sample_call(size_t index, struct writer *call);
