// Tells a run from a config, and joins a config to a checkpoint's.
#include "core/train/export/subject.h"

#include "core/base/log.h"
#include "core/models/pretrained.h"
#include "core/train/export/fields.h"
#include "core/train/export/kinds.h"
#include "core/train/export/metadata.h"
#include "core/train/export/untrained.h"
#include "core/train/run/launch.h"
#include "core/train/run/lookup.h"
#include "core/train/run/remote_runs.h"
#include "core/train/sweep/sweep_folder.h"

typedef struct {
    Arena *arena;
    SubjectRequest asked;
    StringList uses; // see trained_open
    Error *error;
} Finder;

// The settings that say how a model is deployed.
static const char *const deployed[] = {"export", "postprocessors"};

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

// Whether any of it comes from elsewhere than kiln's own defaults.
static bool is_stated(const Value *value) {
    for (int i = 0; i < value->children.count; i++)
        if (is_stated(value->children.items[i])) return true;
    const Source *source = value->origin.source;
    return !value->children.count && source &&
           !str_equal(source->name, "<built-in>/configs/default.yaml");
}

// Overrides may set the keys that only interpolations read.
static void allow_helpers(Finder *finder, const Value *tree) {
    for (int i = 0; i < tree->children.count; i++)
        if (!key_is_setting(tree->children.items[i]->key))
            PUSH(finder->arena, &finder->uses, tree->children.items[i]->key);
}

// A checkpoint, and the config that it is opened with.
typedef struct {
    Checkpoint *checkpoint;
    Value *config;
    bool has_other_model;
} Graft;

static bool find_graft(const Finder *finder, const char *run, ConfigRequest request, Graft *graft) {
    Arena *arena = finder->arena;
    *graft = (Graft){lookup_checkpoint(arena, finder->asked.registry, run, request, finder->error)};
    if (graft->checkpoint)
        graft->config = checkpoint_config(arena, graft->checkpoint, finder->error);
    return graft->config;
}

// Returns whether that changes it.
static bool graft_set(const Finder *finder, Graft *graft, const char *key, const Value *value) {
    const Value *own = value_get(graft->config, key);
    bool differs = !own || !value_equal(own, value);
    graft->has_other_model |= differs && str_equal(key, "model");
    // Metrics may read a post-processor that is gone.
    if (differs && str_equal(key, "postprocessors")) value_remove(graft->config, "metrics");
    value_set(finder->arena, graft->config, key, value_copy(finder->arena, value));
    return differs;
}

// The data is known by the checkpoint alone.
static bool is_grafted(const Value *setting) {
    return is_stated(setting) && !value_is_null(setting) && !str_equal(setting->key, "dataset");
}

static const Value *resolved_setting(const Finder *finder, const Composition *composition,
                                     const char *key) {
    const Value *value = resolve_at(finder->arena, composition->context, key, NULL, finder->error);
    return value ? resolve_escape(finder->arena, value) : NULL;
}

// An experiment's file says how it is exported, also by what it leaves out.
static bool follow_file(const Finder *finder, Graft *graft, const Composition *composition) {
    for (int i = 0; i < COUNT_OF(deployed); i++) {
        if (!value_get(composition->tree, deployed[i])) continue;
        const Value *value = resolved_setting(finder, composition, deployed[i]);
        if (!value) return false;
        if (graft_set(finder, graft, deployed[i], value))
            log_info("taking `%s` from the experiment as it is now, not from the run", deployed[i]);
    }
    return true;
}

static const Trained *open_graft(Finder *finder, const Graft *graft) {
    ConfigRequest request = finder->asked.request;
    request.saved = graft->config;
    Error *error = finder->error;
    const Trained *trained =
        trained_open_checkpoint(finder->arena, finder->asked.registry, finder->asked.backends,
                                graft->checkpoint, request, uses_of(finder), error);
    // An error with a place is in the config itself; weights that do not fit have none.
    if (graft->has_other_model && error->kind == ERROR_CONFIG && !*error->file)
        error_hint(error, "by itself, the checkpoint is exported with its own model");
    return trained;
}

