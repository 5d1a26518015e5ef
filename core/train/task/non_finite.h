// Explains NaNs and infinities to the user.
#pragma once

#include "core/compile/device.h"
#include "core/data/loader.h"

// Sets `*cause` to a clause such as "the first to go wrong is layer 3 (linear)", or to NULL if all
// that the graph computes is finite. Slow.
bool non_finite_cause(Arena *arena, Device *device, const Graph *graph, const char **cause,
                      Error *error);
// A clause that names the batch's samples as the user finds them: the first whose own values are
// not finite if there is one, else all. It needs only the batch's ids.
const char *non_finite_samples(Arena *arena, const Split *split, const Batch *batch);
// The index of the first element that is not finite, or -1.
int64_t non_finite_index(Array array);
// Fails with ERROR_RUN: "WHAT is not finite", then the cause in the graph and the samples.
bool non_finite_fail(Device *device, const Graph *graph, const char *what, const Split *split,
                     const Batch *batch, Error *error);
