// The views of `kiln config` that say how a config came to be.
#pragma once

#include "cli/command.h"

// With --config-name this is plain Hydra composition, and else that of `train`.
bool compose_for_view(Arena *arena, const Invocation *call, const ConfigRequest *request,
                      Composition *composition, Error *error);

// Each file and override that set the keys, in order, and likewise for the keys that they read.
bool print_explanation(const Invocation *call, ConfigRequest request, StringList keys, bool as_json,
                       Error *error);
// The configs that were merged, nested as the defaults lists include them.
void print_defaults_tree(Arena *arena, const Composition *composition, bool as_json);
// The keys at which two resolved configs differ, under the two names.
void print_differences(Arena *arena, const char *const names[2], const Value *const trees[2],
                       bool as_json);
