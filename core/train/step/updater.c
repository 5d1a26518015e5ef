// Builds an update's loss and gradients.
#include "core/train/step/updater.h"

#include "core/graph/autodiff.h"
#include "core/losses/weighting.h"
#include "core/losses/weights.h"
#include "core/train/step/pareto.h"
#include "core/train/task/selection.h"

static TermState term_state(Updater *updater, int index) {
    Arena *arena = updater->arena;
    const LossTerm *term = &updater->update->terms.items[index];
    Store *scratch = updater->scratch;
    TermState state = {scalar_new(scratch, str_format(arena, "count %d", index)),
                       scalar_new(scratch, str_format(arena, "share %d", index))};
    if (loss_weight_moves(term))
        state.weight = scalar_new(scratch, str_format(arena, "weight %d", index));
    const char *name = term->name ? task_key(updater->task, NULL, term->name) : NULL;
    if (term->balance_momentum) state.magnitude = learner_magnitude(updater->learner, name);
    if (index >= updater->weighed) return state;
    state.factor = scalar_new(scratch, str_format(arena, "factor %d", index));
    const Model *variances = updater->learner->variances;
    if (variances && !(state.log_variance = store_find(variances->store, name)))
        state.log_variance =
            store_add(variances->store, (Variable){name, .role = VARIABLE_PARAMETER});
    return state;
}

Updater *updater_new(Arena *arena, const Task *task, const Update *update, Learner *learner) {
    Updater *updater = NEW(arena, Updater);
    *updater = (Updater){arena,
                         task,
                         update,
                         learner,
                         store_new(arena, 0),
                         .terms = NEW_ARRAY(arena, TermState, update->terms.count)};
    if (task->settings->loss_weighting && update->own_terms > 1)
        updater->weighed = update->own_terms;
    updater->needs_pareto = updater->weighed && !learner->variances;
    updater->lr = scalar_new(updater->scratch, "lr");
    updater->momentum = scalar_new(updater->scratch, "momentum");
    updater->loss = scalar_new(updater->scratch, "loss");
    for (int i = 0; i < update->terms.count; i++)
        updater->terms[i] = term_state(updater, i);
    return updater;
}

void updater_count(const Updater *updater, const Container *whole_batch) {
    LossTermList terms = updater->update->terms;
    for (int i = 0; i < terms.count; i++)
        k_write(updater->terms[i].count, loss_count(&terms.items[i], whole_batch));
}

bool updater_set_weights(const Updater *updater, Device *device, int64_t index, Error *error) {
    const Learner *learner = updater->learner;
    RunTime time = {(double)(index - learner->first_span->start), learner->schedule.steps_per_epoch,
                    learner->schedule.steps};
    for (int i = 0; i < updater->update->terms.count; i++) {
        const TermState *state = &updater->terms[i];
        if (!state->weight) continue;
        double value = loss_weight_at(&updater->update->terms.items[i], time,
                                      state->magnitude ? state->magnitude->value : 0);
        if (!scalar_set(device, state->weight, value, error)) return false;
    }
    return true;
}

static void accumulate(Variable *total, Tensor value, bool first) {
    Place outer = graph_enter(value->graph, value->place);
    k_write(total, first ? value : k_add(k_read(value->graph, total), value));
    graph_enter(value->graph, outer);
}

// The piece's part of a term, with its weight. It is logged without.
static Tensor accumulate_term(const Updater *updater, int index, const Container *container,
                              PieceRole role) {
    const LossTerm *term = &updater->update->terms.items[index];
    const TermState *state = &updater->terms[index];
    LossTerm unweighted = *term;
    unweighted.weight = 1;
    Tensor sum = loss_sum(term, container), count = k_read(container->graph, state->count);
    if (!term->averaged && role.sum_scale != 1) sum = k_mul_scalar(sum, role.sum_scale);
    Tensor share = loss_share(&unweighted, sum, count);
    if (term->name) accumulate(state->share, share, role.is_first);
    return state->weight ? k_mul(share, k_read(container->graph, state->weight))
                         : loss_share(term, sum, count);
}

// weight * (exp(-s) * loss + s), where only one piece of a batch has the second part.
static Tensor by_uncertainty(const Updater *updater, int index, Tensor weighted,
                             bool with_constants) {
    Graph *graph = weighted->graph;
    const TermState *state = &updater->terms[index];
    Tensor s = k_read(graph, state->log_variance), factor = k_exp(k_neg(s));
    k_write(state->factor, factor);
    Tensor weight = state->weight ? k_read(graph, state->weight)
                                  : k_scalar(graph, updater->update->terms.items[index].weight);
    return with_constants ? k_add(k_mul(weighted, factor), k_mul(weight, s))
                          : k_mul(weighted, factor);
}

