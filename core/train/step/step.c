// Compiles and runs the plans of a training step.
#include "core/train/step/step.h"

#include "core/base/random.h"
#include "core/base/utf8.h"
#include "core/train/step/pareto.h"
#include "core/train/task/non_finite.h"

// Where an entry of the prepared container is kept between plans.
typedef struct {
    const char *key;
    Variable *variable;
} Prepared;

// Pieces of one kind have the same plan. The larger ones come first, by one row at most, and the
// last has the exchange with any other ranks.
enum { PIECE_FIRST = 1, PIECE_LARGE = 2, PIECE_EXCHANGING = 4, PIECE_KINDS = 8 };

typedef struct {
    int64_t start, size;
    int kind;
} Piece;

struct BatchPlans {
    Allotment allotment; // as it was when they were compiled; the same sizes may start elsewhere
    Feed *feed;
    LIST(Prepared) prepared;
    Plan *prepare;
    Plan **gradient; // [update][kind of piece]
    int64_t *flops;  // likewise
};

static Piece piece_at(const BatchPlans *plans, int64_t index) {
    int64_t rows = plans->allotment.own.count, count = plans->allotment.pieces;
    bool large = index < rows % count, exchanges = index == count - 1 && ranks_count() > 1;
    return (Piece){index * (rows / count) + min_i64(index, rows % count), rows / count + large,
                   (index == 0) * PIECE_FIRST + large * PIECE_LARGE + exchanges * PIECE_EXCHANGING};
}

Step *step_new(Arena *arena, const Task *task, Device *device, StepOptions options) {
    Step *step = NEW(arena, Step);
    uint64_t key = random_derive((uint64_t)task->settings->seed, str_hash("training"));
    *step = (Step){arena, task, device, options, clock_new(arena, key)};
    if (task->is_one_of_several) PUSH(arena, &step->keys, (Scalar){"train/loss"});
    for (int i = 0; i < task->updates.count; i++) {
        Updater *updater = updater_new(arena, task, task->updates.items[i], options.learners[i]);
        PUSH(arena, &step->updates, (StepUpdate){updater, .first_value = step->keys.count});
        updater_add_keys(updater, &step->keys);
        step->needs_outcomes |= updater_needs_reports(updater);
    }
    for (StepOutcome *outcome = step->outcomes; outcome < step->outcomes + 2; outcome++) {
        row_extend(arena, &outcome->values, step->keys);
        outcome->reports = NEW_ARRAY(arena, Delivery, step->updates.count);
        for (int i = 0; i < step->updates.count; i++)
            outcome->reports[i].data = NEW_ARRAY(arena, float, 1 + step->keys.count);
    }
    return step;
}

static Plan *compile(Step *step, const Graph *graph, VariableList summed, Error *error) {
    PlanOptions options = {step->options.recompute, summed};
    Plan *plan = plan_compile_with(step->arena, step->device, graph, options, error);
    if (plan) step->workspace_bytes = max_i64(step->workspace_bytes, plan_workspace_bytes(plan));
    return plan;
}

// An entry that needed no preparing stays where it was uploaded, and equal entries share a copy.
static Variable *keep_entry(Store *store, ContainerEntry entry) {
    Variable *uploaded = variable_behind(entry.value);
    if (uploaded) return uploaded;
    BindingList writes = entry.value->graph->writes;
    for (int i = 0; i < writes.count; i++)
        if (writes.items[i].value == entry.value) return writes.items[i].variable;
    return k_output(store, entry.key, entry.value);
}

static Plan *compile_prepare(Step *step, BatchPlans *plans, Error *error) {
    RowRange held = plans->allotment.held, own = plans->allotment.own;
    Graph *graph = graph_new(step->arena);
    graph_enter(graph, (Place){.phase = PHASE_BATCH});
    Store *store = store_new(step->arena, 0);
    TaskPass pass =
        feed_pass(plans->feed, step->clock, step->task, graph, true, step->options.pipeline);
    task_prepare(&pass);
    for (int i = 0; i < pass.container.entries.count; i++) {
        ContainerEntry *entry = &pass.container.entries.items[i];
        if (!entry->value->shape.rank) continue;
        if (own.count < held.count) entry->value = k_slice(entry->value, 0, own.first, own.count);
        PUSH(step->arena, &plans->prepared, (Prepared){entry->key, keep_entry(store, *entry)});
    }
    VariableList summed = {0};
    for (int i = 0; i < step->updates.count; i++) {
        updater_count(step->updates.items[i].updater, &pass.container);
        exchange_counts(step->updates.items[i].updater, plans->allotment, &summed);
    }
    step->batch_bytes +=
        (step->options.resident ? 0 : store_bytes(plans->feed->store)) + store_bytes(store);
    return compile(step, graph, summed, error);
}

