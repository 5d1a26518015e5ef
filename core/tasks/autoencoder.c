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
    task->models.items[0]->output_size = input->shape.rank == 1 ? input->shape.dims[0] : 0;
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

const TaskType autoencoder_task = {
    COMPONENT_WITHOUT_FIELDS("autoencoder", "reproduce `input`, or a `target` of its shape"),
    .usual_loss = "mse",
    .setup = setup,
    .prepare = prepare,
};
