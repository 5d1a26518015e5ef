// Makes a tensor a cloud of points to look at.
#pragma once

#include "core/base/array.h"

// `values` is float32 [samples, ...]. If its last axis has three numbers, those are the points.
// Otherwise each sample is one, placed along the first three principal components. Points are
// coloured by their sample's label, if `labels` has one for each. The result is for
// LogEntry.points.
Array cloud_of(Arena *arena, Array values, Array labels);
