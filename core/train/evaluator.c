// Adds up the tallies of the loss and the metrics over the batches of a split.
#include "core/train/evaluator.h"

#include "core/base/random.h"
#include "core/base/system.h"
#include "core/losses/weights.h"
#include "core/metrics/metric.h"
#include "core/train/non_finite.h"

struct EvaluationPlan {
    Feed *feed;
    Graph *graph;
    Plan *plan;
    LIST(Tally) tallies; // of each term of the loss, then of each metric
    Store *outputs;      // two for each tally
};

static LossTermList terms_of(const Task *task) {
    return task->updates.items[0]->terms;
}

static Row sample_keys(Arena *arena, const Task *task, const char *prefix) {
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
        if (metric_is_table(metric)) continue;
        PUSH(arena, &row,
             (Scalar){str_format(arena, "%s/%s", prefix, metric->name),
                      .higher_is_better = type->higher_is_better});
    }
    return row;
}

static int64_t trial_size(const Evaluator *evaluator, SplitId split) {
    int64_t own = evaluator->trial ? evaluator->trial->counts[split] : 0;
    return own && evaluator->trial_size ? evaluator->trial_size : own;
}

bool evaluator_start(Evaluator *evaluator, Error *error) {
    const Task *task = evaluator->task;
    Arena *arena = evaluator->workshop->arena;
    uint64_t seed = (uint64_t)task->settings->seed;
    evaluator->clock = clock_new(arena, random_derive(seed, str_hash("evaluation")));
    evaluator->clock->is_fixed = true;
    evaluator->tables = json_own(arena, json_object());
    if (task->type->open_trial)
        evaluator->trial =
            task->type->open_trial(task, evaluator->dataset, evaluator->workshop, error);
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        if (evaluator->dataset->splits[id])
            evaluator->keys[id] = sample_keys(arena, task, task_key(task, split_names[id], NULL));
        for (int i = 0; trial_size(evaluator, id) && i < evaluator->trial->keys.count; i++) {
            Scalar own = evaluator->trial->keys.items[i];
            own.key = str_format(arena, "%s/%s", split_names[id], own.key);
            PUSH(arena, &evaluator->keys[id], own);
        }
    }
    return !failed(error);
}

const char *evaluator_ranking_key(const Evaluator *evaluator, SplitId split) {
    Row keys = evaluator->keys[split];
    return keys.items[trial_size(evaluator, split) ? keys.count - evaluator->trial->keys.count : 0]
        .key;
}

int64_t evaluator_count(const Evaluator *evaluator, SplitId split) {
    int64_t tried = trial_size(evaluator, split);
    return tried ? tried : evaluator->dataset->splits[split]->count;
}

static void write_tally(Arena *arena, EvaluationPlan *plan, Tally tally) {
    k_output(plan->outputs, str_format(arena, "sum %d", plan->tallies.count), tally.sum);
    k_output(plan->outputs, str_format(arena, "count %d", plan->tallies.count), tally.count);
    PUSH(arena, &plan->tallies, tally);
}

static Graph *build_graph(Evaluator *evaluator, EvaluationPlan *plan) {
    const Task *task = evaluator->task;
    Arena *arena = evaluator->workshop->arena;
    Graph *graph = graph_new(arena);
    TaskPass pass = feed_pass(plan->feed, evaluator->clock, task, graph, false, NULL);
    task_prepare(&pass);
    task_forward(&pass, task->updates.items[0]);
    task_postprocess(&pass, false);
    LossTermList terms = terms_of(task);
    for (int i = 0; i < terms.count; i++) {
        Tally tally = {.sum = loss_sum(&terms.items[i], &pass.container)};
        tally.count = loss_count(&terms.items[i], &pass.container);
        write_tally(arena, plan, tally);
    }
    for (int i = 0; i < task->metrics.count; i++)
        write_tally(arena, plan, metric_tally(task->metrics.items[i], &pass.container, terms));
    if (evaluator->workshop->averaged) task_read_average(task, graph);
    return graph;
}

static EvaluationPlan *plan_for(Evaluator *evaluator, int64_t size, Error *error) {
    Arena *arena = evaluator->workshop->arena;
    for (int i = 0; i < evaluator->plans.count; i++)
        if (evaluator->plans.items[i]->feed->size == size) return evaluator->plans.items[i];
    EvaluationPlan *plan = NEW(arena, EvaluationPlan);
    plan->feed = feed_new(arena, &evaluator->dataset->signature, size);
    plan->outputs = store_new(arena, 0);
    plan->graph = build_graph(evaluator, plan);
    plan->plan = workshop_compile(evaluator->workshop, plan->graph, plan->outputs, error);
    if (!plan->plan) return NULL;
    evaluator->workshop->variable_bytes += store_bytes(plan->feed->store);
    PUSH(arena, &evaluator->plans, plan);
    return plan;
}

