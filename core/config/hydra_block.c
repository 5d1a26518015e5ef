// Completes the `hydra:` block, and reads the keys of it that kiln has a use for.
#include "core/config/hydra_block.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/config/merge.h"
#include "core/config/python.h"
#include "core/config/yaml.h"

// A key that is `???` here reads as null.
static const char defaults[] =
    "run: {dir: 'outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}'}\n"
    "sweep: {dir: 'multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}', subdir: '${hydra.job.num}'}\n"
    "sweeper: {params: null}\n"
    "mode: null\n"
    "searchpath: []\n"
    "output_subdir: .hydra\n"
    "verbose: false\n"
    "callbacks: {}\n"
    "overrides: {hydra: [], task: []}\n"
    "runtime: {version_base: '1.3'}\n"
    "job:\n"
    "  name: kiln\n"
    "  chdir: null\n"
    "  override_dirname: ???\n"
    "  id: ???\n"
    "  num: ???\n"
    "  config_name: ???\n"
    "  env_set: {}\n"
    "  env_copy: []\n"
    "  config: {override_dirname: {kv_sep: '=', item_sep: ',', exclude_keys: []}}\n";

static const char *const honoured[] = {
    "run.dir", "sweep.dir",  "sweep.subdir", "sweeper.params",
    "mode",    "searchpath", "job.name",     "job.config.override_dirname",
};

static void warn_of_the_rest(Arena *arena, const Value *value, const char *path) {
    bool holds_honoured = false;
    for (int i = 0; i < COUNT_OF(honoured); i++) {
        if (key_is_within(path, honoured[i])) return;
        holds_honoured |= key_is_within(honoured[i], path);
    }
    if (!holds_honoured)
        log_warning("hydra.%s is one of Hydra's own settings, and has no effect", path);
    for (int i = 0; holds_honoured && i < value->children.count; i++)
        warn_of_the_rest(arena, value->children.items[i],
                         key_join(arena, path, value_child_name(arena, value, i)));
}

static bool was_added(const Composition *composition, const char *key) {
    for (int i = 0; i < composition->typed.count; i++) {
        const TypedOverride *typed = &composition->typed.items[i];
        if (*typed->text == '+' &&
            (key_is_within(typed->path, key) || key_is_within(key, typed->path)))
            return true;
    }
    return false;
}

// Hydra's block has fixed keys, which only a `+` adds to, outside the parts that plugins fill.
static bool check_keys(Arena *arena, const Composition *composition, const Value *known,
                       const Value *written, const char *path, Error *error) {
    static const char *open[] = {"hydra.sweeper",     "hydra.launcher",      "hydra.callbacks",
                                 "hydra.job_logging", "hydra.hydra_logging", "hydra.help",
                                 "hydra.hydra_help",  "hydra.job.env_set",   "hydra.env",
                                 "hydra.runtime"};
    for (int i = 0; written->type == VALUE_MAP && i < written->children.count; i++) {
        const Value *entry = written->children.items[i], *model = value_get(known, entry->key);
        const char *key = key_join(arena, path, entry->key);
        if (strings_contain((StringList){open, COUNT_OF(open)}, key) ||
            (!model && was_added(composition, key)))
            continue;
        if (!model) {
            fail_at(error, entry->key_origin, "%s: Hydra has no such setting", key);
            return hint_nearest(error, entry->key, value_keys(arena, known));
        }
        if (model->type == VALUE_MAP && entry->type != VALUE_MAP && !value_is_missing(entry) &&
            !value_is_interpolated(entry))
            return fail_at(error, entry->origin, "%s: expected a mapping, but got %s", key,
                           value_describe(entry).text);
        if (!check_keys(arena, composition, model, entry, key, error)) return false;
    }
    return true;
}

// Hydra's types make text of the values of this mapping.
static void make_texts(Arena *arena, const Value *map) {
    for (int i = 0; map && i < map->children.count; i++) {
        Value *value = map->children.items[i];
        if (value_is_container(value) || value_is_null(value)) continue;
        Text text = {.arena = arena};
        python_write(&text, value);
        value_assign(value, value_string(arena, text_string(&text), value->origin));
    }
}

