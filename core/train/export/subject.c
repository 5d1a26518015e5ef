// Tells a run from a config, and joins a config to a checkpoint's.
#include "core/train/export/subject.h"

#include "core/config/yaml.h"
#include "core/models/pretrained.h"
#include "core/nn/layer.h"
#include "core/train/export/fields.h"
#include "core/train/export/untrained.h"
#include "core/train/launch.h"
#include "core/train/lookup.h"
#include "core/train/published.h"
#include "core/train/sweep_folder.h"

typedef struct {
    Arena *arena;
    SubjectRequest asked;
    StringList uses; // see trained_open
    Error *error;
} Finder;

static const char *const *uses_of(Finder *finder) {
    PUSH(finder->arena, &finder->uses, NULL);
    finder->uses.count--;
    return finder->uses.items;
}

static bool names_run(Arena *arena, const char *word) {
    const char *path = path_expand(arena, word);
    return config_stem(arena, word) == word &&
           (str_equal(word, "latest") || str_ends_with(word, ".ckpt") || path_is_file(path) ||
            run_folder_exists(path) || sweep_folder_exists(path) || pretrained_is_repository(path));
}

static bool is_set(const Value *tree, const char *key) {
    const Value *value = value_get(tree, key);
    return !value_is_null(value) && (!value_is_container(value) || value->children.count);
}

static bool has_field(const Component *record, const char *name) {
    for (const Field *field = record->fields; field->type; field++)
        if (str_equal(field->name, name)) return true;
    return false;
}

// Whether any of it comes from elsewhere than kiln's own defaults.
static bool is_stated(const Value *value) {
    for (int i = 0; i < value->children.count; i++)
        if (is_stated(value->children.items[i])) return true;
    const Source *source = value->origin.source;
    return !value->children.count && source &&
           !str_equal(source->name, "<built-in>/configs/default.yaml");
}

// A file of the group `model` or `export` holds that setting's value.
static const char *package_of(const Finder *finder, const Value *body) {
    if (value_get(body, "_target_")) return "model";
    const char *first = body->children.count ? body->children.items[0]->key : "";
    if (has_field(&settings_record, first)) return NULL;
    if (has_field(&export_record, first)) return "export";
    return body->children.count == 1 && registry_find(finder->asked.registry, &layer_kind, first)
               ? "model"
               : NULL;
}