bool evaluator_compile(Evaluator *evaluator, SplitId id, Error *error) {
    const Split *split = evaluator->dataset->splits[id];
    if (!split) return true;
    int64_t size = min_i64(evaluator->workshop->batch_size, split->count),
            rest = split->count % size;
    return plan_for(evaluator, size, error) && (!rest || plan_for(evaluator, rest, error));
}

static bool add_batch(Evaluator *evaluator, const Split *split, const Batch *batch,
                      MetricTotal *totals, Error *error) {
    Device *device = evaluator->workshop->device;
    const EvaluationPlan *plan = plan_for(evaluator, batch->size, error);
    if (!plan || !feed_upload(plan->feed, device, batch, error) || !plan_run(plan->plan, error))
        return false;
    Arena *arena = arena_new();
    int term_count = terms_of(evaluator->task).count;
    Variable **outputs = plan->outputs->variables.items;
    for (int i = 0; i < plan->tallies.count && !failed(error); i++) {
        Array values[2];
        if (!device_fetch(device, arena, outputs[2 * i], &values[0], error) ||
            !device_fetch(device, arena, outputs[2 * i + 1], &values[1], error))
            break;
        if (i >= term_count) {
            metric_add(evaluator->task->metrics.items[i - term_count], &totals[i],
                       plan->tallies.items[i], values, error);
        } else {
            totals[i].sum += array_get(values[0], 0);
            totals[i].count += array_get(values[1], 0);
        }
        if (evaluator->require_finite && !isfinite(totals[i].sum))
            non_finite_fail(device, plan->graph, "the loss on `pred`", split, batch, error);
    }
    arena_free(arena);
    return !failed(error);
}

// A term that is summed, not averaged, is given per batch, on the scale that it has in training.
static void report(Evaluator *evaluator, const MetricTotal *totals, int64_t samples,
                   Scalar *results) {
    const Task *task = evaluator->task;
    LossTermList terms = terms_of(task);
    Scalar *loss = results++;
    loss->value = 0;
    for (int i = 0; i < terms.count; i++) {
        double batches = (double)samples / (double)task->settings->batch_size;
        double divisor = terms.items[i].averaged ? totals[i].count : batches;
        double value = divisor != 0 ? totals[i].sum / divisor : 0;
        loss->value += loss_settled_weight(&terms.items[i]) * value;
        if (terms.items[i].name) results++->value = value;
    }
    for (int i = 0; i < task->metrics.count; i++) {
        const Instance *metric = task->metrics.items[i];
        const MetricTotal *total = &totals[terms.count + i];
        if (!metric_is_table(metric)) {
            results++->value = metric_value(metric, total);
            continue;
        }
        int prefix = (int)(strrchr(loss->key, '/') - loss->key);
        const char *key = str_format(total->arena, "%.*s/%s", prefix, loss->key, metric->name);
        StringList names = task->target_field ? task->target_field->class_names : (StringList){0};
        json_object_set_new(evaluator->tables, key, metric_table(metric, total, names));
    }
}

static bool measure_samples(Evaluator *evaluator, const Split *split, int64_t step, int64_t epoch,
                            Scalar *results, Error *error) {
    const Task *task = evaluator->task;
    const Workshop *workshop = evaluator->workshop;
    Arena *arena = arena_new();
    int count = terms_of(task).count + task->metrics.count;
    MetricTotal *totals = NEW_ARRAY(arena, MetricTotal, count);
    for (int i = 0; i < count; i++)
        totals[i].arena = arena;
    Loader *loader =
        loader_for_evaluation(arena, split, min_i64(workshop->batch_size, split->count),
                              task->settings->num_workers, error);
    int64_t done = 0;
    while (loader && done < split->count && system_check_stop("the evaluation", error)) {
        const Batch *batch = loader_next(loader, error);
        if (!batch || !clock_set(evaluator->clock, workshop->device, step, epoch, done, error) ||
            !add_batch(evaluator, split, batch, totals, error))
            break;
        done += batch->size;
    }
    if (done == split->count) report(evaluator, totals, done, results);
    arena_free(arena);
    return done == split->count;
}

bool evaluator_run(Evaluator *evaluator, SplitId split, int64_t step, int64_t epoch, Row *results,
                   Error *error) {
    const Split *samples = evaluator->dataset->splits[split];
    Trial *trial = trial_size(evaluator, split) ? evaluator->trial : NULL;
    Row keys = evaluator->keys[split];
    if (!evaluator_compile(evaluator, split, error) ||
        (samples && !measure_samples(evaluator, samples, step, epoch, keys.items, error)) ||
        (trial && !trial->run(trial, split, trial_size(evaluator, split), error)))
        return false;
    int of_samples = keys.count - (trial ? trial->keys.count : 0);
    for (int i = 0; i < keys.count; i++) {
        if (i >= of_samples) keys.items[i].value = trial->keys.items[i - of_samples].value;
        if (i < of_samples || !isnan(keys.items[i].value))
            PUSH(evaluator->workshop->arena, results, keys.items[i]);
    }
    return true;
}
