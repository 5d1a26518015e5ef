// Keeps outputs from costing an input or a part of a run.
#include "cli/output.h"

#include "core/callbacks/mistakes.h"
#include "core/formats/image/image.h"
#include "core/losses/loss.h"
#include "core/models/pretrained.h"
#include "core/registry/kept.h"
#include "core/train/backup/backup.h"
#include "core/train/diagram/diagram.h"
#include "core/train/profiler.h"
#include "core/train/settings/course.h"
#include "core/train/settings/recipe.h"
#include "core/train/sweep/sweep_folder.h"

#include <fnmatch.h>

// Not the report, which is made again from these.
static const char *const files_of_runs[] = {RUN_CONFIG,
                                            RUN_OVERRIDES,
                                            RUN_METRICS,
                                            RUN_RECORDS,
                                            RUN_SUMMARY,
                                            RUN_LOG,
                                            RUN_WANDB,
                                            RUN_DIAGRAM,
                                            RUN_CHECKPOINTS,
                                            RUN_PROFILES,
                                            SWEEP_FILE,
                                            SWEEP_TABLE,
                                            MISTAKES_FILE,
                                            MISTAKES_PICTURES,
                                            BACKUP_RECORD,
                                            "samples",
                                            "plugins",
                                            ".*",
                                            "events.out.tfevents.*"};

bool is_standard_stream(const char *path) {
    return path && str_equal(path, STANDARD_STREAM);
}

bool input_read(Arena *arena, const char *path, Bytes *bytes, Error *error) {
    return file_read(arena, is_standard_stream(path) ? "/dev/stdin" : path, bytes, error);
}

const char *input_title(const char *path) {
    return is_standard_stream(path) ? "the standard input" : path;
}

// From the root and without links, as it will be once its missing folders are made.
static const char *final_path(Arena *arena, const char *path) {
    if (path_is_folder(path) || str_equal(path, ".")) return path_real(arena, path);
    if (str_ends_with(path, "/"))
        return final_path(arena, str_copy_n(arena, path, strlen(path) - 1));
    const char *parent = final_path(arena, path_parent(arena, path)), *name = path_name(path);
    if (str_equal(name, ".")) return parent;
    if (str_equal(name, "..")) return path_parent(arena, parent);
    return path_real(arena, path_join(arena, parent, name));
}

static bool holds_run(const char *folder) {
    return run_folder_exists(folder) || sweep_folder_exists(folder);
}

static bool spares_runs(Arena *arena, const char *path, Error *error) {
    for (const char *part = final_path(arena, path); part[1]; part = path_parent(arena, part)) {
        const char *folder = path_parent(arena, part);
        for (int i = 0; i < COUNT_OF(files_of_runs); i++) {
            if (fnmatch(files_of_runs[i], path_name(part), FNM_CASEFOLD) || !holds_run(folder))
                continue;
            fail(error, ERROR_CONFIG, "cannot write %s: %s is one of a run's own files", path,
                 path_name(part));
            return error_hint(error, "give -o another name");
        }
    }
    return true;
}

static bool lies_in(Arena *arena, const char *path, const char *folder) {
    while (!path_is_same(path, folder) && path[1])
        path = path_parent(arena, path);
    return path_is_same(path, folder);
}

bool output_spares(const char *path, const char *input, Error *error) {
    Arena *arena = arena_new();
    const char *target = final_path(arena, path);
    bool is_input = path_is_same(target, input);
    if (path_is_file(target) && path_is_folder(input) && !holds_run(input))
        is_input = image_has_extension(target)
                       ? lies_in(arena, target, input)
                       : pretrained_is_repository(input) &&
                             path_is_same(path_parent(arena, target), input);
    arena_free(arena);
    if (!is_input) return true;
    fail(error, ERROR_CONFIG, "the output would overwrite %s, which is an input",
         path_is_folder(input) ? path : input);
    return error_hint(error, "give -o another name");
}

static void add_texts(Arena *arena, const Value *value, StringList *paths) {
    if (value_is(value, VALUE_STRING)) PUSH(arena, paths, path_expand(arena, value->text));
    for (int i = 0; value && i < value->children.count; i++)
        add_texts(arena, value->children.items[i], paths);
}

// Data is looked for here too, but what only a run's start reads lay where it was started.
static StringList *inputs_of(Arena *arena, const Config *config, const char *started_in) {
    StringList *paths = NEW(arena, StringList), all = {0};
    add_texts(arena, course_data(arena, config->settings), paths);
    PathFields fields = instance_path_fields(arena, config->settings);
    for (int i = 0; i < fields.count; i++) {
        const PathField *field = &fields.items[i];
        if (!field->only_starts && field->leaf.kind != &loss_kind) continue;
        bool may_be_here =
            !field->only_starts || composition_typed(&config->composition, field->leaf.path);
        PUSH(arena, may_be_here ? paths : &all, *field->text);
    }
    KeptFiles kept = registry_kept_files(config->registry);
    for (int i = 0; i < kept.count; i++)
        PUSH(arena, &all, kept.items[i]->path);
    for (int i = 0; i < paths->count; i++)
        PUSH(arena, &all, paths->items[i]);
    bool is_elsewhere = started_in && path_is_folder(started_in) && !path_is_same(started_in, ".");
    for (int i = 0; i < all.count; i++)
        if (*all.items[i])
            PUSH(arena, paths, path_join(arena, is_elsewhere ? started_in : "", all.items[i]));
    return paths;
}

const StringList *config_inputs(Arena *arena, const Config *config) {
    return inputs_of(arena, config, NULL);
}

const StringList *run_inputs(const Trained *trained) {
    const json_t *manifest = trained->checkpoint ? trained->checkpoint->manifest : NULL;
    Recipe recipe = recipe_from_json(trained->arena, json_object_get(manifest, "recipe"));
    return inputs_of(trained->arena, trained->config, recipe.started_in);
}

static bool spares_arguments(const Invocation *call, Arena *arena, const char *path, Error *error) {
    static const char *const read[] = {"prompts", "checkpoint", "from"};
    for (int i = command_first_subject(call->command); i < call->words.count; i++)
        if (!output_spares(path, path_expand(arena, call->words.items[i]), error)) return false;
    for (int i = 0; i < COUNT_OF(read); i++) {
        const char *input = option_value(call, read[i]);
        if (input && !output_spares(path, path_expand(arena, input), error)) return false;
    }
    return true;
}

// A folder loses nothing by getting files, and may well be named as its experiment is.
bool output_check(const Invocation *call, const StringList *inputs, const char *path,
                  Error *error) {
    Arena *arena = arena_new();
    bool is_free = spares_runs(arena, path, error) &&
                   (path_is_folder(path) || spares_arguments(call, arena, path, error));
    for (int i = 0; is_free && inputs && i < inputs->count; i++)
        is_free = output_spares(path, inputs->items[i], error);
    arena_free(arena);
    return is_free;
}

bool output_prepare(const Invocation *call, const StringList *inputs, const char *path,
                    Error *error) {
    return output_check(call, inputs, path, error) &&
           (folder_make(path_parent(call->arena, path), error) ||
            error_hint(error, "choose another place for the output"));
}

bool output_check_folder(const Invocation *call, const StringList *inputs, const char *path,
                         bool is_earlier, Error *error) {
    if (!output_check(call, inputs, path, error)) return false;
    const char *target = final_path(call->arena, path);
    if (is_earlier || (!path_is_file(target) && !folder_list(call->arena, target).count))
        return true;
    fail(error, ERROR_CONFIG, "%s is there already, and is no earlier output of this command",
         path);
    return error_hint(error, "give -o a new folder");
}
