// Builds an update's commit, and reads the report that it leaves.
#include "core/losses/weights.h"
#include "core/optim/optimizer.h"
#include "core/train/step/pareto.h"
#include "core/train/task/selection.h"

typedef struct {
    Graph *graph;
    double ema_decay;
    const Store *average; // NULL unless this update moves it
    LIST(const Variable *) averaged;
    Tensor applies;
    BindingList writes; // made at the end, so that all reads see the state before the step
} Commit;

static void commit_value(Commit *commit, Variable *variable, Tensor value) {
    Tensor kept = k_where(commit->applies, value, k_read(commit->graph, variable));
    PUSH(commit->graph->arena, &commit->writes, (Binding){variable, kept});
}

static void move_average(Commit *commit, const Model *model, const Variable *variable,
                         Tensor value) {
    Variable *twin = commit->average && model->average == commit->average
                         ? store_find(commit->average, variable->name)
                         : NULL;
    if (!twin) return;
    Tensor average = k_read(commit->graph, twin);
    commit_value(commit, twin,
                 k_add(average, k_mul_scalar(k_sub(value, average), 1 - commit->ema_decay)));
    PUSH(commit->graph->arena, &commit->averaged, variable);
}

// What this update leaves alone may have moved in another, or in an earlier phase.
static void move_other_averages(Commit *commit, const Model *model) {
    for (int i = 0; commit->average && i < commit->average->variables.count; i++) {
        Variable *variable = store_find(model->store, commit->average->variables.items[i]->name);
        bool has_moved = false;
        for (int j = 0; j < commit->averaged.count; j++)
            has_moved |= commit->averaged.items[j] == variable;
        graph_enter(commit->graph, (Place){variable->name, .phase = PHASE_OPTIMIZER});
        if (!has_moved) move_average(commit, model, variable, k_read(commit->graph, variable));
    }
}

// The model's, if this is the last of the task's updates to move that.
static const Store *average_to_move(const Updater *updater) {
    const Update *last = NULL;
    for (int i = 0; i < updater->task->updates.count; i++)
        if (updater->task->updates.items[i]->model == updater->update->model)
            last = updater->task->updates.items[i];
    return last == updater->update ? updater->update->model->average : NULL;
}

static Tensor gradient_norm(const Updater *updater, Graph *graph) {
    Tensor squares = k_scalar(graph, 0);
    for (int i = 0; i < updater->reached.count; i++) {
        Variable *gradient = updater->reached.items[i].gradient;
        Place outer = graph_enter(graph, (Place){gradient->name, .phase = PHASE_GRAD_NORM});
        Tensor sum = k_sum_all(k_square(k_read(graph, gradient)));
        graph_enter(graph, outer);
        squares = k_add(squares, sum);
    }
    return k_sqrt(squares);
}

// A NaN or an infinity anywhere reaches the total.
static Tensor all_finite(const Updater *updater, Tensor norm) {
    Graph *graph = norm->graph;
    Tensor total = k_add(norm, k_read(graph, updater->loss));
    for (int i = 0; i < updater->statistics.count; i++)
        total = k_add(total, k_sum_all(k_read(graph, updater->statistics.items[i].pending)));
    return k_is_finite(total);
}

// NULL if the update has no limit.
static Tensor past_limit(const Updater *updater, Graph *graph) {
    const Update *update = updater->update;
    for (int i = 0; i < update->terms.count && update->limited; i++)
        if (update->terms.items[i].is_measure &&
            str_equal(update->terms.items[i].name, update->limited))
            return k_less(k_scalar(graph, update->limit), k_read(graph, updater->terms[i].share));
    return NULL;
}

// One parameter at a time: nodes that are neighbours fuse into one pass over its memory.
static void commit_parameter(const Updater *updater, Commit *commit, Reached own, Tensor clip) {
    const Task *task = updater->task;
    const Learner *learner = updater->learner;
    const Model *model = own.owner->model;
    Graph *graph = commit->graph;
    const char *name = own.parameter->name;
    OptimizerGroup group = model == learner->variances ? (OptimizerGroup){.lr_scale = 1}
                                                       : selection_group(task, model, name);
    const Instance *optimizer = optimizer_for(
        group.optimizer ? group.optimizer : updater->update->optimizer, own.parameter);
    double lr = learner->schedule.lr;
    if (optimizer != updater->update->optimizer && lr > 0)
        group.lr_scale *= optimizer_lr(optimizer, lr) / lr;
    graph_enter(graph, (Place){name, optimizer->component->name, .phase = PHASE_OPTIMIZER});
    Tensor gradient = k_read(graph, own.gradient);
    ParameterGradient entry = {own.parameter, clip ? k_mul(gradient, clip) : gradient,
                               group.lr_scale, group.weight_decay,
                               .counts_own_steps = task->mode || task->settings->thaw.count};
    bool cycles = learner->schedule.cycles_momentum && optimizer_has_momentum(optimizer);
    BindingList results =
        optimizer_step(optimizer, own.owner->optimizer_state, &entry, 1, k_read(graph, updater->lr),
                       cycles ? k_read(graph, updater->momentum) : NULL);
    for (int i = 0; i < results.count; i++) {
        commit_value(commit, results.items[i].variable, results.items[i].value);
        if (results.items[i].variable == own.parameter)
            move_average(commit, model, own.parameter, results.items[i].value);
    }
}

static bool reports_weight(const TermState *state) {
    return state->weight || state->factor;
}

