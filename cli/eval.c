// kiln eval: the loss and metrics of a trained model.
#include "cli/command.h"
#include "cli/table.h"
#include "core/train/trained.h"

static bool run(Invocation *call, Error *error) {
    static const char *const uses[] = {"dataset",          "loss",        "metrics", "batch_size",
                                       "micro_batch_size", "num_workers", NULL};
    Arena *arena = call->arena;
    const Trained *trained = trained_open(arena, call->registry, call->backend,
                                          call->words.items[0], call_request(call), uses, error);
    Row values;
    int64_t samples;
    if (!trained ||
        !trained_evaluate(trained, option_value(call, "split"), &values, &samples, error))
        return false;
    json_t *result = json_own(arena, json_pack("{s:o, s:I, s:I}", "checkpoint",
                                               json_from_text(trained->checkpoint->path), "step",
                                               (json_int_t)trained->checkpoint->milestone.step,
                                               "samples", (json_int_t)samples));
    row_to_json(values, result);
    (option_given(call, "json") ? print_json : print_pairs)(arena, result);
    return true;
}

const Command eval_command = {
    "eval",
    "RUN [OVERRIDE...] [--split NAME]",
    "measure a trained model on a split, or on other data",
    RUN_HELP
    "It reads the settings dataset, loss, metrics, use_ema, batch_size, micro_batch_size,\n"
    "num_workers, threads and winograd.\n"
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
