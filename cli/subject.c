// Tells runs from experiments, and says so when one stands where the other is due.
#include "cli/subject.h"

#include "core/formats/torch/torch_file.h"
#include "core/train/run/lookup.h"

const Trained *call_open_run(const Invocation *call, const char *const *uses, Error *error) {
    const char *word = call->words.items[0];
    const Trained *trained = trained_open(call->arena, call->registry, call->backends, word,
                                          call_request(call), uses, error);
    if (!trained) explain_no_run(call, word, error);
    return trained && trained_check_use_ema(trained, trained->checkpoint->manifest, error) ? trained
                                                                                           : NULL;
}

static StringList runs_meant(const Invocation *call, const char *word) {
    StringList runs;
    return lookup_named_runs(call->arena, call->registry, word, call_request(call), &runs,
                             NEW(call->arena, Error))
               ? runs
               : (StringList){0};
}

bool explain_no_run(const Invocation *call, const char *word, Error *error) {
    Arena *arena = call->arena;
    const char *path = path_expand(arena, word), *quoted = shell_word(arena, word);
    ConfigRequest request = call_request(call);
    request.experiment = word;
    // The reader of checkpoints explains a PyTorch file itself.
    if (error->kind != ERROR_DATA || torch_file_detect(path)) return false;
    if (path_is_file(path) && pretrained_is_file(path)) {
        *error = (Error){0};
        fail(error, ERROR_DATA, "%s holds tensors, but not the config that a RUN has", word);
        error_hint(error,
                   "name the run; weights alone serve `kiln train EXPERIMENT "
                   "load_checkpoint_path=%s` and `kiln export onnx EXPERIMENT --checkpoint %s`",
                   quoted, quoted);
    } else if (!word_names_run(path) && (!path_is_file(path) || config_stem(arena, word) != word) &&
               experiment_exists(arena, &request) && !runs_meant(call, word).count) {
        *error = (Error){0};
        fail(error, ERROR_DATA, "the experiment %s has no run yet", word);
        error_hint(error,
                   "start one with `kiln train %s`; for one that lies elsewhere, give its folder "
                   "or add results_dir=FOLDER",
                   quoted);
    }
    return false;
}

bool refuse_run_as_experiment(const Invocation *call, const ConfigRequest *request, Error *error) {
    Arena *arena = call->arena;
    const char *word = request->experiment;
    if (!word || !word_names_run(path_expand(arena, word))) return true;
    if (!str_ends_with(word, ".ckpt") && experiment_exists(arena, request)) return true;
    fail(error, ERROR_CONFIG, "%s names a run, and %s takes an experiment", word,
         call->command->name);
    const char *quoted = shell_word(arena, word);
    if (call->command == &train_command)
        return error_hint(error,
                          "continue it with `kiln train --resume=%s`, or start from its weights "
                          "with `kiln train EXPERIMENT load_checkpoint_path=%s`",
                          quoted, quoted);
    StringList runs = runs_meant(call, word);
    const char *saved = runs.count ? path_join(arena, runs.items[0], RUN_CONFIG) : "";
    if (path_is_file(saved))
        return error_hint(error, "name its experiment, or its saved config: %s",
                          shell_word(arena, saved));
    return error_hint(error, "name its experiment; `kiln list` shows them");
}

bool refuse_unread(const Config *config, const char *const *keys, Error *error) {
    for (int i = 0; i < config->composition.typed.count; i++) {
        const TypedOverride *typed = &config->composition.typed.items[i];
        if (!key_is_listed(typed->path, keys) && !strings_contain(config->targets, typed->path))
            return fail_unread(typed, keys, NULL, error);
    }
    return true;
}
