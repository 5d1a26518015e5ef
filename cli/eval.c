// kiln eval: the loss and metrics of a trained model.
#include "cli/command.h"
#include "cli/display/table.h"
#include "cli/subject.h"
#include "core/net/remote.h"
#include "core/train/settings/trust.h"
#include "core/train/trained/questions.h"

#include <stdio.h>

// A row for each class. Its own column has no heading, which no class can share.
static void print_metric_table(Arena *arena, const char *key, const json_t *table) {
    const json_t *classes = json_object_get(table, "classes");
    const json_t *counts = json_object_get(table, "counts");
    json_t *rows = json_own(arena, json_array());
    for (size_t i = 0; i < json_array_size(classes); i++) {
        json_t *row = json_pack("{s:O}", "", json_array_get(classes, i));
        for (size_t j = 0; j < json_array_size(counts); j++)
            json_object_set(row, json_string_value(json_array_get(classes, j)),
                            json_array_get(json_array_get(counts, i), j));
        if (!counts)
            json_object_set(row, "value", json_array_get(json_object_get(table, "values"), i));
        json_array_append_new(rows, row);
    }
    printf("\n%s%s\n", key, counts ? ": labels down, guesses across" : "");
    print_figures(arena, rows, 1, (int)json_array_size(classes));
}

// Noise, masks or episodes.
static bool draws_at_random(const Task *task) {
    return task->generated_field || task->type->measures_at_random ||
           (task->type->open_trial && !task->models.items[0]->predicts_next);
}

static const Trained *evaluate(const Invocation *call, Evaluation *measured, Error *error) {
    static const char *const uses[] = {
        "dataset",          "nodes",       "loss",  "metrics",     "postprocessors", "batch_size",
        "micro_batch_size", "num_workers", "dtype", "chat_format", "seed",           NULL};
    int64_t count;
    if (!refuse_options(call, (const char *[]){"chat", NULL}, "--questions is not given", error) ||
        !option_count(call, "count", 0, INT32_MAX, &count, error))
        return NULL;
    const Trained *trained = call_open_run(call, uses, error);
    if (!trained ||
        !trained_refuse_setting(trained, draws_at_random(trained->task) ? NULL : "seed",
                                "this task measures nothing at random", error) ||
        (!trained->task->type->open_trial &&
         !refuse_options(call, (const char *[]){"count", NULL}, "--questions is not given", error)))
        return NULL;
    Recipe recipe =
        recipe_from_json(call->arena, json_object_get(trained->checkpoint->manifest, "recipe"));
    if (!option_given(call, "trust") &&
        !trust_check(trained->config, &recipe, trust_typed(call->arena, trained->config), error))
        return NULL;
    recipe_find_files(call->arena, &recipe, trained->config, false);
    return trained_evaluate(trained, option_value(call, "split"), count, measured, error) ? trained
                                                                                          : NULL;
}

static const Trained *examine(const Invocation *call, Evaluation *measured, Error *error) {
    static const char *const uses[] = {"generation", "seed",        "batch_size",
                                       "dtype",      "chat_format", NULL};
    Arena *arena = call->arena;
    int64_t limit;
    if (!refuse_options(call, (const char *[]){"split", NULL}, "--questions names the data",
                        error) ||
        !option_count(call, "count", 0, INT32_MAX, &limit, error))
        return NULL;
    const Trained *trained = call_open_run(call, uses, error);
    if (!trained) return NULL;
    const Task *task = trained->task;
    if (!task->models.items[0]->predicts_next) {
        fail(error, ERROR_CONFIG, "--questions is for language models, and the task of %s is %s",
             call->words.items[0], task->type->component.name);
        error_hint(error, "leave it out; dataset.test=FILE names other data to measure on");
        return NULL;
    }
    bool chats = option_given(call, "chat");
    bool draws = composition_typed(&trained->config->composition, "generation.temperature") &&
                 task->settings->generation.sampling.temperature > 0;
    return trained_refuse_setting(trained, chats ? NULL : "chat_format", "--chat is not given",
                                  error) &&
                   (draws || trained_refuse_sampling(trained, error)) &&
                   questions_score(trained, path_expand(arena, option_value(call, "questions")),
                                   limit, chats, measured, error)
               ? trained
               : NULL;
}

static bool run(Invocation *call, Error *error) {
    Arena *arena = call->arena;
    Evaluation measured;
    const Trained *trained =
        (option_given(call, "questions") ? examine : evaluate)(call, &measured, error);
    if (!trained) return false;
    json_t *result = json_own(
        arena, json_pack("{s:o, s:I, s:I}", "checkpoint",
                         json_from_text(remote_restore_urls(arena, trained->checkpoint->path)),
                         "step", (json_int_t)trained->checkpoint->milestone.step, "samples",
                         (json_int_t)measured.samples));
    row_to_json(measured.values, result);
    if (option_given(call, "json")) {
        if (json_object_size(measured.tables)) json_object_set(result, "tables", measured.tables);
        print_json(arena, result);
        return true;
    }
    print_pairs(arena, result);
    const char *key;
    json_t *table;
    json_object_foreach(measured.tables, key, table) {
        print_metric_table(arena, key, table);
    }
    return true;
}

const Command eval_command = {
    "eval",
    "RUN [OVERRIDE...] [--split NAME] [--questions FILE] [-n COUNT]",
    "measure a trained model on a split, or on other data",
    RUN_HELP
    "It reads the settings dataset, nodes, loss, metrics, postprocessors, use_ema, batch_size,\n"
    "micro_batch_size, num_workers, dtype, chat_format and those of the model and the device;\n"
    "seed draws other noise, masks or episodes.\n"
    "A policy plays episodes, without exploring; a model from grpo answers problems.\n"
    "A language model, which may be a Hugging Face folder or hf://ORG/NAME, can also be scored\n"
    "on questions: with choices as in MMLU, ARC or HellaSwag, or with a number as in GSM8K.\n"
    "\n"
    "  kiln eval latest --split val\n"
    "  kiln eval latest dataset.path=new_photos\n"
    "  kiln eval latest dataset.test=new.npz\n"
    "  kiln eval latest --questions gsm8k/test.jsonl --chat -n 100\n",
    .options = {{"split", "NAME", "test, val or train; the first of those that the data has"},
                {"questions", "FILE", "score a language model on these, in JSON Lines or Parquet"},
                {"chat", NULL, "put them in the model's chat format"},
                {"count", "COUNT", "so many questions, episodes or problems", 'n'},
                TRUST_OPTION,
                CONFIG_DIR_OPTION,
                JSON_OPTION},
    .least_words = 1,
    .most_words = 1,
    .stray_hint = "other data is named by a setting, such as dataset.path",
    .takes_overrides = true,
    .run = run,
};