// Labels, normalisation and encodings go with the weights, so the first run is a mere config.
static const Trained *open_two_runs(Finder *finder) {
    SubjectRequest asked = finder->asked;
    Graft own, other;
    if (!find_graft(finder, asked.word, asked.request, &own) ||
        !find_graft(finder, asked.checkpoint, asked.request, &other))
        return NULL;
    checkpoint_close(own.checkpoint);
    if (config_sets(own.config, "model"))
        graft_set(finder, &other, "model", value_get(own.config, "model"));
    for (int i = 0; i < COUNT_OF(deployed); i++) {
        const Value *value = value_get(own.config, deployed[i]);
        if (value) graft_set(finder, &other, deployed[i], value);
    }
    Error *error = finder->error;
    const Trained *trained = open_graft(finder, &other);
    if (!other.has_other_model || error->kind != ERROR_CONFIG ||
        (*error->file && !str_starts_with(error->file, own.checkpoint->path)))
        return trained;
    // The cause's own advice would be for someone who writes a config.
    const char *cause = str_copy(finder->arena, error->message);
    *error = (Error){0};
    fail(error, ERROR_CONFIG, "the model of %s does not fit the run %s: %s", asked.word,
         asked.checkpoint, cause);
    error_hint(error, "by itself, the checkpoint is exported with its own model");
    return NULL;
}

static bool names_tensors(Arena *arena, const char *word) {
    return word && pretrained_is_source(path_expand(arena, word));
}

static const Trained *open_run(Finder *finder) {
    Arena *arena = finder->arena;
    SubjectRequest asked = finder->asked;
    const Pretrained *weights = NULL;
    if (names_tensors(arena, asked.checkpoint)) {
        weights = pretrained_open(arena, path_expand(arena, asked.checkpoint), true, finder->error);
        if (!weights) return NULL;
    } else if (asked.checkpoint && pretrained_is_repository(path_expand(arena, asked.word))) {
        fail(finder->error, ERROR_CONFIG, "%s has a model and a tokenizer of its own",
             asked.checkpoint);
        error_hint(finder->error, "export it in place of %s, without --checkpoint", asked.word);
        return NULL;
    } else if (asked.checkpoint) {
        return open_two_runs(finder);
    }
    return trained_open_with(arena, asked.registry, asked.backends, asked.word, weights,
                             asked.request, uses_of(finder), finder->error);
}

// The newest run of the experiment that `file` asks for. Overrides apply to the run.
static const Trained *open_newest(Finder *finder, ConfigRequest file) {
    SubjectRequest asked = finder->asked;
    file.overrides.count = 0;
    Composition now;
    Graft graft;
    if (!find_graft(finder, asked.word, asked.request, &graft)) return NULL;
    if (settings_compose(finder->arena, asked.registry, &file, &now, finder->error) &&
        config_check_keys(finder->arena, &now, finder->error) && follow_file(finder, &graft, &now))
        return open_graft(finder, &graft);
    error_hint(finder->error, "%s is exported without the experiment's file",
               graft.checkpoint->path);
    return NULL;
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
    if (!config_sets(tree, "experiment_name"))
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
    if (is_url(run) &&
        !(run = remote_fetch(run, (FetchOptions){.chooser = &model_chooser}, finder->error)))
        return NULL;
    allow_helpers(finder, tree);
    if (!run || names_tensors(finder->arena, run)) return open_untrained(finder, tree, NULL);
    Graft graft;
    if (!find_graft(finder, run, finder->asked.request, &graft)) return NULL;
    for (int i = 0; i < tree->children.count; i++) {
        const Value *setting = tree->children.items[i];
        if (is_grafted(setting)) graft_set(finder, &graft, setting->key, setting);
    }
    return open_graft(finder, &graft);
}

