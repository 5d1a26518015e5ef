// Runs layers, losses, metrics and optimizers on the reference back end.
#pragma once

#include "core/compile/device.h"
#include "core/nn/layer.h"
#include "tests/support/test.h"

// A built-in component from its YAML. NULL, with `test_error` set, if it is refused.
Instance *try_component(const Kind *kind, const char *yaml);
// The same, which must succeed.
Instance *make_component(const Kind *kind, const char *yaml);

// A pass over a new graph, with the random numbers of step 0. A NULL store is a new one.
Build *new_build(Store *store, bool training);
// Runs a model that is given in YAML.
Tensor build_yaml(Build *build, const char *yaml, Tensor input);

// An input with these values, or with zeros if there are none.
Tensor given(Graph *graph, DType dtype, Shape shape, const double *values);
#define NUMBERS(...) ((const double[]){__VA_ARGS__})

// Runs the tensor's graph, writes included, and returns the tensor's value.
Array evaluate(Tensor x);
Array value_of(Variable *variable);
// Compares every element, within 1e-5 of its size.
void expect_values(Array got, const double *want);
