// Compiles and runs the plans of a training step.
#include "core/train/step.h"

#include "core/base/random.h"
#include "core/train/non_finite.h"
#include "core/train/pareto.h"

// Where an entry of the prepared container is kept between plans.
typedef struct {
    const char *key;
    Variable *variable;
} Prepared;

// The pieces of a batch differ in size by one at most, and the larger ones come first.
typedef enum { PIECE_FIRST, PIECE_LARGE, PIECE_SMALL, PIECE_KINDS } PieceKind;

typedef struct {
    int64_t start, size;
    PieceKind kind;
} Piece;

struct BatchPlans {
    Feed *feed;
    int64_t piece_count;
    LIST(Prepared) prepared;
    Plan *prepare;
    Plan **gradient; // [update][PieceKind]
    int64_t *flops;  // likewise
};

static Piece piece_at(const BatchPlans *plans, int64_t index) {
    int64_t small = plans->feed->size / plans->piece_count;
    int64_t large_count = plans->feed->size % plans->piece_count;
    bool large = index < large_count;
    return (Piece){index * small + min_i64(index, large_count), small + large,
                   index == 0 ? PIECE_FIRST
                   : large    ? PIECE_LARGE
                              : PIECE_SMALL};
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

static Plan *compile(Step *step, const Graph *graph, Error *error) {
    PlanOptions options = {.recompute = step->options.recompute};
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

static Graph *prepare_graph(Step *step, BatchPlans *plans) {
    Graph *graph = graph_new(step->arena);
    graph_enter(graph, (Place){.phase = PHASE_BATCH});
    Store *store = store_new(step->arena, 0);
    TaskPass pass =
        feed_pass(plans->feed, step->clock, step->task, graph, true, step->options.pipeline);
    task_prepare(&pass);
    for (int i = 0; i < pass.container.entries.count; i++) {
        ContainerEntry entry = pass.container.entries.items[i];
        if (entry.value->shape.rank)
            PUSH(step->arena, &plans->prepared, (Prepared){entry.key, keep_entry(store, entry)});
    }
    for (int i = 0; i < step->updates.count; i++)
        updater_count(step->updates.items[i].updater, &pass.container);
    step->batch_bytes +=
        (step->options.resident ? 0 : store_bytes(plans->feed->store)) + store_bytes(store);
    return graph;
}

static Graph *gradient_graph(Arena *arena, const Step *step, const BatchPlans *plans,
                             Updater *updater, int64_t size, bool first) {
    Graph *graph = graph_new(arena);
    TaskPass pass = clock_pass(step->clock, step->task, graph, true);
    pass.holding = step->options.holding;
    Place outer = graph_enter(graph, (Place){.phase = PHASE_BATCH});
    for (int i = 0; i < plans->prepared.count; i++) {
        Tensor value = k_read(graph, plans->prepared.items[i].variable);
        if (plans->piece_count > 1)
            value = k_rows(value, k_read(graph, step->clock->first_row), size);
        container_set(&pass.container, plans->prepared.items[i].key, value);
    }
    graph_enter(graph, outer);
    updater_accumulate(updater, &pass, first);
    return graph;
}

static bool compile_update(Step *step, BatchPlans *plans, int index, Error *error) {
    StepUpdate *update = &step->updates.items[index];
    int64_t examples[] = {0, min_i64(1, plans->piece_count - 1), plans->piece_count - 1};
    for (int i = 0; i < COUNT_OF(examples); i++) {
        Piece piece = piece_at(plans, examples[i]);
        int slot = index * PIECE_KINDS + (int)piece.kind;
        if (plans->gradient[slot]) continue;
        const Graph *graph = gradient_graph(step->arena, step, plans, update->updater, piece.size,
                                            piece.kind == PIECE_FIRST);
        if (!(plans->gradient[slot] = compile(step, graph, error))) return false;
        plans->flops[slot] = graph_flops(graph);
    }
    if (update->commit) return true;
    if (update->updater->needs_pareto) {
        Graph *measuring = graph_new(step->arena);
        update->products = pareto_measure(update->updater, measuring);
        if (!(update->pareto = compile(step, measuring, error))) return false;
    }
    Graph *graph = graph_new(step->arena);
    updater_commit(update->updater, graph);
    update->commit = compile(step, graph, error);
    return update->commit;
}

static BatchPlans *plans_for(Step *step, int64_t size, Error *error) {
    for (int i = 0; i < step->batches.count; i++)
        if (step->batches.items[i]->feed->size == size) return step->batches.items[i];
    BatchPlans *plans = NEW(step->arena, BatchPlans);
    plans->feed = step->options.resident
                      ? feed_from(step->arena, step->options.resident->feed, size)
                      : feed_new(step->arena, &step->task->batch, size);
    plans->piece_count = ceil_div(size, min_i64(size, step->options.micro_batch_size));
    plans->gradient = NEW_ARRAY(step->arena, Plan *, step->updates.count * PIECE_KINDS);
    plans->flops = NEW_ARRAY(step->arena, int64_t, step->updates.count * PIECE_KINDS);
    plans->prepare = compile(step, prepare_graph(step, plans), error);
    if (!plans->prepare) return NULL;
    for (int i = 0; i < step->updates.count; i++)
        if (!compile_update(step, plans, i, error)) return NULL;
    PUSH(step->arena, &step->batches, plans);
    return plans;
}

bool step_compile(Step *step, int64_t batch_size, Error *error) {
    return plans_for(step, batch_size, error);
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
    for (int64_t i = 0; i < plans->piece_count; i++) {
        Piece piece = piece_at(plans, i);
        if (plans->piece_count > 1 && !set_clock(step, outcome, piece.start, error)) return false;
        int slot = which * PIECE_KINDS + (int)piece.kind;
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
    const BatchPlans *plans = plans_for(step, batch->size, error);
    if (!plans || !feed_upload(plans->feed, step->device, batch, error) ||
        !clock_set(step->clock, step->device, index, epoch, 0, error) ||
        !plan_run(plans->prepare, error))
        return false;
    StepOutcome *outcome = begin_outcome(step, batch, index, epoch);
    for (int i = 0; i < step->updates.count; i++)
        if (is_due(&step->updates.items[i], index) && !run_update(step, plans, i, outcome, error))
            return false;
    return true;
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
    const BatchPlans *plans = plans_for(step, outcome->batch.size, error);
    for (int64_t i = 0; plans && i < plans->piece_count; i++) {
        Piece piece = piece_at(plans, i);
        const Graph *graph =
            gradient_graph(step->arena, step, plans, outcome->skipped, piece.size, true);
        const char *cause;
        if (!set_clock(step, outcome, piece.start, error) ||
            !non_finite_cause(arena, step->device, graph, &cause, error))
            return NULL;
        if (cause) return cause;
    }
    return plans ? "the gradient's norm overflows" : NULL;
}
