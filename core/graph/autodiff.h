// Reverse-mode differentiation. Gradients are ordinary nodes, appended to the same graph.
#pragma once

#include "core/graph/graph.h"

// Sets gradients[i] to the gradient of the sum of `loss` with respect to sources[i], or to NULL
// where the loss does not depend on it. Nothing is built below the first source.
void k_gradients(Tensor loss, const Tensor *sources, int count, Tensor *gradients);
// The same, but adds to the totals that are not NULL. Each sum stands right where its gradient
// arises, so a gradient's memory is free again before the next one is computed.
// A source that has a total must not be computed from another source.
void k_add_gradients(Tensor loss, const Tensor *sources, int count, Tensor *totals);
