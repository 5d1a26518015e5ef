// Works out, while a graph is built, the values that no weight and no data enter: sizes, and what
// is computed from those and from constants. Private to this folder.
#pragma once

#include "core/graph/op_table.h"

typedef struct {
    bool reads_inputs;          // plain variables that start from init_array count as constants
    LIST(const Array *) values; // by node id
    int64_t work;               // the elements and products so far
} Knowledge;

// Starts as the array, of any type, which must outlive the variable. Without data, it is NaN.
Init init_array(const Array *array);
// A constant that is not copied.
Tensor k_literal(Graph *graph, Array array);

// Float64 or int32, in which whole numbers are exact. NULL if it is not known, or is large.
const Array *known_value(Knowledge *knowledge, Tensor x);