// As Hydra composes it, with nothing beneath it. NULL if it cannot be read so.
static Value *read_alone(const Finder *finder) {
    Arena *arena = finder->arena;
    const char *path = path_expand(arena, finder->asked.word);
    ConfigRequest plain = {.config_name = path};
    if (path_is_file(path)) {
        plain.config_name = path_name(path);
        PUSH(arena, &plain.config_dirs, path_parent(arena, path));
    }
    StringList folders = finder->asked.request.config_dirs;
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

// A model or export config. NULL for an experiment, which names its data.
static Value *read_partial(const Finder *finder) {
    Value *tree = read_alone(finder);
    if (!value_is(tree, VALUE_MAP) || value_get(tree, "defaults") || is_set(tree, "dataset") ||
        is_set(tree, "nodes"))
        return NULL;
    const char *package = package_of(finder, tree);
    if (!package) return is_set(tree, "model") || is_set(tree, "export") ? tree : NULL;
    Value *root = value_new(finder->arena, VALUE_MAP, tree->origin);
    value_set(finder->arena, root, package, tree);
    return root;
}

// Overrides may set the keys that only interpolations read.
static void allow_helpers(Finder *finder, const Value *tree) {
    for (int i = 0; i < tree->children.count; i++)
        if (!has_field(&settings_record, tree->children.items[i]->key))
            PUSH(finder->arena, &finder->uses, tree->children.items[i]->key);
}

// The checkpoint's config, with the settings that `tree` states in place of its own. The data is
// known by the checkpoint alone.
static Value *graft(const Finder *finder, const Checkpoint *checkpoint, const Value *tree) {
    Value *saved = checkpoint_config(finder->arena, checkpoint, finder->error);
    for (int i = 0; saved && i < tree->children.count; i++) {
        Value *value = tree->children.items[i];
        if (is_stated(value) && !value_is_null(value) && !str_equal(value->key, "dataset"))
            value_set(finder->arena, saved, value->key, value_copy(finder->arena, value));
    }
    return saved;
}

static const Trained *open_with(Finder *finder, Checkpoint *checkpoint, const Value *tree) {
    ConfigRequest request = finder->asked.request;
    if (!checkpoint || !(request.saved = graft(finder, checkpoint, tree))) return NULL;
    const Trained *trained =
        trained_open_checkpoint(finder->arena, finder->asked.registry, finder->asked.backends,
                                checkpoint, request, uses_of(finder), finder->error);
    if (!trained && is_set(tree, "model") && strstr(finder->error->message, "does not fit"))
        error_hint(finder->error,
                   "without the config, the checkpoint is exported with its own model");
    return trained;
}

static Checkpoint *find_checkpoint(const Finder *finder, const char *run, ConfigRequest request) {
    return lookup_checkpoint(finder->arena, finder->asked.registry, run, request, finder->error);
}

// Any other weights take the place of the run's own.
static const Trained *open_run(Finder *finder) {
    Arena *arena = finder->arena;
    SubjectRequest asked = finder->asked;
    const Trained *trained = trained_open(arena, asked.registry, asked.backends, asked.word,
                                          asked.request, uses_of(finder), finder->error);
    if (!trained || !asked.checkpoint) return trained;
    const char *path = path_expand(arena, asked.checkpoint);
    if (pretrained_is_source(path)) {
        const Pretrained *source = pretrained_open(arena, path, true, finder->error);
        return source &&
                       published_load(arena, trained->task, trained->device, source, finder->error)
                   ? trained
                   : NULL;
    }
    const Checkpoint *other = find_checkpoint(finder, path, asked.request);
    return other && task_load_weights(trained->task, trained->device, other, true, finder->error)
               ? trained
               : NULL;
}

// The experiment's newest run, which follows the `export` that its file has now.
static const Trained *open_newest(Finder *finder) {
    Arena *arena = finder->arena;
    ConfigRequest request = finder->asked.request;
    request.experiment = finder->asked.word;
    request.overrides.count = 0;
    Error *ignored = NEW(arena, Error);
    Composition now;
    Value *export = settings_compose(arena, finder->asked.registry, &request, &now, ignored)
                        ? resolve_at(arena, now.context, "export", NULL, ignored)
                        : NULL;
    Value *tree = value_new(arena, VALUE_MAP, (Origin){0});
    if (export) value_set(arena, tree, "export", resolve_escape(arena, export));
    return open_with(finder, find_checkpoint(finder, finder->asked.word, finder->asked.request),
                     tree);
}

// Without a run, the weights are those that training would start from.
static const Trained *open_untrained(Finder *finder, Value *tree, const Composition *typed) {
    static const char *const shaping[] = {
        "seed",      "load_checkpoint_path", "load_parts", "strict", "task", "loss", "nodes",
        "tokenizer", "chat_format",          "dataset"};
    Arena *arena = finder->arena;
    SubjectRequest asked = finder->asked;
    value_remove(tree, "lora");
    value_remove(tree, "device");
    if (asked.checkpoint)
        value_set(arena, tree, "load_checkpoint_path",
                  value_string(arena, resolve_escape_text(arena, asked.checkpoint), (Origin){0}));
    if (!is_set(tree, "experiment_name"))
        value_set(arena, tree, "experiment_name", value_string(arena, "model", (Origin){0}));
    asked.request.saved = tree;
    Config *config = launch_config(arena, asked.registry, &asked.request, finder->error);
    if (!config) return NULL;
    if (typed) config->composition.typed = typed->typed;
    Composition rest = {0};
    for (int i = 0; i < config->composition.typed.count; i++) {
        TypedOverride one = config->composition.typed.items[i];
        bool shapes = false;
        for (int k = 0; k < COUNT_OF(shaping); k++)
            shapes |= key_is_within(one.path, shaping[k]);
        if (!shapes) PUSH(arena, &rest.typed, one);
    }
    if (!trained_check_overrides(&rest, uses_of(finder), finder->error)) return NULL;
    if (!asked.reads_export || export_needs_model(&settings_of(config)->export))
        return untrained_open(arena, asked.registry, asked.backends, config, finder->error);
    return arena_copy(arena, &(Trained){arena, .config = config}, sizeof(Trained));
}

static const Trained *open_partial(Finder *finder, Value *tree) {
    const Value *own = value_get(tree, "load_checkpoint_path");
    const char *run = finder->asked.checkpoint;
    if (!run && value_is(own, VALUE_STRING) && !value_is_interpolated(own)) run = own->text;
    allow_helpers(finder, tree);
    if (!run || pretrained_is_source(path_expand(finder->arena, run)))
        return open_untrained(finder, tree, NULL);
    return open_with(finder, find_checkpoint(finder, run, finder->asked.request), tree);
}

// Its overrides are applied as it is composed, since they may choose from groups.
static const Trained *open_experiment(Finder *finder, Composition *composition) {
    Arena *arena = finder->arena;
    const char *run = finder->asked.checkpoint;
    ConfigRequest where = finder->asked.request;
    finder->asked.request.overrides.count = 0;
    allow_helpers(finder, composition->tree);
    if (!composition_check_choices(composition, finder->error)) return NULL;
    if (!is_set(composition->tree, "experiment_name"))
        value_set(arena, composition->tree, "experiment_name",
                  value_string(arena, composition->name, (Origin){0}));
    if (!run || pretrained_is_source(path_expand(arena, run)))
        return open_untrained(finder, composition->tree, composition);
    if (!trained_check_overrides(composition, uses_of(finder), finder->error)) return NULL;
    // A helper that only the dataset reads would be an unknown key without it.
    Value *tree = value_new(arena, VALUE_MAP, (Origin){0});
    for (const Field *field = settings_record.fields; field->type; field++) {
        const Value *written = value_get(composition->tree, field->name);
        if (!written || !is_stated(written) || str_equal(field->name, "dataset")) continue;
        const Value *value =
            resolve_at(arena, composition->context, field->name, NULL, finder->error);
        if (!value) return NULL;
        value_set(arena, tree, field->name, resolve_escape(arena, value));
    }
    return open_with(finder, find_checkpoint(finder, run, where), tree);
}

const Trained *subject_open(Arena *arena, SubjectRequest asked, Error *error) {
    Finder *finder = &(Finder){arena, asked, .error = error};
    PUSH(arena, &finder->uses, asked.uses);
    if (asked.reads_export) {
        PUSH(arena, &finder->uses, "export");
        PUSH(arena, &finder->uses, "postprocessors");
        PUSH(arena, &finder->uses, "memory_limit");
    }
    if (names_run(arena, asked.word)) return open_run(finder);
    Error *no_run = NEW(arena, Error), *no_config = NEW(arena, Error);
    StringList runs;
    if (!asked.checkpoint &&
        lookup_named_runs(arena, asked.registry, asked.word, asked.request, &runs, no_run))
        return open_newest(finder);
    Value *partial = read_partial(finder);
    if (partial) return open_partial(finder, partial);
    ConfigRequest request = asked.request;
    request.experiment = asked.word;
    Composition composition;
    if (settings_compose(arena, asked.registry, &request, &composition, no_config))
        return open_experiment(finder, &composition);
    bool is_unknown = str_starts_with(no_config->message, "there is no experiment");
    if (is_unknown && asked.checkpoint &&
        lookup_named_runs(arena, asked.registry, asked.word, asked.request, &runs, no_run))
        return open_run(finder);
    *error = is_unknown && !asked.checkpoint ? *no_run : *no_config;
    return NULL;
}
