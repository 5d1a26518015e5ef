// A saved config may be someone else's, so what it would run or contact needs the user's word. That
// is given by training: each such value is then recorded, with the time at which its run began, in
// a folder of the user's own.
#pragma once

#include "core/train/settings/recipe.h"

// The values that the user stands for now: those that overrides name one by one.
LeafList trust_typed(Arena *arena, const Config *config);
// Fails at the first value that is neither `vouched` for nor recorded for the recipe's run.
bool trust_check(const Config *config, const Recipe *recipe, LeafList vouched, Error *error);
// Records its plugins too. Warns if it cannot.
void trust_record(const Config *config, const Recipe *recipe);

// For plugins, which are loaded before there is a config to check.

// Whether the value, or the plugin with that digest, is recorded for the run that began then.
bool trust_knows(int64_t start_time, Leaf leaf);
bool trust_knows_plugin(int64_t start_time, const char *digest);
// The failure of trust_check.
bool trust_refuse(LeafList values, Error *error);
