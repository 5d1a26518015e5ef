// Finds the primary config, sorts the overrides into group choices and values, and merges it all.
#include "core/config/compose.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/config/defaults.h"
#include "core/config/merge.h"

#define BASE_CONFIG "default"

typedef struct {
    Arena *arena;
    const ConfigRequest *request;
    Composition *result;
    Error *error;
    SearchPath search;
    DefaultsPlan plan;
    LIST(Override) values; // the overrides that are not about groups
} Composer;

static const char *without_prefix(const char *text, const char *prefix) {
    return str_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

static bool is_experiment_argument(const char *argument) {
    return str_starts_with(without_prefix(argument, "+"), "experiment=");
}

bool argument_is_override(const char *argument) {
    if (is_experiment_argument(argument) || path_is_file(argument)) return false;
    if (*argument == '~') return argument[1] != '/';
    return *argument == '+' || strchr(argument, '=');
}

// `own` is the experiment's folder, or NULL.
static void set_roots(Composer *composer, const SearchRoot *own) {
    SearchPath *search = &composer->search;
    StringList folders = composer->request->config_dirs;
    search->roots.count = 0;
    for (int i = 0; i < folders.count; i++)
        PUSH(composer->arena, &search->roots,
             (SearchRoot){path_expand(composer->arena, folders.items[i])});
    if (own && !own->built_in) PUSH(composer->arena, &search->roots, *own);
    search_add_usual_roots(search);
    if (own && own->built_in) PUSH(composer->arena, &search->roots, *own);
}

static bool set_primary(Composer *composer, SearchRoot root, const char *path, const Entry *entry) {
    const ConfigFile *file = search_read(&composer->search, root, path, composer->error);
    if (!file) return false;
    if (file->body->type != VALUE_MAP)
        return fail_at(composer->error, file->body->origin,
                       "a config is a mapping of keys to values, but this is %s",
                       value_describe(file->body).text);
    Owner top = {"", ""};
    composer->plan.primary = file;
    composer->plan.primary_place =
        (Owner){entry_group(composer->arena, entry, top),
                entry_package(composer->arena, entry, top, file->package)};
    composer->result->file = root.built_in ? NULL : path;
    return true;
}

static bool open_named_config(Composer *composer) {
    const char *name = composer->request->config_name, *path;
    const SearchRoot *root = search_locate(&composer->search, name, &path);
    if (!root) {
        fail(composer->error, ERROR_CONFIG, "there is no config named %s", name);
        hint_nearest(composer->error, name, search_options(&composer->search, ""));
        return error_hint(composer->error, "give its folder with --config-dir");
    }
    composer->result->name = config_stem(composer->arena, name);
    Entry entry = {.option = value_string(composer->arena, name, (Origin){0})};
    return set_primary(composer, *root, path, &entry);
}

static bool fail_no_experiment(Composer *composer, const char *name) {
    const char *stem = config_stem(composer->arena, name);
    if (stem == name) {
        fail(composer->error, ERROR_CONFIG, "there is no experiment named %s", name);
        if (path_is_file(str_format(composer->arena, "%s.yaml", name)))
            return error_hint(composer->error, "did you mean the file %s.yaml?", name);
        return hint_nearest(composer->error, name, search_experiments(&composer->search));
    }
    fail(composer->error, ERROR_CONFIG, "there is no file %s", name);
    StringList entries = folder_list(composer->arena, path_parent(composer->arena, name));
    StringList nearby = {0};
    for (int i = 0; i < entries.count; i++)
        if (config_stem(composer->arena, entries.items[i]) != entries.items[i])
            PUSH(composer->arena, &nearby, entries.items[i]);
    return hint_nearest(composer->error, path_name(name), nearby);
}

// The built-in base config, and over it the user's own if the search path has one.
static bool open_base(Composer *composer) {
    SearchPath built_in = {.arena = composer->arena, .builtins = composer->search.builtins};
    if (built_in.builtins) PUSH(composer->arena, &built_in.roots, (SearchRoot){"configs", true});
    const SearchPath *paths[] = {&built_in, &composer->search};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        const char *path;
        const SearchRoot *root = search_locate(paths[i], BASE_CONFIG, &path);
        if (!root || (i > 0 && root->built_in)) continue;
        const ConfigFile *file = search_read(&composer->search, *root, path, composer->error);
        if (!file) return false;
        PUSH(composer->arena, &composer->plan.beneath, file);
    }
    return true;
}