static void set_text(Arena *arena, Value *block, const char *path, const char *text) {
    Value *value =
        text ? value_string(arena, text, (Origin){0}) : value_new(arena, VALUE_NULL, (Origin){0});
    value_set_path(arena, block, path, value);
}

static const char *separator(const Value *rules, const char *name) {
    const Value *value = value_get(rules, name);
    return value && value->text ? value->text : "";
}

// "lr=0.1,seed=2"
static const char *override_dirname(Arena *arena, const Value *rules, StringList overrides) {
    const Value *excluded = value_get(rules, "exclude_keys");
    StringList kept = {0};
    for (int i = 0; i < overrides.count; i++) {
        const char *key = override_key(arena, overrides.items[i]);
        key = str_copy_n(arena, key, strcspn(key, "@"));
        bool is_excluded = false;
        for (int j = 0; excluded && j < excluded->children.count; j++)
            is_excluded |= value_is_text(excluded->children.items[j], key);
        if (!is_excluded) PUSH(arena, &kept, overrides.items[i]);
    }
    strings_sort(kept);
    Text name = {.arena = arena};
    for (const char *c = str_join(arena, kept, separator(rules, "item_sep")); *c; c++)
        text_append(&name, *c == '=' ? separator(rules, "kv_sep") : (char[]){*c, '\0'});
    return text_string(&name);
}

static void describe_job(Arena *arena, const ConfigRequest *request, const Composition *composition,
                         Value *block) {
    StringList own = {0}, hydras = {0};
    for (int i = 0; i < request->overrides.count; i++) {
        const char *text = request->overrides.items[i];
        StringList *list = key_is_for_hydra(override_key(arena, text)) ? &hydras : &own;
        PUSH(arena, list, text);
    }
    value_set_path(arena, block, "overrides.hydra", value_from_strings(arena, hydras));
    value_set_path(arena, block, "overrides.task", value_from_strings(arena, own));
    set_text(arena, block, "job.override_dirname",
             override_dirname(arena, value_find(block, "job.config.override_dirname"), own));
    set_text(arena, block, "job.config_name",
             request->config_name ? request->config_name : composition->name);
    Occasion occasion = request->occasion;
    if (occasion.in_sweep && !request->outline) {
        value_set_path(arena, block, "job.num", value_int(arena, occasion.job, (Origin){0}));
        set_text(arena, block, "job.id", str_format(arena, "%d", occasion.job));
    }
    const char *folder = path_absolute(arena, "");
    folder = str_copy_n(arena, folder,
                        strlen(folder) - (strlen(folder) > 1 && str_ends_with(folder, "/")));
    set_text(arena, block, "runtime.cwd", resolve_escape_text(arena, folder));
    set_text(arena, block, "runtime.output_dir",
             occasion.in_sweep ? "${hydra.absolute:${hydra.sweep.dir}/${hydra.sweep.subdir}}"
                               : "${hydra.absolute:${hydra.run.dir}}");
}

static bool check_mode(const Value *mode, Error *error) {
    if (value_is_null(mode) || value_is_interpolated(mode) || value_is_text(mode, "RUN") ||
        value_is_text(mode, "MULTIRUN"))
        return true;
    return fail_at(error, mode->origin, "hydra.mode: expected RUN or MULTIRUN, but got %s",
                   value_describe(mode).text);
}

