// What `kiln checkpoint inspect` prints. Both take --entry, --only and --json from the call.
#pragma once

#include "cli/command.h"
#include "core/train/surgery/weight_file.h"

bool inspect_file(const Invocation *call, const WeightFile *file, Error *error);
bool inspect_difference(const Invocation *call, const WeightFile *first, const WeightFile *second,
                        Error *error);
