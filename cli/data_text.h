// What `kiln data` shows of a dataset of text.
#pragma once

#include "cli/command.h"
#include "core/data/dataset.h"

// The counts of each split, and with `shows_sample` the start of a training row.
bool print_text_data(const Invocation *call, const Dataset *dataset, bool shows_sample,
                     Error *error);
