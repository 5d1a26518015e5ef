// Training steps of random models, whose shapes, layouts and sharing no layer has on purpose.
#pragma once

#include "core/compile/backend.h"

// All of the model's variables after two steps.
ArrayList random_model_train(int seed, const Backend *backend, DeviceOptions options,
                             bool recompute);
// The same by the reference kernels, with no pass that can be left out.
ArrayList random_model_expect(int seed);
// `how` names the first in a failure.
void assert_alike(ArrayList got, ArrayList want, const char *how);
