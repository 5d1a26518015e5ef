// Measures a trained model: chooses the samples that the user means, and evaluates them.
#include "core/base/log.h"
#include "core/registry/help.h"
#include "core/train/run/remote_runs.h"
#include "core/train/setup/setup.h"
#include "core/train/trained/trained.h"

static bool choose_split(const Evaluator *evaluator, const char *name, SplitId *chosen,
                         Error *error) {
    for (int id = SPLIT_TEST; id >= 0; id--) {
        *chosen = (SplitId)id;
        if (evaluator->keys[id].count && (!name || str_equal(name, split_names[id]))) return true;
    }
    return dataset_fail_split(evaluator->dataset, name ? name : "test", error);
}

// Other fields give the same samples another form, and the fingerprint with it.
static bool names_other_files(const Composition *composition, const Dataset *dataset) {
    const Instance *instance = dataset->instance;
    FieldHelpList fields = help_fields(dataset->arena, instance->kind, instance->component);
    for (int i = 0; i < composition->typed.count; i++) {
        const char *typed = key_outside_node(composition->typed.items[i].path);
        if (str_equal(typed, "dataset") || str_equal(typed, "dataset._target_")) return true;
        for (int f = 0; f < fields.count; f++)
            if ((strstr(fields.items[f].type, "path") ||
                 str_equal(fields.items[f].name, "train")) &&
                key_is_within(typed, key_join(dataset->arena, "dataset", fields.items[f].name)))
                return true;
    }
    return false;
}

// A run with several datasets has a fingerprint for each.
static bool was_trained_on(const Trained *trained, const Dataset *dataset, Error *error) {
    const char *own = dataset_fingerprint(dataset, error);
    const char *saved =
        json_string_value(json_object_get(trained->checkpoint->manifest, "data_fingerprint"));
    return own && saved && strstr(saved, own);
}

static bool is_typed(const Trained *trained, const char *const *keys) {
    const Composition *composition = &trained->config->composition;
    for (int i = 0; i < composition->typed.count; i++) {
        const char *path = composition->typed.items[i].path;
        if (key_is_listed(path, keys) && !value_is_null(value_find(trained->config->tree, path)))
            return true;
    }
    return false;
}

// All the samples of files that the run never saw, unless those bring splits of their own or the
// user divides them; else NULL. A share held out of them would only be a smaller sample, and the
// run's own `val` and `test` files are not what was asked for.
static const Split *new_samples(const Trained *trained, const Dataset *dataset, Error *error) {
    static const char *const divisions[] = {"dataset.val",          "dataset.test",
                                            "dataset.val_fraction", "dataset.test_fraction",
                                            "dataset.split",        "dataset.split_seed",
                                            "dataset.val_start",    "dataset.test_start",
                                            "dataset.end",          NULL};
    if (!names_other_files(&trained->config->composition, dataset) || is_typed(trained, divisions))
        return NULL;
    const Instance *instance = dataset->instance;
    // What a table holds out for testing is part of its undivided rows.
    if (dataset->splits[SPLIT_TEST] && !instance_has(instance, "test") &&
        !((const DatasetType *)instance->type)->is_table)
        return NULL;
    const Split *whole = dataset->undivided;
    // Without its `val`, the run's own data would not be recognised.
    if (!whole && (instance_has(instance, "val") || instance_has(instance, "test")) &&
        !composition_typed(&trained->config->composition, "dataset.val"))
        whole = dataset->splits[SPLIT_TRAIN];
    return whole && !was_trained_on(trained, dataset, error) && !failed(error) ? whole : NULL;
}

static void warn_of_changes(const Trained *trained, const Dataset *dataset, Error *error) {
    static const char *const shaping[] = {"dataset",        "nodes",       "loss", "metrics",
                                          "postprocessors", "chat_format", NULL};
    const Composition *composition = &trained->config->composition;
    for (int i = 0; i < composition->typed.count; i++)
        if (key_is_listed(composition->typed.items[i].path, shaping)) return;
    if (trained->checkpoint->manifest && dataset->undivided &&
        !was_trained_on(trained, dataset, error) && !failed(error))
        log_warning(
            "the data has changed since the run, so what is held out now may have been trained on");
}

// Episodes start as `split_seed` says, so that runs compare. Who types a seed asks for others; by
// now any demonstrations have been divided as they were in training.
static bool reseed_episodes(const Trained *trained, Dataset *dataset, Error *error) {
    const Composition *composition = &trained->config->composition;
    const Instance *own = dataset->instance;
    if (!dataset->world || !composition_typed(composition, "seed") ||
        composition_typed(composition, "dataset.split_seed"))
        return true;
    Arena *arena = trained->arena;
    Value *value = value_copy(arena, own->value);
    value_set(arena, value, "split_seed",
              value_int(arena, trained->task->settings->seed, (Origin){0}));
    dataset->instance =
        instantiate(arena, trained->task->registry, own->kind, value, own->path, error);
    return dataset->instance;
}

bool trained_evaluate(const Trained *trained, const char *split_name, int64_t count,
                      Evaluation *results, Error *error) {
    const Task *task = trained->task;
    if (!config_fetch_urls(trained->arena, trained->config, URLS_TRAINED, error)) return false;
    Dataset *dataset = setup_dataset(trained->arena, trained->config,
                                     (DatasetOptions){task->registry, task->signature}, error);
    if (!dataset || !signature_accepts(task->signature, &dataset->signature, task->type->any_length,
                                       "the dataset", error))
        return false;
    if (task->target_field && !signature_find(&dataset->signature, task->target_field->name)) {
        fail(error, ERROR_DATA, "the dataset has no `%s` to measure the model against",
             task->target_field->name);
        return error_hint(error, "lay it out as the training data is, or use `kiln predict`");
    }
    if (!split_name && is_typed(trained, (const char *[]){"dataset.val", NULL}) &&
        !is_typed(trained, (const char *[]){"dataset.test", NULL}))
        split_name = "val";
    const Split *whole =
        !split_name || str_equal(split_name, "test") ? new_samples(trained, dataset, error) : NULL;
    if (whole) {
        log_info("%s, so all of it is the test split",
                 trained->checkpoint->manifest ? "this is not the data that the run trained on"
                                               : "the data names no test files");
        dataset->splits[SPLIT_TEST] = whole;
    }
    warn_of_changes(trained, dataset, error);
    if (failed(error) || !reseed_episodes(trained, dataset, error) ||
        !task_check_labels(task, dataset, error) || !task_load_fixed_networks(task, error))
        return false;
    Workshop workshop = {trained->arena, trained->device, trained->batch_size};
    Evaluator evaluator = {task, dataset, &workshop, .require_finite = true, count};
    SplitId split;
    if (!evaluator_start(&evaluator, error) || !choose_split(&evaluator, split_name, &split, error))
        return false;
    if (count && !evaluator.trial->counts[split])
        return fail(error, ERROR_CONFIG,
                    "-n would do nothing, since no episodes are played for the %s split",
                    split_names[split]);
    int64_t epoch = json_integer_value(json_object_get(trained->checkpoint->manifest, "epoch"));
    *results = (Evaluation){.tables = evaluator.tables, evaluator_count(&evaluator, split)};
    if (evaluator_run(&evaluator, split, trained->checkpoint->milestone.step, max_i64(epoch, 1) - 1,
                      &results->values, error))
        return true;
    if (error->kind == ERROR_STOPPED) error->kind = ERROR_DATA; // there is no run to resume
    return false;
}