static Tensor whole_weight(const Updater *updater, Graph *graph, int index) {
    const TermState *state = &updater->terms[index];
    Tensor weight = state->weight ? k_read(graph, state->weight)
                                  : k_scalar(graph, updater->update->terms.items[index].weight);
    return state->factor ? k_mul(weight, k_read(graph, state->factor)) : weight;
}

// In the order of updater_add_keys.
static void write_report(Updater *updater, Tensor finite, Tensor held_back, Tensor norm) {
    Graph *graph = norm->graph;
    TensorList parts = {0};
    Tensor loss = k_read(graph, updater->loss);
    PUSH(graph->arena, &parts,
         held_back ? k_where(held_back, k_mul_scalar(finite, UPDATE_HELD_BACK), finite) : finite);
    PUSH(graph->arena, &parts, loss);
    for (int i = 0; i < updater->update->terms.count; i++) {
        if (updater->update->terms.items[i].name)
            PUSH(graph->arena, &parts, k_read(graph, updater->terms[i].share));
        if (reports_weight(&updater->terms[i]))
            PUSH(graph->arena, &parts, whole_weight(updater, graph, i));
    }
    PUSH(graph->arena, &parts, norm);
    if (updater->learner->scaler) {
        PUSH(graph->arena, &parts, k_read(graph, updater->learner->scaler->scale));
        parts.items[0] = k_where(loss_scaler_update(updater->learner->scaler, loss, norm, finite),
                                 k_scalar(graph, UPDATE_SCALE_TOO_HIGH), parts.items[0]);
    }
    for (int i = 0; i < parts.count; i++)
        parts.items[i] = k_reshape(parts.items[i], SHAPE(1));
    updater->report = k_output(updater->scratch, "report", k_concat(parts.items, parts.count, 0));
}

void updater_commit(Updater *updater, Graph *graph) {
    const Settings *settings = updater->task->settings;
    const Model *model = updater->update->model;
    graph_enter(graph, (Place){.phase = PHASE_GRAD_NORM});
    if (updater->needs_pareto) pareto_combine(updater, graph);
    Tensor norm = gradient_norm(updater, graph), one = k_scalar(graph, 1), clip = NULL;
    Tensor scale = updater->learner->scaler ? k_read(graph, updater->learner->scaler->scale) : NULL;
    if (scale) norm = k_div(norm, scale);
    Tensor finite = all_finite(updater, norm), held_back = past_limit(updater, graph);
    Commit commit = {graph, settings->ema_decay, average_to_move(updater),
                     .applies = held_back ? k_less(held_back, finite) : finite};
    if (settings->clip_grad_norm) // as torch.nn.utils.clip_grad_norm_
        clip = k_minimum(k_div(k_scalar(graph, settings->clip_grad_norm), k_add_scalar(norm, 1e-6)),
                         one);
    if (scale) clip = k_div(clip ? clip : one, scale);
    for (int i = 0; i < updater->reached.count; i++)
        commit_parameter(updater, &commit, updater->reached.items[i], clip);
    for (int i = 0; i < updater->statistics.count; i++) {
        Pending statistic = updater->statistics.items[i];
        graph_enter(graph, (Place){statistic.original->name, .phase = PHASE_OPTIMIZER});
        Tensor value = k_read(graph, statistic.pending);
        commit_value(&commit, statistic.original, value);
        if (store_find(model->store, statistic.original->name) == statistic.original)
            move_average(&commit, model, statistic.original, value);
    }
    move_other_averages(&commit, model);
    for (int i = 0; i < commit.writes.count; i++)
        k_write(commit.writes.items[i].variable, commit.writes.items[i].value);
    graph_enter(graph, (Place){.phase = PHASE_OPTIMIZER});
    write_report(updater, finite, held_back, norm);
}

void updater_add_keys(const Updater *updater, Row *row) {
    Arena *arena = updater->arena;
    const Update *update = updater->update;
    const char *prefix = task_key(updater->task, "train", update->name);
    PUSH(arena, row, (Scalar){str_format(arena, "%s/loss", prefix)});
    for (int i = 0; i < update->terms.count; i++) {
        const char *name = update->terms.items[i].name;
        const char *group = update->terms.items[i].is_measure ? "" : "loss/";
        if (name) PUSH(arena, row, (Scalar){str_format(arena, "%s/%s%s", prefix, group, name)});
        if (reports_weight(&updater->terms[i]))
            PUSH(arena, row, (Scalar){str_format(arena, "%s/weight/%s", prefix, name)});
    }
    PUSH(arena, row, (Scalar){str_format(arena, "%s/grad_norm", prefix)});
    if (updater->learner->scaler)
        PUSH(arena, row, (Scalar){str_format(arena, "%s/loss_scale", prefix)});
}

UpdateStatus updater_read(const Updater *updater, const float *report, Scalar *values) {
    UpdateStatus status = (UpdateStatus)report[0];
    for (int i = 1; i < updater->report->shape.dims[0] && status != UPDATE_NOT_FINITE; i++)
        values[i - 1].value = isfinite(report[i]) ? report[i] : NAN;
    const Scalar *share = values + 1;
    for (int i = 0; i < updater->update->terms.count && status == UPDATE_APPLIED; i++) {
        const LossTerm *term = &updater->update->terms.items[i];
        Magnitude *magnitude = updater->terms[i].magnitude;
        if (magnitude) magnitude->value = loss_next_magnitude(term, magnitude->value, share->value);
        share += (term->name != NULL) + reports_weight(&updater->terms[i]);
    }
    return status;
}

bool updater_needs_reports(const Updater *updater) {
    for (int i = 0; i < updater->update->terms.count; i++)
        if (updater->update->terms.items[i].balance_momentum) return true;
    return updater->update->limited;
}
