// Segmentation: a class for each pixel, or under a binary loss, yes or no.
#include "core/tasks/tasks.h"

typedef struct {
    int ignore_index;
} Segmentation;

static const Field fields[] = {
    FIELD_INT(Segmentation, ignore_index, 255,
              "the label of pixels that count in no loss or metric, unless the loss names another",
              .min = -(1 << 24), .max = 1 << 24),
    {0},
};

static int64_t ignored_label(const void *self) {
    return ((const Segmentation *)self)->ignore_index;
}

static bool has_classes(const Task *task) {
    return loss_label_term(task->updates.items[0]->terms, "target");
}

static bool check_data(const SampleField *input, const SampleField *masks, Error *error) {
    if (input->shape.rank != 3) {
        fail(error, ERROR_DATA, "segmentation needs images, and `input` is %s",
             sample_field_text(input).text);
        return error_hint(error, "store it in the shape [samples, channels, height, width]");
    }
    if (masks->dtype == DTYPE_I32 && masks->shape.rank == 2) return true;
    fail(error, ERROR_DATA, "segmentation needs a class for each pixel, and `target` is %s",
         sample_field_text(masks).text);
    return error_hint(error, "store it as integers of the shape [samples, height, width]");
}

static bool setup(Task *task, Error *error) {
    const SampleField *masks = task->target_field = task_require_field(task, "target", error);
    if (!masks || !check_data(signature_find(task->signature, "input"), masks, error)) return false;
    task->models.items[0]->output_size = has_classes(task) ? masks->num_classes : 1;
    if (has_classes(task)) return true;
    if (!loss_yes_or_no_term(task->updates.items[0]->terms))
        PUSH(task->arena, &task->ranges, (FieldRange){masks->name, {.count = 2}});
    if (!instance_has(task->settings->task, "ignore_index")) return true;
    instance_fail(task->settings->task, "ignore_index", error, "a yes-or-no loss ignores no label");
    return error_hint(error, "use cross_entropy, focal or dice, with two classes");
}

static void prepare(TaskPass *pass) {
    if (has_classes(pass->task)) return;
    Tensor masks = container_get(&pass->container, "target");
    container_set(&pass->container, "target", k_unsqueeze(masks, 1));
}

static void interpret(TaskPass *pass) {
    Tensor logits = container_get(&pass->container, "pred"); // [batch, classes, height, width]
    Tensor scores = logits;
    if (!has_classes(pass->task)) scores = k_concat((Tensor[]){k_neg(logits), logits}, 2, 1);
    container_set(&pass->container, POST_PROCESSED "pred", k_squeeze(k_argmax(scores, 1), 1));
    container_restate(&pass->container, POST_PROCESSED "logits", logits, "pred");
}

const TaskType segmentation_task = {
    COMPONENT("segmentation", Segmentation, fields,
              "predict the class in `target` of each pixel of `input`"),
    .usual_loss = "cross_entropy",
    .usual_metric = "iou",
    .ignored_label = ignored_label,
    .answers = ANSWERS_MASK,
    .setup = setup,
    .prepare = prepare,
    .interpret = interpret,
};