// Its overrides are applied as it is composed, since they may choose from groups.
static const Trained *open_experiment(Finder *finder, Composition *composition) {
    Arena *arena = finder->arena;
    const char *run = finder->asked.checkpoint;
    ConfigRequest where = finder->asked.request;
    finder->asked.request.overrides.count = 0;
    allow_helpers(finder, composition->tree);
    if (!composition_check_choices(composition, finder->error) ||
        !config_check_keys(arena, composition, finder->error))
        return NULL;
    if (!config_sets(composition->tree, "experiment_name"))
        value_set(arena, composition->tree, "experiment_name",
                  value_string(arena, composition->name, (Origin){0}));
    if (!run || names_tensors(arena, run))
        return open_untrained(finder, composition->tree, composition);
    Graft graft;
    if (!trained_check_overrides(composition, uses_of(finder), finder->error) ||
        !find_graft(finder, run, where, &graft))
        return NULL;
    // A helper that only the dataset reads would be an unknown key without it.
    for (int i = 0; i < composition->tree->children.count; i++) {
        const Value *setting = composition->tree->children.items[i];
        if (!key_is_setting(setting->key) || !is_grafted(setting)) continue;
        const Value *value = resolved_setting(finder, composition, setting->key);
        if (!value) return NULL;
        if (!value_is_null(value)) graft_set(finder, &graft, setting->key, value);
    }
    if (config_names_data(composition->tree) && !follow_file(finder, &graft, composition))
        return NULL;
    const Trained *trained = open_graft(finder, &graft);
    if (!trained) return NULL;
    Config *config = arena_copy(arena, trained->config, sizeof *config);
    config->composition.typed = composition->typed;
    Trained *as_typed = arena_copy(arena, trained, sizeof *trained);
    as_typed->config = config;
    return as_typed;
}

static const Trained *open_word(Finder *finder) {
    Arena *arena = finder->arena;
    SubjectRequest asked = finder->asked;
    if (names_run(arena, asked.word)) return open_run(finder);
    ConfigRequest file = asked.request;
    file.experiment = asked.word;
    file.builtins = builtin_configs;
    bool exists = experiment_exists(arena, &file);
    Error *no_run = NEW(arena, Error);
    StringList runs;
    if ((!exists || !asked.checkpoint) &&
        lookup_named_runs(arena, asked.registry, asked.word, asked.request, &runs, no_run))
        return exists && asked.reads_export ? open_newest(finder, file) : open_run(finder);
    if (!exists && !config_check_option(arena, asked.word, finder->error)) return NULL;
    if (!exists && !asked.checkpoint && config_stem(arena, asked.word) == asked.word) {
        *finder->error = *no_run;
        return NULL;
    }
    Value *partial = config_read_partial(arena, asked.registry, &file);
    if (partial) return open_partial(finder, partial);
    Composition composition;
    return settings_compose(arena, asked.registry, &file, &composition, finder->error)
               ? open_experiment(finder, &composition)
               : NULL;
}

// For weights that are not a run's own.
static bool check_other_weights(const Finder *finder, const Trained *trained) {
    const char *given = finder->asked.checkpoint,
               *start = trained->task->settings->load_checkpoint_path;
    if (given)
        return export_check_weights(trained, path_expand(finder->arena, given), finder->error);
    if (task_is_bare(trained->task)) return export_check_weights(trained, start, finder->error);
    if (start && !trained->checkpoint->manifest)
        log_warning("the experiment has no run, so its labels and normalisation go with weights "
                    "that were not trained on its data");
    return true;
}

static bool check_use_ema(const Finder *finder, const Trained *trained) {
    const Settings *settings = trained->task->settings;
    bool is_run =
        trained->checkpoint->manifest && !names_tensors(finder->arena, finder->asked.checkpoint);
    bool starts_from_run = !trained->checkpoint->manifest && settings->load_checkpoint_path &&
                           !names_tensors(finder->arena, settings->load_checkpoint_path);
    return starts_from_run || trained_check_use_ema(trained, is_run, finder->error);
}

const Trained *subject_open(Arena *arena, SubjectRequest asked, Error *error) {
    Finder *finder = &(Finder){arena, asked, .error = error};
    PUSH(arena, &finder->uses, asked.uses);
    if (asked.reads_export) {
        for (int i = 0; i < COUNT_OF(deployed); i++)
            PUSH(arena, &finder->uses, deployed[i]);
        PUSH(arena, &finder->uses, "memory_limit");
    }
    const Trained *trained = open_word(finder);
    if (!trained || !trained->task) return trained;
    return check_other_weights(finder, trained) && check_use_ema(finder, trained) ? trained : NULL;
}
