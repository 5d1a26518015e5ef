// MGDA's part in a step. Each weighed term has a gradient of its own for the parameters that
// several reach, added up over the micro-batches. Before the commit the host reads their products
// and sets the terms' factors. A parameter that one term alone reaches gets that term's whole
// gradient.
#pragma once

#include "core/train/step/updater.h"

// In a gradient graph. `sources` and `sums` are those of the updater's `reached`.
void pareto_accumulate(Updater *updater, const Tensor *terms, const Tensor *sources, Tensor *sums,
                       bool first);
// The graph that comes between the gradients and the commit. Returns the variable that it writes.
Variable *pareto_measure(const Updater *updater, Graph *graph);
// After that plan has run.
bool pareto_set_factors(const Updater *updater, Device *device, Variable *measured, Error *error);
// At the start of the commit graph: adds the weighted gradients to the parameters' own.
void pareto_combine(const Updater *updater, Graph *graph);
