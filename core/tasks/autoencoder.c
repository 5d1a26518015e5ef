// Autoencoder: reproduce the input. A `target` of the input's shape takes its place, as when the
// inputs are noisy copies; any other, such as a class label, plays no part.
#include "core/tasks/tasks.h"

#include "core/base/log.h"

// An image is delivered as [C, H, W], but a target stays as it was stored.
static bool has_shape_of(const SampleField *target, const SampleField *input) {
    if (shape_equal(target->shape, input->shape)) return true;
    if (!input->is_image) return false;
    const int64_t *dims = input->shape.dims;
    return shape_equal(target->shape, SHAPE(dims[1], dims[2], dims[0])) ||
           (dims[0] == 1 && shape_equal(target->shape, SHAPE(dims[1], dims[2])));
}

static bool setup(Task *task, Error *error) {
    const SampleField *input = signature_find(task->signature, "input");
    const SampleField *target = signature_find(task->signature, "target");
    if (!target || !has_shape_of(target, input)) target = input;
    bool are_pixels = input->is_image && target->dtype == DTYPE_I32;
    if (are_pixels) log_info("the targets are taken as images, and normalised as the inputs are");
    task->target_field = target;
    task->output_field = are_pixels ? input : target;
    task->models.items[0]->output_shape = input->shape;
    return true;
}

static void prepare(TaskPass *pass) {
    const Task *task = pass->task;
    Shape stored = task->target_field->shape,
          wanted = signature_find(task->signature, "input")->shape;
    Tensor target = container_get(&pass->container, task->target_field->name);
    if (stored.rank < wanted.rank)
        target = k_unsqueeze(target, 1);
    else if (!shape_equal(stored, wanted))
        target = k_permute(target, AXES(0, 3, 1, 2));
    if (task->output_field != task->target_field)
        target = task_normalize(task->output_field, target);
    container_set(&pass->container, "target", target);
}

// A model that has a prior, as a VAE does, can do without an input.
static void probed(Task *task) {
    const SampleField *input = signature_find(task->signature, "input");
    if (task->models.items[0]->has_prior)
        task->generated_field =
            shape_equal(task->output_field->shape, input->shape) ? task->output_field : input;
}

static Tensor generate(TaskPass *pass, Tensor before) {
    pass->from_prior = true;
    Tensor blank = k_broadcast(k_scalar(before->graph, 0), before->shape);
    task_set_pred(pass, task_run_model(pass, pass->task->models.items[0], blank));
    return container_get(&pass->container, "pred");
}

const TaskType autoencoder_task = {
    COMPONENT_WITHOUT_FIELDS("autoencoder", "reproduce `input`, or a `target` of its shape"),
    .usual_loss = "mse",
    .setup = setup,
    .probed = probed,
    .prepare = prepare,
    .generate = generate,
};
