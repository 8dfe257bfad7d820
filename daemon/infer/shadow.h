/*
 * Running a model's shadow version on the frames of its active one, and comparing the results.
 *
 * A shadow frame starts once the live one has ended, and has the lowest priority. A core cannot be
 * taken from it, though, so whenever it has overlapped live work, shadows rest for long enough to
 * keep their cost under 2%.
 */
#pragma once

#include "daemon/infer/inference.h"

/* Before a live run is submitted. If the shadow may follow it, makes it keep what the comparison
 * needs. */
void shadow_consider(struct inference *live);

/* Once a live run is done. */
void shadow_follow(struct inference *live);
