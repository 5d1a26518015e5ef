// Builds an update's gradients and its commit.
#include "core/train/updater.h"

#include "core/graph/autodiff.h"
#include "core/losses/weights.h"
#include "core/optim/optimizer.h"
#include "core/train/selection.h"

Updater *updater_new(Arena *arena, const Task *task, const Update *update, DType dtype,
                     int64_t total_steps, int64_t steps_per_epoch, Error *error) {
    Updater *updater = NEW(arena, Updater);
    Store *scratch = store_new(arena, 0);
    *updater = (Updater){
        .arena = arena,
        .task = task,
        .update = update,
        .schedule = {.scheduler = task->settings->scheduler,
                     .lr = optimizer_lr(update->optimizer, task->settings->lr),
                     .steps = total_steps,
                     .steps_per_epoch = steps_per_epoch},
        .scratch = scratch,
        .counts = NEW_ARRAY(arena, Variable *, update->terms.count),
        .shares = NEW_ARRAY(arena, Variable *, update->terms.count),
        .weights = NEW_ARRAY(arena, MovingWeight, update->terms.count),
    };
    for (int i = -1; i < update->companions.count; i++)
        PUSH(arena, &updater->moved,
             (Moved){i < 0 ? update->model : update->companions.items[i], store_new(arena, 0),
                     store_new(arena, 0)});
    updater->lr = scalar_new(scratch, "lr");
    updater->momentum = scalar_new(scratch, "momentum");
    updater->loss = scalar_new(scratch, "loss");
    if (dtype == DTYPE_F16)
        updater->scaler =
            loss_scaler_new(updater->moved.items->optimizer_state, &task->settings->loss_scaler);
    for (int i = 0; i < update->terms.count; i++) {
        updater->counts[i] = scalar_new(scratch, str_format(arena, "count %d", i));
        updater->shares[i] = scalar_new(scratch, str_format(arena, "share %d", i));
        if (loss_weight_moves(&update->terms.items[i]))
            updater->weights[i].variable = scalar_new(scratch, str_format(arena, "weight %d", i));
    }
    return schedule_start(&updater->schedule, update->optimizer, error) ? updater : NULL;
}

void updater_count(const Updater *updater, const Container *whole_batch) {
    LossTermList terms = updater->update->terms;
    for (int i = 0; i < terms.count; i++)
        k_write(updater->counts[i], loss_count(&terms.items[i], whole_batch));
}

bool updater_set_weights(const Updater *updater, Device *device, int64_t index, Error *error) {
    RunTime time = {(double)index, updater->schedule.steps_per_epoch, updater->schedule.steps};
    for (int i = 0; i < updater->update->terms.count; i++) {
        MovingWeight *weight = &updater->weights[i];
        if (!weight->variable) continue;
        double value = loss_weight_at(&updater->update->terms.items[i], time, weight->magnitude);
        if (!scalar_set(device, weight->variable, value, error)) return false;
    }
    return true;
}

static void accumulate(Variable *total, Tensor value, bool first) {
    Place outer = graph_enter(value->graph, value->place);
    k_write(total, first ? value : k_add(k_read(value->graph, total), value));
    graph_enter(value->graph, outer);
}

// Terms are logged without their weights. Returns the loss as it is differentiated.
static Tensor accumulate_loss(const Updater *updater, const Container *container, bool first) {
    Graph *graph = container->graph;
    Tensor loss = k_scalar(graph, 0);
    for (int i = 0; i < updater->update->terms.count; i++) {
        const LossTerm *term = &updater->update->terms.items[i];
        LossTerm unweighted = *term;
        unweighted.weight = 1;
        Tensor sum = loss_sum(term, container), count = k_read(graph, updater->counts[i]);
        Tensor share = loss_share(&unweighted, sum, count);
        if (term->name) accumulate(updater->shares[i], share, first);
        if (term->is_measure) continue;
        Variable *weight = updater->weights[i].variable;
        loss = k_add(loss,
                     weight ? k_mul(share, k_read(graph, weight)) : loss_share(term, sum, count));
    }
    accumulate(updater->loss, loss, first);
    return updater->scaler ? k_mul(loss, k_read(graph, updater->scaler->scale)) : loss;
}

