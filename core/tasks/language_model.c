// Language model: the next token at each position. The data gives those as `target`, or they are
// the input, shifted by one.
#include "core/tasks/tasks.h"

static bool check_tokens(const SampleField *field, int64_t least_length, Error *error) {
    if (field->dtype == DTYPE_I32 && field->shape.rank == 1 && field->shape.dims[0] >= least_length)
        return true;
    fail(error, ERROR_DATA,
         "a language model needs a row of token ids for each sample, and `%s` is %s", field->name,
         sample_field_text(field).text);
    return error_hint(error, "store it as integers of the shape [samples, length]");
}

static Array measure_tokens(Arena *arena, const Tokenizer *tokenizer) {
    Array lengths = array_new(arena, DTYPE_F32, SHAPE(tokenizer->size));
    for (int32_t id = 0; id < tokenizer->size; id++)
        array_set(lengths, id, tokenizer->is_special[id] ? 0 : (double)tokenizer->pieces[id].size);
    return lengths;
}

static bool setup(Task *task, Error *error) {
    const SampleField *input = signature_find(task->signature, "input");
    const SampleField *target = signature_find(task->signature, "target");
    task->target_field = target ? target : input;
    if (!check_tokens(input, 1, error) || !check_tokens(task->target_field, target ? 1 : 2, error))
        return false;
    Model *model = task->models.items[0];
    model->vocabulary_size = max_i64(input->num_classes, task->target_field->num_classes);
    model->predicts_next = true;
    model->sequence_length = task->tokens_per_sample = input->shape.dims[0] - !target;
    if (task->signature->tokenizer)
        task->token_bytes = measure_tokens(task->arena, task->signature->tokenizer);
    model->output_size = model->vocabulary_size;
    return true;
}

static void prepare(TaskPass *pass) {
    if (!str_equal(pass->task->target_field->name, "input")) return;
    Tensor tokens = container_get(&pass->container, "input"); // [batch, length]
    int64_t length = k_dim(tokens, 1) - 1;
    container_set(&pass->container, "input", k_slice(tokens, 1, 0, length));
    container_set(&pass->container, "target", k_slice(tokens, 1, 1, length));
}

static void interpret(TaskPass *pass) {
    Tensor logits = container_get(&pass->container, "pred"); // [batch, length, vocabulary]
    container_set(&pass->container, "post_processed/pred", k_squeeze(k_argmax(logits, -1), -1));
    container_restate(&pass->container, "post_processed/logits", logits, "pred");
}

const TaskType language_model_task = {
    COMPONENT_WITHOUT_FIELDS("language_model", "predict the next token at each position"),
    .usual_loss = "cross_entropy",
    .usual_metric = "perplexity",
    .any_length = true,
    .setup = setup,
    .prepare = prepare,
    .interpret = interpret,
};