// `is_part` is false for a graph that the other ranks do not run with this one.
static Graph *gradient_graph(const Step *step, const BatchPlans *plans, Updater *updater,
                             Piece piece, bool is_part) {
    Graph *graph = graph_new(step->arena);
    TaskPass pass = clock_pass(step->clock, step->task, graph, true);
    pass.holding = step->options.holding;
    pass.syncs_batch_norm = is_part && step->task->settings->ranks.sync_batch_norm;
    Place outer = graph_enter(graph, (Place){.phase = PHASE_BATCH});
    for (int i = 0; i < plans->prepared.count; i++) {
        Tensor value = k_read(graph, plans->prepared.items[i].variable);
        if (plans->allotment.pieces > 1)
            value = k_rows(value, k_read(graph, step->clock->first_row), piece.size);
        container_set(&pass.container, plans->prepared.items[i].key, value);
    }
    graph_enter(graph, outer);
    bool first = piece.kind & PIECE_FIRST;
    double sum_scale =
        is_part ? 1 : (double)plans->allotment.total / (double)plans->allotment.own.count;
    updater_accumulate(updater, &pass,
                       (PieceRole){first, first && (!is_part || ranks_lead()), sum_scale});
    return graph;
}

static bool compile_gradients(Step *step, BatchPlans *plans, int index, Error *error) {
    Updater *updater = step->updates.items[index].updater;
    for (int64_t i = 0; i < plans->allotment.pieces; i++) {
        Piece piece = piece_at(plans, i);
        int slot = index * PIECE_KINDS + piece.kind;
        if (plans->gradient[slot]) continue;
        Graph *graph = gradient_graph(step, plans, updater, piece, plans->allotment.is_part);
        VariableList summed = {0};
        if (piece.kind & PIECE_EXCHANGING)
            summed = exchange_results(updater, plans->allotment, graph);
        if (!(plans->gradient[slot] = compile(step, graph, summed, error))) return false;
        plans->flops[slot] = graph_flops(graph);
    }
    return true;
}

static bool compile_commit(Step *step, StepUpdate *update, Error *error) {
    if (update->commit) return true;
    if (update->updater->needs_pareto) {
        Graph *measuring = graph_new(step->arena);
        update->products = pareto_measure(update->updater, measuring);
        if (!(update->pareto = compile(step, measuring, (VariableList){0}, error))) return false;
    }
    Graph *graph = graph_new(step->arena);
    updater_commit(update->updater, graph);
    if (step->task->settings->ranks.average_every_steps)
        averaging_cover(&step->averaging, update->updater, graph);
    update->commit = compile(step, graph, (VariableList){0}, error);
    return update->commit;
}

static bool have_same_plans(Allotment a, Allotment b) {
    return a.total == b.total && a.own.count == b.own.count && a.pieces == b.pieces &&
           a.own.first - a.held.first == b.own.first - b.held.first;
}

static BatchPlans *plans_for(Step *step, Allotment allotment, Error *error) {
    for (int i = 0; i < step->batches.count; i++)
        if (have_same_plans(step->batches.items[i]->allotment, allotment))
            return step->batches.items[i];
    BatchPlans *plans = NEW(step->arena, BatchPlans);
    plans->allotment = allotment;
    plans->feed = step->options.resident
                      ? feed_from(step->arena, step->options.resident->feed, allotment.held.count)
                      : feed_new(step->arena, &step->task->batch, allotment.held.count);
    plans->gradient = NEW_ARRAY(step->arena, Plan *, step->updates.count * PIECE_KINDS);
    plans->flops = NEW_ARRAY(step->arena, int64_t, step->updates.count * PIECE_KINDS);
    if (!(plans->prepare = compile_prepare(step, plans, error))) return NULL;
    for (int i = 0; i < step->updates.count; i++)
        if (!compile_gradients(step, plans, i, error) ||
            !compile_commit(step, &step->updates.items[i], error))
            return NULL;
    PUSH(step->arena, &step->batches, plans);
    return plans;
}

static Allotment allot(const Step *step, int64_t batch_size) {
    return shares_allot(step->options.shares, batch_size, step->options.micro_batch_size);
}

bool step_compile(Step *step, int64_t batch_size, Error *error) {
    return plans_for(step, allot(step, batch_size), error) &&
           plans_for(step, shares_allot_most(step->options.shares, step->options.micro_batch_size),
                     error);
}

static bool set_clock(const Step *step, const StepOutcome *outcome, int64_t first_row,
                      Error *error) {
    return clock_set(step->clock, step->device, outcome->index, outcome->epoch, first_row, error);
}

static bool is_due(const StepUpdate *update, int64_t index) {
    return index % update->updater->update->period == 0;
}