typedef struct {
    Variable *parameter;
    Store *gradients;
} Trainable;

static void accumulate_gradients(Updater *updater, Tensor loss, bool first) {
    Graph *graph = loss->graph;
    LIST(Trainable) all = {0};
    TensorList sources = {0}, sums = {0};
    for (int m = 0; m < updater->moved.count; m++) {
        Moved moved = updater->moved.items[m];
        for (int i = 0; i < moved.model->store->variables.count; i++) {
            Variable *parameter = moved.model->store->variables.items[i];
            if (parameter->role != VARIABLE_PARAMETER || parameter->frozen) continue;
            Variable *total = first ? NULL : store_find(moved.gradients, parameter->name);
            PUSH(graph->arena, &all, (Trainable){parameter, moved.gradients});
            PUSH(graph->arena, &sources, k_read(graph, parameter));
            PUSH(graph->arena, &sums, total ? k_read(graph, total) : NULL);
        }
    }
    if (all.count) k_add_gradients(loss, sources.items, all.count, sums.items);
    for (int i = 0; i < all.count; i++) {
        if (!sums.items[i]) continue;
        Trainable own = all.items[i];
        Variable *total = store_find(own.gradients, own.parameter->name);
        if (!total) total = store_add_like(own.gradients, own.parameter->name, own.parameter);
        k_write(total, sums.items[i]);
    }
}

static Variable *pending_of(Updater *updater, Variable *buffer) {
    for (int i = 0; i < updater->statistics.count; i++)
        if (updater->statistics.items[i].original == buffer)
            return updater->statistics.items[i].pending;
    const char *name =
        str_format(updater->arena, "%s (pending %d)", buffer->name, updater->statistics.count);
    Variable *pending = store_add_like(updater->scratch, name, buffer);
    PUSH(updater->arena, &updater->statistics, (Pending){buffer, pending});
    return pending;
}

void updater_accumulate(Updater *updater, TaskPass *pass, bool first) {
    Graph *graph = pass->container.graph;
    task_forward_for_loss(pass, updater->update);
    Place outer = graph_enter(graph, (Place){.phase = PHASE_LOSS});
    accumulate_gradients(updater, accumulate_loss(updater, &pass->container, first), first);
    graph_enter(graph, outer);
    for (int i = 0; i < graph->writes.count; i++) {
        Variable *buffer = graph->writes.items[i].variable;
        if (buffer->role != VARIABLE_BUFFER) continue;
        Variable *pending = pending_of(updater, buffer);
        graph_redirect_writes(graph, buffer, pending);
        if (!first && !buffer->once_a_step) graph_redirect_reads(graph, buffer, pending);
    }
    if (updater->moved.items->gradients->variables.count || failed(&graph->error)) return;
    instance_fail(updater->task->root, updater->task->settings->freeze.count ? "freeze" : "model",
                  &graph->error, "no parameter is left that the loss could move");
}

typedef struct {
    Graph *graph;
    double ema_decay;
    Tensor applies;
    BindingList writes; // made at the end, so that all reads see the state before the step
} Commit;

static void commit_value(Commit *commit, Variable *variable, Tensor value) {
    Tensor kept = k_where(commit->applies, value, k_read(commit->graph, variable));
    PUSH(commit->graph->arena, &commit->writes, (Binding){variable, kept});
}

static void move_average(Commit *commit, const Model *model, const Variable *variable,
                         Tensor value) {
    Variable *twin = model->average ? store_find(model->average, variable->name) : NULL;
    if (!twin) return;
    Tensor average = k_read(commit->graph, twin);
    commit_value(commit, twin,
                 k_add(average, k_mul_scalar(k_sub(value, average), 1 - commit->ema_decay)));
}

