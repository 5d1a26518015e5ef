// What the model `onnx` has to tell those who take its weights back to where it came from.
#pragma once

#include "core/registry/registry.h"

// Logs what a file of the weights lacks, for each ONNX file that a built model has read.
void onnx_models_report_omissions(const Registry *registry);
