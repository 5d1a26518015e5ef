// Writes predictions that are pictures or masks as PNG files.
#pragma once

#include "cli/command.h"
#include "cli/prediction/predictions.h"
#include "core/train/trained/trained.h"

// Whether -o names a folder or a PNG file.
bool output_is_for_pictures(const char *output);
// In a folder, a file is named after its photo. `splits` has the samples of each source.
bool predict_pictures(const Invocation *call, const Trained *trained, PredictionsList sources,
                      const Split *const *splits, const char *output, Error *error);