static bool open_experiment(Composer *composer) {
    Arena *arena = composer->arena;
    const char *name = composer->request->experiment;
    if (is_experiment_argument(name)) name = strchr(name, '=') + 1;
    const char *path = without_prefix(path_expand(arena, name), "./");
    SearchRoot root = {0};
    if (path_is_file(path)) {
        root.holds_experiments = str_starts_with(path, "experiments/");
        name = root.holds_experiments ? without_prefix(path, "experiments/") : path_name(path);
    } else {
        name = without_prefix(without_prefix(name, "experiment/"), "experiments/");
        const SearchRoot *found = search_locate(&composer->search, name, &path);
        if (!found)
            found = search_locate(&composer->search, path_join(arena, "experiment", name), &path);
        if (!found) return fail_no_experiment(composer, composer->request->experiment);
        root = *found;
    }
    composer->result->name = config_stem(arena, name);
    // Only experiments/ itself makes its subfolders global, so this root does not claim to.
    set_roots(composer,
              &(SearchRoot){strchr(path, '/') ? path_parent(arena, path) : "", root.built_in});
    Entry entry = {.option = value_string(arena, path_name(path), (Origin){0})};
    return set_primary(composer, root, path, &entry) && open_base(composer);
}

static bool open_primary(Composer *composer) {
    const ConfigRequest *request = composer->request;
    for (int i = 0; i < request->config_dirs.count; i++)
        if (!path_is_folder(path_expand(composer->arena, request->config_dirs.items[i])))
            return fail(composer->error, ERROR_CONFIG, "--config-dir: there is no folder %s",
                        request->config_dirs.items[i]);
    set_roots(composer, NULL);
    if (request->config_name) return open_named_config(composer);
    if (request->experiment) return open_experiment(composer);
    if (!value_is(request->saved, VALUE_MAP))
        return fail(composer->error, ERROR_CONFIG, "the saved config is not a mapping");
    ConfigFile *file = NEW(composer->arena, ConfigFile);
    *file = (ConfigFile){.path = "the saved config", .body = request->saved};
    composer->plan.primary = file;
    composer->plan.primary_place = (Owner){"", ""};
    return true;
}

// With a schema, a key may be both a group and a setting, and what cannot be a choice is a value.
static bool is_about_group(Composer *composer, const Override *override) {
    const Schema *schema = composer->plan.schema;
    const Value *value = override->value;
    if (value_is(value, VALUE_MAP)) return false;
    if (str_starts_with(override->key, "hydra/")) return true;
    bool has_folder = search_has_group(&composer->search, override->key);
    Error ignored = {0};
    KeyKnowledge knowledge =
        schema ? schema->know(schema, NULL, override->key, (Origin){0}, &ignored) : KEY_UNKNOWN;
    if (!knowledge || override->package)
        return has_folder || (schema && schema->group_options(schema, override->key).count);
    if (override->action == OVERRIDE_DELETE || override->action == OVERRIDE_FORCE) return false;
    if (value_is(value, VALUE_LIST)) value = value_get(value, "0");
    if (!value_is(value, VALUE_STRING) || value_is_missing(value)) return false;
    const char *path, *name = path_join(composer->arena, override->key, value->text);
    if (has_folder && search_locate(&composer->search, name, &path)) return true;
    // Dotted PyTorch names and interpolations are not options.
    return knowledge == KEY_KNOWN && !strpbrk(value->text, ".$") &&
           defaults_options(composer->arena, &composer->plan, override->key).count;
}

static bool add_group_override(Composer *composer, const Override *override, int typed) {
    Arena *arena = composer->arena;
    const Value *option = override->value;
    bool deletes = override->action == OVERRIDE_DELETE;
    if (override->action == OVERRIDE_FORCE)
        return fail_at(composer->error, override->origin,
                       "%s is a config group, which takes one + or none", override->key);
    // Hydra has `~group` alone for this.
    bool empties = composer->plan.schema && value_is(option, VALUE_NULL);
    if (option && option->type != VALUE_STRING && option->type != VALUE_LIST && !empties)
        return fail_at(composer->error, option->origin,
                       "%s is a config group, and takes a name or a list of names, but got %s",
                       override->key, value_describe(option).text);
    if (override->action == OVERRIDE_ADD) {
        PUSH(arena, &composer->plan.appended,
             (Entry){override->key, option, override->package, .origin = override->origin,
                     .appended = true, .typed = typed});
        return true;
    }
    const char *key = override->package
                          ? str_format(arena, "%s@%s", override->key, override->package)
                          : override->key;
    PUSH(arena, &composer->plan.choices,
         (Choice){key, option, deletes, .typed = typed, .origin = override->origin});
    return true;
}

