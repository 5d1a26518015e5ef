// Adds up sums and counts over the batches of a split.
#include "core/train/evaluator.h"

#include "core/base/random.h"
#include "core/metrics/metric.h"
#include "core/train/non_finite.h"

struct EvaluationPlan {
    Feed *feed;
    Graph *graph;
    Plan *plan;
};

typedef struct {
    double sum, count;
} Total;

static LossTermList terms_of(const Task *task) {
    return task->updates.items[0]->terms;
}

Row evaluator_keys(Arena *arena, const Task *task, const char *prefix) {
    Row row = {0};
    LossTermList terms = terms_of(task);
    PUSH(arena, &row, (Scalar){str_format(arena, "%s/loss", prefix)});
    for (int i = 0; i < terms.count; i++)
        if (terms.items[i].name)
            PUSH(arena, &row,
                 (Scalar){str_format(arena, "%s/loss/%s", prefix, terms.items[i].name)});
    for (int i = 0; i < task->metrics.count; i++) {
        const Instance *metric = task->metrics.items[i];
        const MetricType *type = metric->type;
        PUSH(arena, &row,
             (Scalar){str_format(arena, "%s/%s", prefix, metric->name),
                      .higher_is_better = type->higher_is_better});
    }
    return row;
}

// The tallies are the sum and the count of each term of the loss, then of each metric.
static void write_tally(Evaluator *evaluator, int index, Tally tally) {
    k_output(evaluator->tallies, str_format(evaluator->arena, "sum %d", index), tally.sum);
    k_output(evaluator->tallies, str_format(evaluator->arena, "count %d", index), tally.count);
}

static Graph *build_graph(Evaluator *evaluator, const Feed *feed) {
    const Task *task = evaluator->task;
    Graph *graph = graph_new(evaluator->arena);
    TaskPass pass = feed_pass(feed, evaluator->clock, task, graph, false);
    task_prepare(&pass);
    task_forward(&pass, NULL);
    LossTermList terms = terms_of(task);
    for (int i = 0; i < terms.count; i++) {
        Tally tally = {loss_sum(&terms.items[i], &pass.container)};
        tally.count = loss_count(&terms.items[i], &pass.container);
        write_tally(evaluator, i, tally);
    }
    for (int i = 0; i < task->metrics.count; i++)
        write_tally(evaluator, terms.count + i,
                    metric_tally(task->metrics.items[i], &pass.container, terms));

    const Model *model = task->models.items[0];
    for (int i = 0; evaluator->averaged && i < model->average->variables.count; i++) {
        Variable *twin = model->average->variables.items[i];
        graph_redirect_reads(graph, store_find(model->store, twin->name), twin);
    }
    return graph;
}

static EvaluationPlan *plan_for(Evaluator *evaluator, int64_t size, Error *error) {
    Arena *arena = evaluator->arena;
    for (int i = 0; i < evaluator->plans.count; i++)
        if (evaluator->plans.items[i]->feed->size == size) return evaluator->plans.items[i];
    if (!evaluator->clock) {
        uint64_t seed = (uint64_t)evaluator->task->settings->seed;
        evaluator->clock = clock_new(arena, random_derive(seed, str_hash("evaluation")));
        evaluator->tallies = store_new(arena, 0);
    }
    EvaluationPlan *plan = NEW(arena, EvaluationPlan);
    plan->feed = feed_new(arena, evaluator->signature, size);
    plan->graph = build_graph(evaluator, plan->feed);
    plan->plan = plan_compile(arena, evaluator->device, plan->graph, error);
    if (!plan->plan) return NULL;
    evaluator->workspace_bytes =
        max_i64(evaluator->workspace_bytes, plan_workspace_bytes(plan->plan));
    evaluator->batch_bytes += store_bytes(plan->feed->store);
    PUSH(arena, &evaluator->plans, plan);
    return plan;
}

bool evaluator_compile(Evaluator *evaluator, const Split *split, Error *error) {
    int64_t size = min_i64(evaluator->batch_size, split->count), rest = split->count % size;
    return plan_for(evaluator, size, error) && (!rest || plan_for(evaluator, rest, error));
}

static bool add_batch(Evaluator *evaluator, const Split *split, const Batch *batch, Total *totals,
                      Error *error) {
    Device *device = evaluator->device;
    const EvaluationPlan *plan = plan_for(evaluator, batch->size, error);
    if (!plan || !feed_upload(plan->feed, device, batch, error) || !plan_run(plan->plan, error))
        return false;
    VariableList tallies = evaluator->tallies->variables;
    for (int i = 0; i < tallies.count; i += 2) {
        Total part;
        if (!scalar_get(device, tallies.items[i], &part.sum, error) ||
            !scalar_get(device, tallies.items[i + 1], &part.count, error))
            return false;
        if (evaluator->require_finite && !isfinite(part.sum))
            return non_finite_fail(device, plan->graph, "the loss on `pred`", split, batch, error);
        totals[i / 2].sum += part.sum;
        totals[i / 2].count += part.count;
    }
    return true;
}

// A term that is summed, not averaged, is given per batch, on the scale that it has in training.
static void report(const Task *task, const Total *totals, int64_t samples, Scalar *results) {
    LossTermList terms = terms_of(task);
    Scalar *loss = results++;
    loss->value = 0;
    for (int i = 0; i < terms.count; i++) {
        double batches = (double)samples / (double)task->settings->batch_size;
        double divisor = terms.items[i].averaged ? totals[i].count : batches;
        double value = divisor != 0 ? totals[i].sum / divisor : 0;
        loss->value += terms.items[i].weight * value;
        if (terms.items[i].name) results++->value = value;
    }
    for (int i = 0; i < task->metrics.count; i++) {
        Total total = totals[terms.count + i];
        results++->value = metric_value(task->metrics.items[i], total.sum, total.count);
    }
}

bool evaluator_run(Evaluator *evaluator, const Split *split, int64_t step, int64_t epoch,
                   Row results, Error *error) {
    const Task *task = evaluator->task;
    if (!evaluator_compile(evaluator, split, error)) return false;
    Arena *arena = arena_new();
    Total *totals = NEW_ARRAY(arena, Total, terms_of(task).count + task->metrics.count);
    Loader *loader =
        loader_for_evaluation(arena, split, min_i64(evaluator->batch_size, split->count),
                              task->settings->num_workers, error);
    int64_t done = 0;
    while (loader && done < split->count && !(evaluator->stop && *evaluator->stop)) {
        const Batch *batch = loader_next(loader, error);
        if (!batch || !clock_set(evaluator->clock, evaluator->device, step, epoch, done, error) ||
            !add_batch(evaluator, split, batch, totals, error))
            break;
        done += batch->size;
    }
    if (done == split->count) report(task, totals, done, results.items);
    arena_free(arena);
    return done == split->count;
}