bool hydra_block_take(Arena *arena, const ConfigRequest *request, Value *choices,
                      Composition *composition, Error *error) {
    Merger merger = {arena, .root = value_new(arena, VALUE_MAP, (Origin){0}), .error = error};
    Value *block = yaml_parse(arena, "hydra", defaults, error);
    if (!block) return false;
    value_place(block, (Origin){0});
    value_set(arena, merger.root, "hydra", block);
    const Value *written = value_remove(composition->tree, "hydra");
    if (!value_is_null(written) &&
        ((composition->context.plain &&
          !check_keys(arena, composition, block, written, "hydra", error)) ||
         !merge_config(&merger, "hydra", written)))
        return false;
    if (block->type != VALUE_MAP)
        return fail_at(error, block->origin, "hydra: expected a mapping, but got %s",
                       value_describe(block).text);
    for (int i = 0; written && i < written->children.count; i++)
        warn_of_the_rest(arena, written->children.items[i], written->children.items[i]->key);
    make_texts(arena, value_find(block, "job.env_set"));
    make_texts(arena, value_find(block, "sweeper.params"));
    describe_job(arena, request, composition, block);
    value_set_path(arena, block, "runtime.choices", choices);
    composition->context.hydra = block;

    const Value *params = value_find(block, "sweeper.params");
    if (params && params->children.count && !request->occasion.in_sweep && !request->outline)
        log_warning("hydra.sweeper.params has no effect without -m");
    return check_mode(value_get(block, "mode"), error);
}

bool hydra_block_has(const Composition *composition, const char *path) {
    const Value *value = value_find(composition->context.hydra, path);
    return !value_is_null(value) && value->origin.source;
}

void hydra_block_targets(Arena *arena, const Composition *composition, StringList *targets) {
    for (int i = 0; i < COUNT_OF(honoured); i++)
        if (hydra_block_has(composition, honoured[i]))
            resolve_at(arena, composition->context, key_join(arena, "hydra", honoured[i]), targets,
                       &(Error){0});
}

bool hydra_block_sweeps(Arena *arena, const Composition *composition) {
    Error ignored = {0};
    return value_is_text(resolve_at(arena, composition->context, "hydra.mode", NULL, &ignored),
                         "MULTIRUN");
}

bool hydra_block_params(Arena *arena, const Composition *composition, ValueList *overrides,
                        Error *error) {
    const Value *sweeper = value_get(composition->context.hydra, "sweeper");
    if (composition->context.plain && value_is(sweeper, VALUE_NULL))
        return fail_at(error, sweeper->origin, "hydra.sweeper: a sweep needs one; remove the null");
    const Value *params =
        resolve_at(arena, composition->context, "hydra.sweeper.params", NULL, error);
    if (value_is_null(params)) return !failed(error);
    if (params->type != VALUE_MAP)
        return fail_at(error, params->origin,
                       "hydra.sweeper.params: expected a mapping, but got %s",
                       value_describe(params).text);
    for (int i = 0; i < params->children.count; i++) {
        const Value *param = params->children.items[i];
        // Hydra takes a list or mapping that is written here, but no reference to one.
        const Value *written = value_get(value_get(sweeper, "params"), param->key);
        bool refers = value_is_interpolated(written) && value_is_container(param);
        if (composition->context.plain && (value_is_null(param) || refers))
            return fail_at(error, param->key_origin,
                           "hydra.sweeper.params.%s: expected text, but got %s; put it in quotes",
                           param->key, value_describe(param).text);
        Text text = {.arena = arena};
        text_printf(&text, "%s=", param->key);
        python_write(&text, param);
        PUSH(arena, overrides, value_string(arena, text_string(&text), param->key_origin));
    }
    return true;
}

bool hydra_block_search(SearchPath *search, const Value *primary, const Value *paths,
                        Error *error) {
    if (value_is_null(paths)) return true;
    if (!(paths = resolve_within(search->arena, primary, paths, error))) return false;
    bool is_sound = paths->type == VALUE_LIST;
    for (int i = 0; is_sound && i < paths->children.count; i++) {
        const char *path = paths->children.items[i]->text;
        if (!(is_sound = paths->children.items[i]->type == VALUE_STRING)) break;
        const char *folder = path + (str_starts_with(path, "file://") ? strlen("file://") : 0);
        if (path_is_folder(folder))
            PUSH(search->arena, &search->roots, (SearchRoot){folder, .is_extra = true});
        else
            log_warning("hydra.searchpath: %s is no folder, and is left out", path);
    }
    return is_sound ||
           fail_at(error, paths->origin, "hydra.searchpath: expected a list of folders");
}
