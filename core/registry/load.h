// From an experiment's name and overrides to a resolved, checked config.
//
//     ConfigRequest request = {.experiment = "classification/fashion_cnn", .overrides = typed,
//                              .builtins = builtin_configs};
//     Config *config = config_load(arena, registry, &settings_record, &request, error);
//     const Settings *settings = config->settings->self;
#pragma once

#include "core/config/compose.h"
#include "core/registry/registry.h"

typedef struct {
    Composition composition; // its tree still holds the interpolations
    // Resolved, with components in their long form, and without the keys that were only targets of
    // interpolation. Save it with config_format.
    Value *tree;
    Instance *settings;
    StringList targets; // the paths that interpolations read
} Config;

// Composes, resolves and checks. `settings` is the record that describes the top level.
Config *config_load(Arena *arena, const Registry *registry, const Component *settings,
                    const ConfigRequest *request, Error *error);
// Only composes, with short forms rewritten and known keys allowed; nothing is checked. With
// `config_name` set in the request, this is plain Hydra composition.
bool config_compose(Arena *arena, const Registry *registry, const Component *settings,
                    const ConfigRequest *request, Composition *composition, Error *error);
// Resolves and checks what has been composed.
Config *config_finish(Arena *arena, const Registry *registry, const Component *settings,
                      const Composition *composition, Error *error);
// A resolved tree as YAML that loads to the same tree: text that looks like `${this}` is escaped.
const char *config_format(Arena *arena, const Value *tree);
