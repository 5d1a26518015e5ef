// Judges a config by all the keys at its top, so that no slip in one discards the others.
#include "core/train/export/kinds.h"

#include "core/config/yaml.h"
#include "core/nn/layer.h"

bool config_sets(const Value *tree, const char *key) {
    const Value *value = value_get(tree, key);
    return !value_is_null(value) && (!value_is_container(value) || value->children.count);
}

static bool has_field(const Component *record, const char *name) {
    for (const Field *field = record->fields; field->type; field++)
        if (str_equal(field->name, name)) return true;
    return false;
}

bool config_names_data(const Value *tree) {
    return config_sets(tree, "dataset") || config_sets(tree, "nodes");
}

bool key_is_setting(const char *key) {
    return has_field(&settings_record, key);
}

static bool has_any_field(const Component *record, const Value *body) {
    for (int i = 0; i < body->children.count; i++)
        if (has_field(record, body->children.items[i]->key)) return true;
    return false;
}

// A file of the group `model` or `export` holds that setting's value.
static const char *package_of(const Registry *registry, const Value *body) {
    if (value_get(body, "_target_")) return "model";
    if (has_any_field(&settings_record, body)) return NULL;
    if (has_any_field(&export_record, body)) return "export";
    return body->children.count == 1 &&
                   registry_find(registry, &layer_kind, body->children.items[0]->key)
               ? "model"
               : NULL;
}

// As Hydra composes it, with nothing beneath it. NULL if it cannot be read so.
static Value *read_alone(Arena *arena, const ConfigRequest *request) {
    const char *path = path_expand(arena, request->experiment);
    ConfigRequest plain = {.config_name = path};
    if (path_is_file(path)) {
        plain.config_name = path_name(path);
        PUSH(arena, &plain.config_dirs, path_parent(arena, path));
    }
    StringList folders = request->config_dirs;
    for (int i = 0; i < folders.count; i++)
        PUSH(arena, &plain.config_dirs, folders.items[i]);
    Composition composition;
    if (compose(arena, &plain, NULL, &composition, NEW(arena, Error))) return composition.tree;
    if (path_is_file(path)) return yaml_read(arena, path, NEW(arena, Error));
    const char *name = str_format(arena, "configs/%s.yaml", config_stem(arena, path));
    for (const BuiltinFile *file = builtin_configs; file->path; file++)
        if (str_equal(file->path, name))
            return yaml_parse(arena, name, file->text, NEW(arena, Error));
    return NULL;
}

Value *config_read_partial(Arena *arena, const Registry *registry, const ConfigRequest *request) {
    Value *tree = read_alone(arena, request);
    if (!value_is(tree, VALUE_MAP) || value_get(tree, "defaults") || config_names_data(tree))
        return NULL;
    const char *package = package_of(registry, tree);
    if (!package) return config_sets(tree, "model") || config_sets(tree, "export") ? tree : NULL;
    Value *root = value_new(arena, VALUE_MAP, tree->origin);
    value_set(arena, root, package, tree);
    return root;
}

// By the text, since the data's settings need not resolve here.
static bool mentions(const Value *value, const char *key) {
    if (!value) return false;
    for (int i = 0; i < value->children.count; i++)
        if (mentions(value->children.items[i], key)) return true;
    return value_is_interpolated(value) && strstr(value->text, key);
}

static bool holds_used_anchor(const Value *value) {
    for (int i = 0; i < value->children.count; i++)
        if (holds_used_anchor(value->children.items[i])) return true;
    return value->aliased;
}

static void add_names(Arena *arena, const Component *record, StringList *names) {
    for (const Field *field = record->fields; field->type; field++)
        PUSH(arena, names, field->name);
}

bool config_check_keys(Arena *arena, const Composition *composition, Error *error) {
    const Value *tree = composition->tree;
    for (int i = 0; i < tree->children.count; i++) {
        const Value *entry = tree->children.items[i];
        if (key_is_setting(entry->key) || holds_used_anchor(entry) || mentions(tree, entry->key) ||
            mentions(composition->context.hydra, entry->key))
            continue;
        fail_at(error, entry->key_origin, "%s: there is no such setting", entry->key);
        if (has_field(&export_record, entry->key))
            return error_hint(error, "beside other settings, it goes under `export:`");
        StringList names = {0};
        add_names(arena, &settings_record, &names);
        if (!config_names_data(tree)) add_names(arena, &export_record, &names);
        return hint_nearest(error, entry->key, names);
    }
    return true;
}

bool config_check_option(Arena *arena, const char *name, Error *error) {
    const char *group = path_parent(arena, name);
    if (!str_equal(group, "model") && !str_equal(group, "export")) return true;
    ExperimentList options = options_list(arena, builtin_configs, group);
    StringList names = {0};
    for (int i = 0; i < options.count; i++)
        PUSH(arena, &names, path_join(arena, group, path_name(options.items[i].name)));
    fail(error, ERROR_CONFIG, "there is no %s config named %s", group, name);
    return hint_nearest(error, name, names);
}
