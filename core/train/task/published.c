// Stands in for the checkpoint that a published model lacks.
#include "core/train/task/published.h"

#include "core/base/log.h"
#include "core/config/yaml.h"
#include "core/train/task/weights.h"

// Any length will do, since the model's own config gives the longest.
enum { LENGTH = 8 };

Value *published_config(Arena *arena, const Pretrained *source, Error *error) {
    Value *model = pretrained_model(arena, source, error);
    if (model && !value_get(model, "vocab_size")) {
        fail(error, ERROR_CONFIG, "%s is no language model, and no run", source->name);
        error_hint(error, "train from it with load_checkpoint_path=%s", source->name);
    }
    if (failed(error)) return NULL;
    Value *tree = yaml_parse(arena, source->name, "{task: language_model, batch_size: 8}", error);
    value_set(arena, tree, "model", model);
    value_set(arena, tree, "experiment_name", value_string(arena, "model", (Origin){0}));
    return tree;
}

Signature *published_signature(Arena *arena, const Pretrained *source, Error *error) {
    const Tokenizer *tokenizer = tokenizer_load(arena, source->name, true, error);
    if (!tokenizer) return NULL;
    Signature signature = {2,
                           {{"input", DTYPE_I32, SHAPE(LENGTH), .num_classes = tokenizer->size},
                            {"target", DTYPE_I32, SHAPE(LENGTH), .num_classes = tokenizer->size}},
                           tokenizer};
    return arena_copy(arena, &signature, sizeof signature);
}

bool published_load(Arena *arena, const Task *task, Device *device, const Pretrained *source,
                    Error *error) {
    const Model *model = task->models.items[0];
    log_info("using the weights of %s", source->name);
    Fitted fitted = pretrained_fit(arena, source, model->layers, model->store, task->input_shape);
    if (!weights_load(device, &fitted.store, fitted.arrays, source->name, task->settings->strict,
                      error))
        return false;
    for (int i = 0; i < fitted.notes.count; i++)
        log_info("%s", fitted.notes.items[i]);
    return true;
}
