// The encodings of a table that go with the weights of `load_checkpoint_path`.
#pragma once

#include "core/train/setup/setup.h"

// The signature that has them; NULL, and no failure, if the run has no such source, or no table
// and no server that may have one. `resumed` may be NULL.
const Signature *inherited_signature(Arena *arena, const Registry *registry, const Config *config,
                                     const Course *course, int mode, const Checkpoint *resumed,
                                     Error *error);
