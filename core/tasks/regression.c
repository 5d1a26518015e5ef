// Regression: numbers for each sample.
#include "core/tasks/tasks.h"

static bool setup(Task *task, Error *error) {
    const SampleField *target = task_require_field(task, "target", error);
    if (!target) return false;
    task->target_field = task->output_field = target;
    Shape shape = target->shape;
    task->models.items[0]->output_size = shape.rank ? shape.dims[shape.rank - 1] : 1;
    if (target->is_image) task->models.items[0]->output_shape = shape;
    return true;
}

const TaskType regression_task = {
    COMPONENT_WITHOUT_FIELDS("regression", "predict the numbers in `target` from `input`"),
    .usual_loss = "mse",
    .setup = setup,
};
