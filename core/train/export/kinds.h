// Tells an experiment from a model config and an export config.
#pragma once

#include "core/train/settings/settings.h"

// Whether the key has a value other than null or an empty container.
bool config_sets(const Value *tree, const char *key);
bool config_names_data(const Value *tree);
bool key_is_setting(const char *key);

// The request's `experiment` as settings, with no defaults, if it is a model or export config. NULL
// for any other, and for one that cannot be read.
Value *config_read_partial(Arena *arena, const Registry *registry, const ConfigRequest *request);
// For a config of which only some settings are taken: fails if a key at its top is no setting, and
// nothing refers to it.
bool config_check_keys(Arena *arena, const Composition *composition, Error *error);
// Fails, and returns false, if the name is in the group `model` or `export`, which lacks it.
bool config_check_option(Arena *arena, const char *name, Error *error);
