// Composes, resolves and checks a config.
#include "core/registry/load.h"

#include "core/base/secrets.h"
#include "core/config/hydra_block.h"
#include "core/config/yaml.h"
#include "core/registry/schema.h"

static bool lists_any(const Value *plugins) {
    return !value_is_null(plugins) && !value_is_missing(plugins) &&
           (plugins->type != VALUE_LIST || plugins->children.count);
}

static bool load_plugins(Arena *arena, const Registry *registry, const Composition *composition,
                         const Value *setting, LoadedPlugins *loaded, Error *error) {
    const PluginLoader *loader = registry_loader(registry);
    *loaded = (LoadedPlugins){registry_copy(arena, registry)};
    if (!loader || !lists_any(setting)) return true;
    loaded->pinned = value_new(arena, VALUE_LIST, setting->origin);
    return loader->load(loader, arena, composition, setting, loaded, error);
}

// A config must be composed to know its plugins, and have them to be composed right. So it is
// composed without them first; if that fails, as an outline.
bool config_compose(Arena *arena, const Registry *registry, const Component *settings,
                    const ConfigRequest *request, Composition *composition, Error *error) {
    const Schema *schema = request->config_name ? NULL : schema_new(arena, registry, settings);
    if (!schema || request->outline || !registry_loader(registry))
        return compose(arena, request, schema, composition, error);
    Error *problem = NEW(arena, Error);
    ConfigRequest outline = *request;
    outline.outline = true;
    const Value *plugins = NULL;
    if (compose(arena, request, schema, composition, problem) ||
        compose(arena, &outline, schema, composition, NEW(arena, Error)))
        plugins = resolve_at(arena, composition->context, PLUGINS_KEY, NULL, NEW(arena, Error));
    if (!lists_any(plugins)) {
        if (failed(problem) && !failed(error)) *error = *problem;
        return !failed(problem);
    }
    LoadedPlugins loaded;
    return load_plugins(arena, registry, composition, plugins, &loaded, error) &&
           compose(arena, request, schema_new(arena, loaded.registry, settings), composition,
                   error);
}

static bool check_complete(Arena *arena, const Value *value, const char *path, Error *error) {
    if (value_is_missing(value)) {
        fail_at(error, value->origin, "%s: this value must be given", path);
        return error_hint(error, "add %s=VALUE to the command", path);
    }
    for (int i = 0; i < value->children.count; i++)
        if (!check_complete(arena, value->children.items[i],
                            key_join(arena, path, value_child_name(arena, value, i)), error))
            return false;
    return true;
}

Config *config_load(Arena *arena, const Registry *registry, const Component *settings,
                    const ConfigRequest *request, Error *error) {
    Composition composition;
    return config_compose(arena, registry, settings, request, &composition, error)
               ? config_finish(arena, registry, settings, &composition, error)
               : NULL;
}

static bool take_plugins(Arena *arena, const Registry *registry, Config *config, Error *error) {
    Value *setting = value_get(config->tree, PLUGINS_KEY);
    LoadedPlugins loaded;
    if (!load_plugins(arena, registry, &config->composition, setting, &loaded, error)) return false;
    if (loaded.pinned) value_assign(setting, loaded.pinned);
    config->registry = loaded.registry;
    config->attachments = loaded.attachments;
    return true;
}

static bool make_settings(Arena *arena, const PluginLoader *loader, const Component *settings,
                          Config *config, Error *error) {
    config->settings =
        instantiate_record(arena, config->registry, settings, config->tree, "", error);
    return config->settings && (!loader || loader->admit(loader, config, error));
}

void config_withdraw_secrets(Arena *arena, Value *value) {
    if (is_url(value->text)) value->text = secrets_withdraw(arena, value->text);
    for (int i = 0; i < value->children.count; i++)
        config_withdraw_secrets(arena, value->children.items[i]);
}

Config *config_finish(Arena *arena, const Registry *registry, const Component *settings,
                      const Composition *composition, Error *error) {
    Config *config = NEW(arena, Config);
    config->composition = *composition;
    if (!check_complete(arena, composition->tree, "", error)) return NULL;
    config->tree = resolve(arena, composition->context, &config->targets, error);
    if (config->tree) config_withdraw_secrets(arena, config->tree);
    hydra_block_targets(arena, composition, &config->targets);
    bool is_whole = config->tree && take_plugins(arena, registry, config, error) &&
                    schema_finish(schema_new(arena, config->registry, settings), config->tree,
                                  config->targets, error) &&
                    make_settings(arena, registry_loader(registry), settings, config, error);
    return is_whole ? config : NULL;
}

bool config_refresh(Arena *arena, const Registry *registry, Config *config, Error *error) {
    return take_plugins(arena, registry, config, error) &&
           make_settings(arena, registry_loader(registry), config->settings->component, config,
                         error);
}

AttachmentList attachments_copy(Arena *arena, AttachmentList attachments) {
    AttachmentList copy = {0};
    for (int i = 0; i < attachments.count; i++) {
        Attachment file = attachments.items[i];
        PUSH(arena, &copy,
             (Attachment){str_copy(arena, file.name),
                          {arena_copy(arena, file.bytes.data, file.bytes.size), file.bytes.size}});
    }
    return copy;
}

const char *config_format(Arena *arena, const Value *tree) {
    return yaml_format(arena, resolve_escape(arena, tree));
}
