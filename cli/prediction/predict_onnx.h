// kiln predict for an ONNX file, which is run as it is.
#pragma once

#include "cli/command.h"
#include "cli/prediction/predictions.h"

// The model's outputs, or its first alone, for each of the call's files of arrays. They are such
// that they can be joined, and with `as_rows` laid out as rows.
bool predict_onnx(const Invocation *call, bool first_alone, bool as_rows, PredictionsList *all,
                  Error *error);
