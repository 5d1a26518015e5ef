// From an experiment's name and overrides to a resolved, checked config.
//
//     ConfigRequest request = {.experiment = "classification/fashion_cnn", .overrides = typed,
//                              .builtins = builtin_configs};
//     Config *config = config_load(arena, registry, &settings_record, &request, error);
//     const Settings *settings = config->settings->self;
#pragma once

#include "core/base/file.h"
#include "core/config/compose.h"
#include "core/registry/registry.h"

#define PLUGINS_KEY "plugins"
#define PLUGIN_DIGEST_KEY "sha256" // in each of that setting's entries, once it is loaded
#define PLUGIN_LAYERS_KEY "layers" // likewise: the names of those that it adds

// A file that is saved with a config, under a relative name.
typedef struct {
    const char *name;
    Bytes bytes;
} Attachment;

typedef LIST(Attachment) AttachmentList;

typedef struct {
    Composition composition; // its tree still holds the interpolations
    // Resolved, with components in their long form, and without the keys that were only targets of
    // interpolation, or the credentials in URLs. Save it with config_format.
    Value *tree;
    Instance *settings;
    StringList targets; // the paths that interpolations read
    // With the components of its plugins, which are its own: the jobs of a sweep may each have
    // another loss of one name. Loading with it loads no further plugins.
    const Registry *registry;
    AttachmentList attachments; // copies of those plugins
} Config;

typedef struct {
    Registry *registry;
    Value *pinned; // the list, as it is saved
    AttachmentList attachments;
} LoadedPlugins;

// core/plugin provides it. Both refuse what someone else's config may not run.
struct PluginLoader {
    // Adds to `loaded` the plugins that the setting's resolved value lists.
    bool (*load)(const PluginLoader *loader, Arena *arena, const Composition *composition,
                 const Value *setting, LoadedPlugins *loaded, Error *error);
    bool (*admit)(const PluginLoader *loader, const Config *config, Error *error);
};

// Composes, resolves and checks. `settings` is the record that describes the top level.
Config *config_load(Arena *arena, const Registry *registry, const Component *settings,
                    const ConfigRequest *request, Error *error);
// Only composes, with short forms rewritten and known keys allowed; nothing is checked. With
// `config_name` set in the request, this is plain Hydra composition. That, and an outline, load no
// plugins.
bool config_compose(Arena *arena, const Registry *registry, const Component *settings,
                    const ConfigRequest *request, Composition *composition, Error *error);
// Resolves and checks what has been composed.
Config *config_finish(Arena *arena, const Registry *registry, const Component *settings,
                      const Composition *composition, Error *error);
// Makes the config's plugins and settings anew, after its tree has been changed.
bool config_refresh(Arena *arena, const Registry *registry, Config *config, Error *error);
AttachmentList attachments_copy(Arena *arena, AttachmentList attachments);
// A resolved tree as YAML that loads to the same tree: text that looks like `${this}` is escaped.
const char *config_format(Arena *arena, const Value *tree);
// Takes the credentials out of the URLs in a tree: see core/base/secrets.h.
void config_withdraw_secrets(Arena *arena, Value *value);
