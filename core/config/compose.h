// Composes a config from files, defaults lists and overrides, as Hydra does.
#pragma once

#include "core/config/defaults.h"
#include "core/config/resolve.h"

// When a config is composed, and for which job. A zeroed one is a single run, now.
typedef struct {
    int64_t now; // see ResolveContext
    bool in_sweep;
    int job;
    const char *sweep_dir; // the sweep's folder, if that is known
} Occasion;

// Exactly one of the first three is set.
typedef struct {
    // A file's path or a name; it goes on top of the `default` config.
    const char *experiment;
    // A primary config as Hydra's --config-name gives it, with nothing beneath it.
    const char *config_name;
    // A run's saved config, as yaml_parse or yaml_read gives it; it is not changed.
    const Value *saved;

    StringList overrides;
    const Origin *origins; // optional: for each override, its place in a file, or else zeros
    StringList config_dirs;
    const BuiltinFile *builtins; // may be NULL
    Occasion occasion;
    bool is_replayed;      // from a saved record, which may be someone else's, and not typed now
    bool is_only_compared; // with another, so nothing is said of what it would do

    // Asks for as much as can be composed, to learn where runs go and what a sweep is made of.
    // Sweeps, and overrides and options that cannot be applied, are passed over.
    bool outline;
    const char *watched; // a key whose history is wanted; may be NULL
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

// What one file or override did to the watched key.
typedef struct {
    const char *path;   // that key, or one beneath it
    const Value *value; // NULL if it was removed
    Origin origin;
    const char *cause; // the override that did it, or chose the file; else NULL
} Assignment;

typedef struct {
    Value *tree;
    ResolveContext context; // for resolving the tree
    bool in_sweep;
    const char *name; // "classification/fashion_cnn", or a file's name without its extension
    const char *file; // the primary config's path; NULL if it is built in or saved
    LIST(TypedOverride) typed;
    LayerList layers;         // in the order in which they were merged
    LIST(Assignment) history; // likewise
    SearchPath *search;
    const Schema *schema;
    ConfigRequest request;
} Composition;

// Without a schema, no key is known, nothing is rewritten, and what Hydra refuses is refused.
// Failures are ERROR_CONFIG.
bool compose(Arena *arena, const ConfigRequest *request, const Schema *schema,
             Composition *composition, Error *error);

// Whether the request's `experiment` names a config, be that sound or not.
bool experiment_exists(Arena *arena, const ConfigRequest *request);
// The options of a group, sorted, and then those that the schema adds.
StringList composition_options(Arena *arena, const Composition *composition, const char *group);
// The last override that set exactly this key; NULL if none did.
const TypedOverride *composition_typed(const Composition *composition, const char *path);
// Fails if a typed group choice was undone by a file.
bool composition_check_choices(const Composition *composition, Error *error);
// Whether a command-line argument is an override rather than an experiment. `experiment=NAME` is an
// experiment.
bool argument_is_override(const char *argument);
// Whether it is a sweep such as `experiment=a,b`; it may be NULL.
bool argument_sweeps_experiments(const char *argument);
