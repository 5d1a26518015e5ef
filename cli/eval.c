// kiln eval: the loss and metrics of a trained model.
#include "cli/command.h"
#include "cli/table.h"
#include "core/train/trained.h"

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

static bool run(Invocation *call, Error *error) {
    static const char *const uses[] = {"dataset",        "loss",       "metrics",
                                       "postprocessors", "batch_size", "micro_batch_size",
                                       "num_workers",    NULL};
    Arena *arena = call->arena;
    const Trained *trained = trained_open(arena, call->registry, call->backend,
                                          call->words.items[0], call_request(call), uses, error);
    Evaluation measured;
    if (!trained || !trained_evaluate(trained, option_value(call, "split"), &measured, error))
        return false;
    json_t *result = json_own(arena, json_pack("{s:o, s:I, s:I}", "checkpoint",
                                               json_from_text(trained->checkpoint->path), "step",
                                               (json_int_t)trained->checkpoint->milestone.step,
                                               "samples", (json_int_t)measured.samples));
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
    "RUN [OVERRIDE...] [--split NAME]",
    "measure a trained model on a split, or on other data",
    RUN_HELP "It reads the settings dataset, loss, metrics, postprocessors, use_ema, batch_size,\n"
             "micro_batch_size, num_workers, threads and winograd.\n"
             "\n"
             "  kiln eval latest --split val\n"
             "  kiln eval latest dataset.test=new.npz\n",
    .options = {{"split", "NAME", "test, val or train; the first of those that the data has"},
                CONFIG_DIR_OPTION,
                JSON_OPTION},
    .least_words = 1,
    .most_words = 1,
    .takes_overrides = true,
    .run = run,
};