static bool run_update(Step *step, const BatchPlans *plans, int which, StepOutcome *outcome,
                       Error *error) {
    const StepUpdate *update = &step->updates.items[which];
    const Updater *updater = update->updater;
    int64_t index = outcome->index;
    if (!updater_set_weights(updater, step->device, index, error)) return false;
    bool moves_clock =
        plans->allotment.pieces > 1 || plans->allotment.held.count > plans->allotment.own.count;
    for (int64_t i = 0; i < plans->allotment.pieces; i++) {
        Piece piece = piece_at(plans, i);
        if (moves_clock && !set_clock(step, outcome, piece.start, error)) return false;
        int slot = which * PIECE_KINDS + piece.kind;
        if (!plan_run(plans->gradient[slot], error)) return false;
        outcome->flops += plans->flops[slot];
    }
    if (update->pareto && (!plan_run(update->pareto, error) ||
                           !pareto_set_factors(updater, step->device, update->products, error)))
        return false;
    Rates rates = learner_rates(updater->learner, index);
    return scalar_set(step->device, updater->lr, rates.lr, error) &&
           scalar_set(step->device, updater->momentum, rates.momentum, error) &&
           plan_run(update->commit, error) &&
           device_send(step->device, updater->report, &outcome->reports[which], error);
}

static StepOutcome *begin_outcome(Step *step, const Batch *batch, int64_t index, int64_t epoch) {
    StepOutcome *outcome = &step->outcomes[step->runs++ % 2];
    step->uncollected++;
    outcome->ids.count = 0;
    for (int64_t i = 0; i < batch->size; i++)
        PUSH(step->arena, &outcome->ids, batch->ids[i]);
    *outcome = (StepOutcome){index,
                             epoch,
                             {batch->position, batch->size, outcome->ids.items},
                             .values = outcome->values,
                             .ids = outcome->ids,
                             outcome->reports};
    for (int i = 0; i < outcome->values.count; i++)
        outcome->values.items[i].value = NAN;
    return outcome;
}

bool step_run(Step *step, const Batch *batch, int64_t index, int64_t epoch, Error *error) {
    Resident *resident = step->options.resident;
    if (resident && !resident->is_filled &&
        !(resident->is_filled = feed_fill(resident->feed, step->device, resident->split, error)))
        return false;
    Allotment allotment = allot(step, batch->size);
    const BatchPlans *plans = plans_for(step, allotment, error);
    step->clock->rows_before = allotment.held.first;
    if (!plans || !feed_upload(plans->feed, step->device, batch, error) ||
        !clock_set(step->clock, step->device, index, epoch, 0, error) ||
        !plan_run(plans->prepare, error))
        return false;
    step->clock->rows_before = allotment.own.first;
    step->has_strayed = step->averaging.variables.count && ranks_count() > 1;
    StepOutcome *outcome = begin_outcome(step, batch, index, epoch);
    outcome->plans = plans;
    for (int i = 0; i < step->updates.count; i++)
        if (is_due(&step->updates.items[i], index) && !run_update(step, plans, i, outcome, error))
            return false;
    return true;
}

bool step_rejoin(Step *step, Error *error) {
    if (!step->has_strayed) return true;
    step->has_strayed = false;
    return averaging_run(&step->averaging, step->arena, step->device, error);
}

const StepOutcome *step_collect(Step *step, Error *error) {
    StepOutcome *outcome = &step->outcomes[(step->runs - step->uncollected--) % 2];
    for (int i = 0; i < step->updates.count; i++) {
        const StepUpdate *update = &step->updates.items[i];
        if (!is_due(update, outcome->index)) continue;
        if (!device_receive(step->device, &outcome->reports[i], error)) return NULL;
        UpdateStatus status = updater_read(update->updater, outcome->reports[i].data,
                                           &outcome->values.items[update->first_value]);
        outcome->backed_off |= status == UPDATE_SCALE_TOO_HIGH;
        outcome->held_back |= status == UPDATE_HELD_BACK;
        if (status == UPDATE_NOT_FINITE && !outcome->skipped) outcome->skipped = update->updater;
    }
    outcome->values.items[0].value =
        outcome->values.items[step->updates.items[0].first_value].value;
    return outcome;
}

// The weights are as they were before the step, so each piece goes wrong in the same way again.
const char *step_diagnose(Step *step, Arena *arena, const StepOutcome *outcome, Error *error) {
    const char *cause = NULL;
    for (int64_t i = 0; !cause && i < outcome->plans->allotment.pieces; i++) {
        Piece piece = piece_at(outcome->plans, i);
        piece.kind = PIECE_FIRST;
        const Graph *graph = gradient_graph(step, outcome->plans, outcome->skipped, piece, false);
        if (!set_clock(step, outcome, piece.start, error) ||
            !non_finite_cause(arena, step->device, graph, &cause, error))
            return NULL;
    }
    // A rank that steps alone may be the only one to have come here.
    bool asks = !step->task->settings->ranks.average_every_steps;
    Bytes *causes =
        asks ? ranks_gather_bytes(arena, bytes_of_text(cause ? cause : ""), error) : NULL;
    for (int rank = ranks_count() - 1; causes && rank >= 0; rank--)
        if (causes[rank].size) cause = (const char *)causes[rank].data;
    if (!cause)
        cause = asks || ranks_count() == 1
                    ? "the gradient's norm overflows"
                    : "another rank's rows go wrong, or the gradient's norm overflows";
    return failed(error) ? NULL : cause;
}
