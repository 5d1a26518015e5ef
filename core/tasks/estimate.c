// Makes estimates and intervals of a model's output.
#include "core/tasks/estimate.h"

#include "core/losses/distribution.h"
#include "core/metrics/metric.h"
#include "core/train/task/ports.h"

#define DISTRIBUTION_KEY "pred/distribution"

// The term that says what the model's outputs mean; NULL if there is none.
static const LossTerm *distribution_term(const Task *task) {
    LossTermList terms = task->updates.items[0]->terms;
    for (int i = 0; i < terms.count; i++)
        if (distribution_of(terms.items[i].loss) &&
            str_equal(terms.items[i].pred_key, DISTRIBUTION_KEY))
            return &terms.items[i];
    return NULL;
}

static bool find_distribution(Task *task, Error *error) {
    LossTermList terms = task->updates.items[0]->terms;
    const Instance *found = NULL;
    for (LossTerm *term = terms.items; term < terms.items + terms.count; term++) {
        if (!distribution_of(term->loss) ||
            !(str_equal(term->pred_key, "pred") || str_equal(term->pred_key, DISTRIBUTION_KEY)))
            continue;
        if (found)
            return instance_fail(term->loss, NULL, error,
                                 "the model's outputs are those of the distribution at %s already",
                                 found->path);
        term->pred_key = DISTRIBUTION_KEY;
        found = term->loss;
    }
    return true;
}

static bool add_metric(Task *task, const char *name, Error *error) {
    for (int i = 0; i < task->metrics.count; i++)
        if (str_equal(task->metrics.items[i]->component->name, name) ||
            str_equal(task->metrics.items[i]->name, name))
            return true;
    if (value_get(value_get(task->root->value, "metrics"), name)) return true;
    Instance *metric = task_usual(task, &metric_kind, name, error);
    if (!metric) return false;
    metric->name = name;
    PUSH(task->arena, &task->metrics, metric);
    return true;
}

bool estimate_set_up(Task *task, const SampleField *target, Error *error) {
    if (!find_distribution(task, error)) return false;
    bool has_columns =
        target->dtype == DTYPE_F32 || loss_yes_or_no_term(task->updates.items[0]->terms);
    if (has_columns && !task_check_column_names(task, target, error)) return false;
    task->target_field = task->output_field = target;
    const LossTerm *term = distribution_term(task);
    HeadSize size = ports_numbers_size(target, term ? term->loss : NULL);
    ports_size_model(task->models.items[0], size);
    // The loss of a table is in standard deviations, which tell a user little.
    bool is_target = str_equal(target->name, "target");
    return (!is_target || !target->columns || add_metric(task, "rmse", error)) &&
           (!is_target || size.parts.count == 1 || add_metric(task, "coverage", error));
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

void estimate_set(TaskPass *pass, Tensor output) {
    Container *container = &pass->container;
    Model *model = pass->task->models.items[0];
    const LossTerm *term = distribution_term(pass->task);
    if (!failed(&container->graph->error)) output = unflatten(output, model->output_shape);
    if (!term) {
        task_set_pred(pass, output);
        return;
    }
    Interval interval = distribution_interval(term->loss, output, pass->task->target_field->shape);
    container_set(container, DISTRIBUTION_KEY, output);
    task_set_pred(pass, interval.estimate);
    if (!interval.lower) return;
    container_set(container, "pred/lower", interval.lower);
    container_set(container, "pred/upper", interval.upper);
}

void estimate_interpret(TaskPass *pass) {
    Container *container = &pass->container;
    const SampleField *field = pass->task->output_field;
    task_interpret_estimate(pass);
    Tensor lower = container_find(container, "pred/lower");
    Tensor upper = container_find(container, "pred/upper");
    if (!lower || !upper) return;
    container_set(container, POST_PROCESSED "lower", task_denormalize(field, lower));
    container_set(container, POST_PROCESSED "upper", task_denormalize(field, upper));
}