static bool sort_overrides(Composer *composer) {
    Arena *arena = composer->arena;
    StringList texts = composer->request->overrides;
    for (int i = 0; i < texts.count; i++) {
        Override override;
        if (!override_parse(arena, texts.items[i], &override, composer->error)) return false;
        bool is_group = is_about_group(composer, &override);
        PUSH(arena, &composer->result->typed,
             (TypedOverride){override.text, override.key, is_group, override.origin});
        if (is_group && !add_group_override(composer, &override, i + 1)) return false;
        if (str_starts_with(override.key, "hydra.")) override.action = OVERRIDE_FORCE;
        if (!is_group && (override.value || override.action == OVERRIDE_DELETE))
            PUSH(arena, &composer->values, override);
    }
    return true;
}

// The value that took the place of all that `chosen` said, or of its `_target_`; else NULL.
static const Value *find_undoing(const Value *chosen, const Value *final) {
    if (!chosen || !final || value_is_missing(chosen) || value_equal(chosen, final)) return NULL;
    if (chosen->type != VALUE_MAP || final->type != VALUE_MAP) return final;
    const Value *target = value_get(chosen, "_target_"), *undoing = NULL;
    if (target) return find_undoing(target, value_get(final, "_target_"));
    for (int i = 0; i < chosen->children.count; i++) {
        const Value *entry = chosen->children.items[i];
        if (!(undoing = find_undoing(entry, value_get(final, entry->key)))) break;
    }
    return undoing;
}

static bool merge_layers(Composer *composer, Merger *merger, LayerList layers) {
    const Schema *schema = merger->schema;
    for (int i = 0; i < layers.count; i++) {
        Layer *layer = &layers.items[i];
        Value *body = value_copy(composer->arena, layer->body);
        if (schema && !schema->prepare(schema, merger->root, layer->package, body, layer->replaces,
                                       composer->error))
            return false;
        if (!value_is_container(body) && !*layer->package)
            return fail_at(composer->error, body->origin,
                           "a config is a mapping of keys to values, but this is %s",
                           value_describe(body).text);
        if (!merge_config(merger, layer->package, body)) return false;
        layer->body = body;
    }
    for (int i = 0; i < layers.count; i++) {
        Layer layer = layers.items[i];
        if (!layer.typed) continue;
        TypedOverride *typed = &composer->result->typed.items[layer.typed - 1];
        typed->path = layer.package;
        typed->undone_by = value_copy(
            composer->arena, find_undoing(layer.body, value_find(merger->root, layer.package)));
    }
    return true;
}

static void drop_hydra_block(Arena *arena, Value *root) {
    StringList keys = value_keys(arena, value_remove(root, "hydra"));
    for (int i = 0; i < keys.count; i++)
        log_warning("hydra.%s is one of Hydra's own settings, and has no effect", keys.items[i]);
}

bool compose(Arena *arena, const ConfigRequest *request, const Schema *schema,
             Composition *composition, Error *error) {
    *composition = (Composition){0};
    Composer composer = {arena, request, composition, error};
    composer.search =
        (SearchPath){.arena = arena, .builtins = request->config_name ? NULL : request->builtins};
    composer.plan = (DefaultsPlan){.search = &composer.search, .schema = schema};
    LayerList layers = {0};
    if (!open_primary(&composer) || !sort_overrides(&composer) ||
        !defaults_expand(arena, composer.plan, &layers, error))
        return false;

    Merger merger = {arena, schema, value_new(arena, VALUE_MAP, (Origin){0}), .error = error};
    if (!merge_layers(&composer, &merger, layers)) return false;
    merger.root->origin = composer.plan.primary->body->origin;
    for (int i = 0; i < composer.values.count; i++)
        if (!merge_override(&merger, &composer.values.items[i])) return false;
    drop_hydra_block(arena, merger.root);
    composition->tree = merger.root;
    return merge_check_additions(&merger);
}

const TypedOverride *composition_typed(const Composition *composition, const char *path) {
    for (int i = composition->typed.count - 1; i >= 0; i--) {
        const TypedOverride *typed = &composition->typed.items[i];
        if (*typed->text != '~' && str_equal(typed->path, path)) return typed;
    }
    return NULL;
}

bool composition_check_choices(const Composition *composition, Error *error) {
    for (int i = 0; i < composition->typed.count; i++) {
        const TypedOverride *typed = &composition->typed.items[i];
        if (!typed->undone_by) continue;
        fail_at(error, typed->undone_by->origin,
                "%s would have no effect: this line is merged after it, and undoes it",
                typed->text);
        return error_hint(error, "remove the line, or put _self_ first in the defaults list");
    }
    return true;
}
