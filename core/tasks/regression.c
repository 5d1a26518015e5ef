// Regression: numbers for each sample. Under a loss that fits a distribution, the model's output is
// `pred/distribution`; `pred` is then its point estimate, between `pred/lower` and `pred/upper`.
#include "core/losses/distribution.h"
#include "core/metrics/metric.h"
#include "core/tasks/tasks.h"

#define DISTRIBUTION_KEY "pred/distribution"

// Sets the task's context to the loss that says what the model's outputs mean, if there is one.
static bool find_distribution(Task *task, Error *error) {
    LossTermList terms = task->updates.items[0]->terms;
    for (LossTerm *term = terms.items; term < terms.items + terms.count; term++) {
        if (!distribution_of(term->loss) ||
            !(str_equal(term->pred_key, "pred") || str_equal(term->pred_key, DISTRIBUTION_KEY)))
            continue;
        if (task->context)
            return instance_fail(term->loss, NULL, error,
                                 "the model's outputs are those of the distribution at %s already",
                                 ((const Instance *)task->context)->path);
        term->pred_key = DISTRIBUTION_KEY;
        task->context = (void *)term->loss;
    }
    return true;
}

static bool add_metric(Task *task, const char *name, Error *error) {
    for (int i = 0; i < task->metrics.count; i++)
        if (str_equal(task->metrics.items[i]->component->name, name)) return true;
    if (value_get(value_get(task->root->value, "metrics"), name)) return true;
    Instance *metric = task_usual(task, &metric_kind, name, error);
    if (!metric) return false;
    metric->name = name;
    PUSH(task->arena, &task->metrics, metric);
    return true;
}

static void state_needs(const Settings *settings, DataNeeds *needs) {
    needs->targets = TARGETS_NUMBERS;
}

static bool setup(Task *task, Error *error) {
    const SampleField *target = task_require_field(task, "target", error);
    if (!target || !find_distribution(task, error)) return false;
    task->target_field = task->output_field = target;
    const Instance *loss = task->context;
    Model *model = task->models.items[0];
    model->output_parts = loss ? distribution_of(loss)->parts(loss->self) : (OutputParts){1, 1};
    Shape shape = target->shape.rank ? target->shape : SHAPE(1);
    shape.dims[target->is_image ? 0 : shape.rank - 1] *= model->output_parts.count;
    model->output_shape = shape;
    model->output_size = shape.dims[shape.rank - 1];
    // The loss of a table is in standard deviations, which tell a user little.
    return (!target->columns || add_metric(task, "rmse", error)) &&
           (model->output_parts.count == 1 || add_metric(task, "coverage", error));
}

// A last linear layer gives the axes that its input lacks as one.
static Tensor unflatten(Tensor output, Shape sample) {
    Shape given = shape_tail(output->shape);
    if (!given.rank || given.rank >= sample.rank || shape_count(given) != shape_count(sample))
        return output;
    for (int axis = 0; axis < given.rank - 1; axis++, sample = shape_tail(sample))
        if (given.dims[axis] != sample.dims[0]) return output;
    return k_unflatten(output, given.rank, sample);
}

static void forward(TaskPass *pass) {
    Container *container = &pass->container;
    Model *model = pass->task->models.items[0];
    const Instance *loss = pass->task->context;
    Tensor output = task_run_model(pass, model, container_get(container, "input"));
    if (!failed(&container->graph->error)) output = unflatten(output, model->output_shape);
    container_set(container, "pred", output);
    if (!loss) return;
    Interval interval = distribution_interval(loss, output, pass->task->target_field->shape);
    container_set(container, DISTRIBUTION_KEY, output);
    container_set(container, "pred", interval.estimate);
    if (!interval.lower) return;
    container_set(container, "pred/lower", interval.lower);
    container_set(container, "pred/upper", interval.upper);
}

static void interpret(TaskPass *pass) {
    Container *container = &pass->container;
    const SampleField *field = pass->task->output_field;
    container_set(container, POST_PROCESSED "pred", task_output(pass));
    Tensor lower = container_find(container, "pred/lower");
    Tensor upper = container_find(container, "pred/upper");
    if (!lower || !upper) return;
    container_set(container, POST_PROCESSED "lower", task_denormalize(field, lower));
    container_set(container, POST_PROCESSED "upper", task_denormalize(field, upper));
}

const TaskType regression_task = {
    COMPONENT_WITHOUT_FIELDS("regression", "predict the numbers in `target` from `input`"),
    .usual_loss = "mse",
    .state_needs = state_needs,
    .setup = setup,
    .forward = forward,
    .interpret = interpret,
};
