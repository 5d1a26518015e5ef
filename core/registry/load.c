// Composes, resolves and checks a config.
#include "core/registry/load.h"

#include "core/config/hydra_block.h"
#include "core/config/yaml.h"
#include "core/registry/schema.h"

bool config_compose(Arena *arena, const Registry *registry, const Component *settings,
                    const ConfigRequest *request, Composition *composition, Error *error) {
    const Schema *schema = request->config_name ? NULL : schema_new(arena, registry, settings);
    return compose(arena, request, schema, composition, error);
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

Config *config_finish(Arena *arena, const Registry *registry, const Component *settings,
                      const Composition *composition, Error *error) {
    Config *config = NEW(arena, Config);
    config->composition = *composition;
    if (!check_complete(arena, composition->tree, "", error)) return NULL;
    config->tree = resolve(arena, composition->context, &config->targets, error);
    hydra_block_targets(arena, composition, &config->targets);
    const Schema *schema = schema_new(arena, registry, settings);
    if (!config->tree || !schema_finish(schema, config->tree, config->targets, error)) return NULL;
    config->settings = instantiate_record(arena, registry, settings, config->tree, "", error);
    return config->settings ? config : NULL;
}

const char *config_format(Arena *arena, const Value *tree) {
    return yaml_format(arena, resolve_escape(arena, tree));
}
