// A run's diagram as TensorBoard's graph, whose groups open and close.
#pragma once

#include "core/train/diagram/diagram.h"

// Appends its record.
void model_graph_add(Text *out, double date, const Diagram *diagram);
