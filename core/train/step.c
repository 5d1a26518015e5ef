// Compiles and runs the plans of a training step.
#include "core/train/step.h"

#include "core/base/random.h"
#include "core/train/non_finite.h"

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

Step *step_new(Arena *arena, const Task *task, Device *device, StepOptions options, Error *error) {
    Step *step = NEW(arena, Step);
    uint64_t key = random_derive((uint64_t)task->settings->seed, str_hash("training"));
    *step = (Step){arena, task, device, options, clock_new(arena, key)};
    for (int i = 0; i < task->updates.count; i++) {
        Updater *updater = updater_new(arena, task, task->updates.items[i], options.total_steps,
                                       options.steps_per_epoch, error);
        if (!updater) return NULL;
        PUSH(arena, &step->updates, (StepUpdate){updater, .first_value = step->values.count});
        updater_add_keys(updater, &step->values);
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
    step->batch_bytes += store_bytes(plans->feed->store) + store_bytes(store);
    return graph;
}

static Graph *gradient_graph(Arena *arena, const Step *step, const BatchPlans *plans,
                             Updater *updater, int64_t size, bool first) {
    Graph *graph = graph_new(arena);
    TaskPass pass = clock_pass(step->clock, step->task, graph, true);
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
    Graph *graph = graph_new(step->arena);
    updater_commit(update->updater, graph);
    update->commit = compile(step, graph, error);
    return update->commit;
}

static BatchPlans *plans_for(Step *step, int64_t size, Error *error) {
    for (int i = 0; i < step->batches.count; i++)
        if (step->batches.items[i]->feed->size == size) return step->batches.items[i];
    BatchPlans *plans = NEW(step->arena, BatchPlans);
    plans->feed = feed_new(step->arena, step->task->signature, size);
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

static bool set_clock(const Step *step, int64_t index, int64_t first_row, Error *error) {
    return clock_set(step->clock, step->device, index, index / step->options.steps_per_epoch,
                     first_row, error);
}

static bool run_update(Step *step, const BatchPlans *plans, int which, int64_t index,
                       Error *error) {
    const StepUpdate *update = &step->updates.items[which];
    const Updater *updater = update->updater;
    if (!updater_set_weights(updater, step->device, index, error)) return false;
    for (int64_t i = 0; i < plans->piece_count; i++) {
        Piece piece = piece_at(plans, i);
        if (plans->piece_count > 1 && !set_clock(step, index, piece.start, error)) return false;
        int slot = which * PIECE_KINDS + (int)piece.kind;
        if (!plan_run(plans->gradient[slot], error)) return false;
        step->flops += plans->flops[slot];
    }
    Rates rates = schedule_at(&updater->schedule, index);
    bool applied;
    if (!scalar_set(step->device, updater->lr, rates.lr, error) ||
        !scalar_set(step->device, updater->momentum, rates.momentum, error) ||
        !plan_run(update->commit, error) ||
        !updater_read(updater, step->device, &applied, &step->values.items[update->first_value],
                      error))
        return false;
    if (!applied && !step->skipped) step->skipped = update->updater;
    return true;
}

bool step_run(Step *step, const Batch *batch, int64_t index, Error *error) {
    const BatchPlans *plans = plans_for(step, batch->size, error);
    if (!plans || !feed_upload(plans->feed, step->device, batch, error) ||
        !set_clock(step, index, 0, error) || !plan_run(plans->prepare, error))
        return false;
    step->skipped = NULL;
    step->flops = 0;
    for (int i = 0; i < step->values.count; i++)
        step->values.items[i].value = NAN;
    for (int i = 0; i < step->updates.count; i++) {
        bool due = index % step->updates.items[i].updater->update->period == 0;
        if (due && !run_update(step, plans, i, index, error)) return false;
    }
    return true;
}

// The weights are as they were before the step, so each piece goes wrong in the same way again.
const char *step_diagnose(Step *step, Arena *arena, const Batch *batch, int64_t index,
                          Error *error) {
    const BatchPlans *plans = plans_for(step, batch->size, error);
    for (int64_t i = 0; plans && i < plans->piece_count; i++) {
        Piece piece = piece_at(plans, i);
        const Graph *graph =
            gradient_graph(step->arena, step, plans, step->skipped, piece.size, true);
        const char *cause;
        if (!set_clock(step, index, piece.start, error) ||
            !non_finite_cause(arena, step->device, graph, &cause, error))
            return NULL;
        if (cause) return cause;
    }
    return plans ? "the gradient's norm overflows" : NULL;
}

double step_lr(const Step *step, int64_t index) {
    return schedule_at(&step->updates.items[0].updater->schedule, index).lr;
}

void step_observe(Step *step, int64_t steps_done, Row row) {
    for (int i = 0; i < step->updates.count; i++) {
        Schedule *schedule = &step->updates.items[i].updater->schedule;
        const Scalar *seen = schedule->monitor ? row_find(row, schedule->monitor) : NULL;
        if (seen) schedule_observe(schedule, steps_done, seen->value);
    }
}

void step_sync(Step *step, State state) {
    for (int i = 0; i < step->updates.count; i++)
        updater_sync(step->updates.items[i].updater, state);
}
