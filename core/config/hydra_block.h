// The `hydra:` block of a config: what a user wrote there, over Hydra's defaults, with the facts of
// the job that `${hydra:...}` reads.
#pragma once

#include "core/config/compose.h"

// Moves the block from the composition's tree to its context, and warns of each key in it that has
// no meaning here. `choices` maps the groups to their options.
bool hydra_block_take(Arena *arena, const ConfigRequest *request, Value *choices,
                      Composition *composition, Error *error);
// Whether the user set that key of the block, such as "run.dir".
bool hydra_block_has(const Composition *composition, const char *path);
// Adds the keys that the user's part of the block reads.
void hydra_block_targets(Arena *arena, const Composition *composition, StringList *targets);
// Whether `hydra.mode` asks for a sweep.
bool hydra_block_sweeps(Arena *arena, const Composition *composition);
// Each entry of `hydra.sweeper.params`, as the text of an override.
bool hydra_block_params(Arena *arena, const Composition *composition, ValueList *overrides,
                        Error *error);
// Adds the folders of a `hydra.searchpath`, which may be NULL, to the end of the search path.
bool hydra_block_search(SearchPath *search, const Value *primary, const Value *paths, Error *error);
