// The run folder or checkpoint that a saved value was read from, as the value's origin tells.
#pragma once

#include "core/plugin/bundle.h"
#include "core/registry/kept.h"

// Its path; NULL if the value comes from anywhere else.
const char *keeper_of(Arena *arena, const Value *value);
// When its run began, in microseconds since 1970; 0 if it does not say.
int64_t keeper_start_time(const char *keeper);
// Its copy of a plugin; false if it has no sound one.
bool keeper_read_bundle(Arena *arena, const char *keeper, const char *path, const char *digest,
                        Bundle *bundle);
// Only a checkpoint has these, since they are of use only with its weights.
KeptFinder keeper_find_file;
