// What `kiln data` shows of a dataset of text, and how it prepares one.
#pragma once

#include "cli/command.h"
#include "core/data/dataset.h"

// The counts of each split, and with `shows_sample` the start of a training row.
bool print_text_data(const Invocation *call, const Dataset *dataset, bool shows_sample,
                     Error *error);
// `kiln data prepare`.
bool data_prepare(const Invocation *call, const Config *config, DatasetOptions options,
                  Error *error);

// Of any dataset, as a new reference: {"train": N, "val": N, "test": N}.
json_t *samples_to_json(const Dataset *dataset);
