// Autoencoder: reproduce the input. A `target` of the input's shape takes its place, as when the
// inputs are noisy copies; any other, such as a class label, plays no part.
#include "core/tasks/tasks.h"

static bool setup(Task *task, Error *error) {
    const SampleField *input = signature_find(task->signature, "input");
    const SampleField *target = signature_find(task->signature, "target");
    bool has_own_target = target && shape_equal(target->shape, input->shape);
    task->target_field = task->output_field = has_own_target ? target : input;
    task->models.items[0]->output_size = input->shape.rank == 1 ? input->shape.dims[0] : 0;
    return true;
}

static void prepare(TaskPass *pass) {
    Container *container = &pass->container;
    container_set(container, "target", container_get(container, pass->task->target_field->name));
}

const TaskType autoencoder_task = {
    COMPONENT_WITHOUT_FIELDS("autoencoder", "reproduce `input`, or a `target` of its shape"),
    .usual_loss = "mse",
    .setup = setup,
    .prepare = prepare,
};
