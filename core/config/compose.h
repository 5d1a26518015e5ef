// Composes a config from files, defaults lists and overrides, as Hydra does.
#pragma once

#include "core/config/schema.h"
#include "core/config/search.h"

// Exactly one of the first three is set.
typedef struct {
    // A file's path or a name; it goes on top of the `default` config.
    const char *experiment;
    // A primary config as Hydra's --config-name gives it, with nothing beneath it.
    const char *config_name;
    // A run's saved config, as yaml_parse or yaml_read gives it; it is not changed.
    const Value *saved;

    StringList overrides;
    StringList config_dirs;
    const BuiltinFile *builtins; // may be NULL
} ConfigRequest;

// One override, as it was understood.
typedef struct {
    const char *text;
    const char *path; // the key that it set or removed; of a group choice, the group's package
    bool is_group;
    Origin origin;
    // Of a group choice: the value, in a config merged later, that undid it. Else NULL.
    const Value *undone_by;
} TypedOverride;

typedef struct {
    Value *tree;
    const char *name; // "classification/fashion_cnn", or a file's name without its extension
    const char *file; // the primary config's path; NULL if it is built in or saved
    LIST(TypedOverride) typed;
} Composition;

// Without a schema, no key is known and nothing is rewritten. Failures are ERROR_CONFIG.
bool compose(Arena *arena, const ConfigRequest *request, const Schema *schema,
             Composition *composition, Error *error);

// The last override that set exactly this key; NULL if none did.
const TypedOverride *composition_typed(const Composition *composition, const char *path);
// Fails if a typed group choice was undone by a file.
bool composition_check_choices(const Composition *composition, Error *error);
// Whether a command-line argument is an override rather than an experiment. `experiment=NAME` is an
// experiment.
bool argument_is_override(const char *argument);