// Returns what is differentiated, but for the terms that MGDA keeps `apart`.
static Tensor accumulate_loss(const Updater *updater, const Container *container, PieceRole role,
                              Tensor *apart) {
    Graph *graph = container->graph;
    Tensor loss = k_scalar(graph, 0), objective = loss;
    const LossScaler *scaler = updater->learner->scaler;
    for (int i = 0; i < updater->update->terms.count; i++) {
        Tensor weighted = accumulate_term(updater, i, container, role);
        if (updater->update->terms.items[i].is_measure) continue;
        loss = k_add(loss, weighted);
        if (!updater->weighed)
            objective = loss;
        else if (i >= updater->weighed)
            objective = k_add(objective, weighted);
        else if (updater->needs_pareto)
            apart[i] = scaler ? k_mul(weighted, k_read(graph, scaler->scale)) : weighted;
        else
            objective = k_add(objective, by_uncertainty(updater, i, weighted, role.has_constants));
    }
    accumulate(updater->loss, loss, role.is_first);
    return scaler ? k_mul(objective, k_read(graph, scaler->scale)) : objective;
}

static bool is_moved(const Updater *updater, const TaskPass *pass, const Model *model,
                     const Variable *variable) {
    if (variable->role != VARIABLE_PARAMETER || variable->frozen) return false;
    return model == updater->learner->variances ||
           (selection_is_moved(updater->task, model, updater->update, variable->name) &&
            !selection_is_held(updater->task, model, pass->holding, variable->name));
}

// The first graph finds which parameters the loss reaches, and later ones ask for those alone.
static void accumulate_gradients(Updater *updater, const TaskPass *pass, Tensor loss,
                                 const Tensor *apart, bool first) {
    Graph *graph = loss->graph;
    bool is_known = updater->reached.count;
    for (int m = 0; m < updater->learner->moved.count && !is_known; m++) {
        const Moved *moved = &updater->learner->moved.items[m];
        VariableList variables = moved->model->store->variables;
        for (int i = 0; i < variables.count; i++)
            if (is_moved(updater, pass, moved->model, variables.items[i]))
                PUSH(updater->arena, &updater->reached,
                     (Reached){variables.items[i], .owner = moved});
    }
    int count = updater->reached.count;
    Tensor *sources = NEW_ARRAY(graph->arena, Tensor, count),
           *sums = NEW_ARRAY(graph->arena, Tensor, count);
    for (int i = 0; i < count; i++) {
        sources[i] = k_read(graph, updater->reached.items[i].parameter);
        sums[i] = first ? NULL : k_read(graph, updater->reached.items[i].gradient);
    }
    if (count) k_add_gradients(loss, sources, count, sums);
    if (count && updater->needs_pareto) pareto_accumulate(updater, apart, sources, sums, first);
    updater->reached.count = 0;
    for (int i = 0; i < count; i++) {
        Reached own = updater->reached.items[i];
        if (!sums[i] && !is_known) PUSH(updater->arena, &updater->missed, own);
        if (!sums[i]) continue;
        if (!(own.gradient = store_find(own.owner->gradients, own.parameter->name)))
            own.gradient = store_add_like(own.owner->gradients, own.parameter->name, own.parameter);
        k_write(own.gradient, sums[i]);
        updater->reached.items[updater->reached.count++] = own;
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

static bool has_parameters(const Task *task) {
    VariableList variables = task->models.items[0]->store->variables;
    for (int i = 0; i < variables.count; i++)
        if (variables.items[i]->role == VARIABLE_PARAMETER && !variables.items[i]->frozen)
            return true;
    return false;
}

// One of several updates may sit out a stage.
static void check_idle(const Updater *updater, const Holding *holding, Error *error) {
    const Task *task = updater->task;
    if (failed(error) || (holding->cause && task->updates.count > 1)) return;
    const char *setting = task->settings->freeze.count ? "freeze" : task->mode ? "nodes" : "model";
    // With nothing frozen or held, a model that has parameters is not at fault.
    bool blames_loss = !holding->cause && str_equal(setting, "model") &&
                       instance_has(task->root, "loss") && has_parameters(task);
    if (blames_loss) setting = "loss";
    const char *owner = updater->update->owner;
    instance_fail(holding->cause ? holding->cause : task->root, holding->cause ? NULL : setting,
                  error, "no parameter is left that the loss could move%s%s%s%s",
                  owner ? " with " : "", owner ? owner : "",
                  task->is_one_of_several ? " in the mode " : "",
                  task->is_one_of_several ? task->mode : "");
    if (blames_loss)
        error_hint(error, "it must depend on pred with a gradient, which comparisons, argmax and "
                          "detach lack");
}

void updater_accumulate(Updater *updater, TaskPass *pass, PieceRole role) {
    Graph *graph = pass->container.graph;
    task_forward_for_loss(pass, updater->update);
    Place outer = graph_enter(graph, (Place){.phase = PHASE_LOSS});
    Tensor *apart = NEW_ARRAY(graph->arena, Tensor, updater->weighed + 1);
    Tensor loss = accumulate_loss(updater, &pass->container, role, apart);
    accumulate_gradients(updater, pass, loss, apart, role.is_first);
    graph_enter(graph, outer);
    for (int i = 0; i < graph->writes.count; i++) {
        Variable *buffer = graph->writes.items[i].variable;
        if (buffer->role != VARIABLE_BUFFER) continue;
        Variable *pending = pending_of(updater, buffer);
        graph_redirect_writes(graph, buffer, pending);
        if (!role.is_first && !buffer->once_a_step) graph_redirect_reads(graph, buffer, pending);
    }
    if (!updater->reached.count || updater->reached.items->owner != updater->learner->moved.items)
        check_idle(updater, pass->holding, &graph->error);
}