static Tensor gradient_norm(const Updater *updater, Graph *graph) {
    Tensor squares = k_scalar(graph, 0);
    for (int m = 0; m < updater->moved.count; m++) {
        VariableList gradients = updater->moved.items[m].gradients->variables;
        for (int i = 0; i < gradients.count; i++) {
            Place outer =
                graph_enter(graph, (Place){gradients.items[i]->name, .phase = PHASE_GRAD_NORM});
            Tensor sum = k_sum_all(k_square(k_read(graph, gradients.items[i])));
            graph_enter(graph, outer);
            squares = k_add(squares, sum);
        }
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
            return k_less(k_scalar(graph, update->limit), k_read(graph, updater->shares[i]));
    return NULL;
}

// One parameter at a time: nodes that are neighbours fuse into one pass over its memory.
static void commit_parameter(const Updater *updater, Commit *commit, Moved moved, Variable *total,
                             Tensor clip) {
    const Update *update = updater->update;
    Graph *graph = commit->graph;
    Variable *parameter = store_find(moved.model->store, total->name);
    OptimizerGroup group = selection_group(updater->task, moved.model, total->name);
    const Instance *optimizer = optimizer_for(update->optimizer, parameter);
    double lr = updater->schedule.lr;
    if (optimizer != update->optimizer && lr > 0)
        group.lr_scale *= optimizer_lr(optimizer, lr) / lr;
    graph_enter(graph, (Place){total->name, optimizer->component->name, .phase = PHASE_OPTIMIZER});
    Tensor gradient = k_read(graph, total);
    ParameterGradient entry = {parameter, clip ? k_mul(gradient, clip) : gradient, group.lr_scale,
                               group.weight_decay};
    Tensor momentum = updater->schedule.cycles_momentum ? k_read(graph, updater->momentum) : NULL;
    BindingList results = optimizer_step(optimizer, moved.optimizer_state, &entry, 1,
                                         k_read(graph, updater->lr), momentum);
    for (int i = 0; i < results.count; i++) {
        commit_value(commit, results.items[i].variable, results.items[i].value);
        if (results.items[i].variable == parameter)
            move_average(commit, moved.model, parameter, results.items[i].value);
    }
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
        Variable *weight = updater->weights[i].variable;
        if (updater->update->terms.items[i].name)
            PUSH(graph->arena, &parts, k_read(graph, updater->shares[i]));
        if (weight) PUSH(graph->arena, &parts, k_read(graph, weight));
    }
    PUSH(graph->arena, &parts, norm);
    if (updater->scaler) {
        PUSH(graph->arena, &parts, k_read(graph, updater->scaler->scale));
        parts.items[0] = k_where(loss_scaler_update(updater->scaler, loss, norm, finite),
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
    Tensor norm = gradient_norm(updater, graph), one = k_scalar(graph, 1), clip = NULL;
    Tensor scale = updater->scaler ? k_read(graph, updater->scaler->scale) : NULL;
    if (scale) norm = k_div(norm, scale);
    Tensor finite = all_finite(updater, norm), held_back = past_limit(updater, graph);
    Commit commit = {graph, settings->ema_decay, held_back ? k_less(held_back, finite) : finite};
    if (settings->clip_grad_norm) // as torch.nn.utils.clip_grad_norm_
        clip = k_minimum(k_div(k_scalar(graph, settings->clip_grad_norm), k_add_scalar(norm, 1e-6)),
                         one);
    if (scale) clip = k_div(clip ? clip : one, scale);
    for (int m = 0; m < updater->moved.count; m++) {
        Moved moved = updater->moved.items[m];
        for (int i = 0; i < moved.gradients->variables.count; i++)
            commit_parameter(updater, &commit, moved, moved.gradients->variables.items[i], clip);
    }
    for (int i = 0; i < updater->statistics.count; i++) {
        Pending statistic = updater->statistics.items[i];
        graph_enter(graph, (Place){statistic.original->name, .phase = PHASE_OPTIMIZER});
        Tensor value = k_read(graph, statistic.pending);
        commit_value(&commit, statistic.original, value);
        if (store_find(model->store, statistic.original->name) == statistic.original)
            move_average(&commit, model, statistic.original, value);
    }
    for (int i = 0; i < commit.writes.count; i++)
        k_write(commit.writes.items[i].variable, commit.writes.items[i].value);
    graph_enter(graph, (Place){.phase = PHASE_OPTIMIZER});
    write_report(updater, finite, held_back, norm);
}

void updater_add_keys(const Updater *updater, Row *row) {
    Arena *arena = updater->arena;
    const Update *update = updater->update;
    const char *prefix = update->name ? str_format(arena, "train/%s", update->name) : "train";
    PUSH(arena, row, (Scalar){str_format(arena, "%s/loss", prefix)});
    for (int i = 0; i < update->terms.count; i++) {
        const char *name = update->terms.items[i].name;
        const char *group = update->terms.items[i].is_measure ? "" : "loss/";
        if (name) PUSH(arena, row, (Scalar){str_format(arena, "%s/%s%s", prefix, group, name)});
        if (updater->weights[i].variable)
            PUSH(arena, row, (Scalar){str_format(arena, "%s/weight/%s", prefix, name)});
    }
    PUSH(arena, row, (Scalar){str_format(arena, "%s/grad_norm", prefix)});
    if (updater->scaler) PUSH(arena, row, (Scalar){str_format(arena, "%s/loss_scale", prefix)});
}

UpdateStatus updater_read(const Updater *updater, const float *report, Scalar *values) {
    UpdateStatus status = (UpdateStatus)report[0];
    for (int i = 1; i < updater->report->shape.dims[0] && status != UPDATE_NOT_FINITE; i++)
        values[i - 1].value = isfinite(report[i]) ? report[i] : NAN;
    const Scalar *share = values + 1;
    for (int i = 0; i < updater->update->terms.count && status == UPDATE_APPLIED; i++) {
        const LossTerm *term = &updater->update->terms.items[i];
        MovingWeight *weight = &updater->weights[i];
        if (term->balance_momentum)
            weight->magnitude = loss_next_magnitude(term, weight->magnitude, share->value);
        share += (term->name != NULL) + (weight->variable != NULL);
    }
    return status;
}

bool updater_needs_reports(const Updater *updater) {
    for (int i = 0; i < updater->update->terms.count; i++)
        if (updater->update->terms.items[i].balance_momentum) return true;
    return updater->update->limited;
}

void updater_sync(Updater *updater, State state) {
    Arena *arena = arena_new();
    const char *name = updater->update->name;
    const char *prefix = name ? str_format(arena, "%s_", name) : "";
    for (int i = 0; i < updater->moved.count; i++) {
        Moved moved = updater->moved.items[i];
        const char *owner = i ? str_format(arena, "%s_", moved.model->name) : prefix;
        state_tensors(state, str_format(arena, "%soptimizer", owner),
                      moved.optimizer_state->variables);
    }
    const json_t *saved = state_json(state, str_format(arena, "%sschedule", prefix),
                                     schedule_save(&updater->schedule));
    if (saved) schedule_restore(&updater->schedule, saved);
    for (int i = 0; i < updater->update->terms.count; i++) {
        const LossTerm *term = &updater->update->terms.items[i];
        if (!term->balance_momentum) continue;
        // A part for each, so that a term that is added on resuming starts fresh.
        State own = state_child(state, str_format(arena, "%sloss/%s", prefix, term->name));
        state_number(own, "magnitude", &updater->weights[i].magnitude);
    }
    arena_free(arena);
}
