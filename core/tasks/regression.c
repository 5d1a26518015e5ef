// Regression: numbers for each sample.
#include "core/tasks/estimate.h"

static void state_needs(const Settings *settings, DataNeeds *needs) {
    needs->targets = TARGETS_NUMBERS;
}

static bool setup(Task *task, Error *error) {
    const SampleField *target = task_require_field(task, "target", error);
    return target && estimate_set_up(task, target, error);
}

static void forward(TaskPass *pass) {
    Tensor input = container_get(&pass->container, "input");
    estimate_set(pass, task_run_model(pass, pass->task->models.items[0], input));
}

const TaskType regression_task = {
    COMPONENT_WITHOUT_FIELDS("regression", "predict the numbers in `target` from `input`"),
    .usual_loss = "mse",
    .state_needs = state_needs,
    .answers = ANSWERS_NUMBERS,
    .setup = setup,
    .forward = forward,
    .interpret = estimate_interpret,
};
