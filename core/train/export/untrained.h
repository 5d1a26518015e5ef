// A config's model without a run, opened as if it had one.
#pragma once

#include "core/train/trained/trained.h"

// The weights are those that training would start from; it warns if they are random. The inputs are
// those of the config's data. If it has none, the model stands alone, on the input that `export`
// describes.
const Trained *untrained_open(Arena *arena, const Registry *registry, Backends backends,
                              const Config *config, Error *error);
