// Adds up the tallies of the loss and the metrics over the batches of a split.
#include "core/train/evaluator.h"

#include "core/base/random.h"
#include "core/base/system.h"
#include "core/losses/weights.h"
#include "core/metrics/metric.h"
#include "core/train/task/non_finite.h"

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

// Of an output, among the values that a plan leaves: they stay aligned for any type.
static int64_t room_for(const Variable *output) {
    return round_up(variable_bytes(output), sizeof(double));
}

static bool run_rows(Evaluator *evaluator, const Batch *batch, uint8_t *values, Error *error) {
    Device *device = evaluator->workshop->device;
    const EvaluationPlan *plan = plan_for(evaluator, batch->held.count, error);
    if (!plan || !feed_upload(plan->feed, device, batch, error) || !plan_run(plan->plan, error))
        return false;
    VariableList outputs = plan->outputs->variables;
    for (int i = 0; i < outputs.count; values += room_for(outputs.items[i++]))
        if (!device_download(device, outputs.items[i], values, error)) return false;
    return true;
}

// A pass over a split, in which the ranks take turns. Each adds up the tallies of all, in the order
// of the samples.
typedef struct {
    const Split *split;
    int64_t turn_size;
    MetricTotal *totals;
    size_t room;        // for a turn's values
    uint8_t *own, *all; // those of this rank, and of each
} Round;

static bool add_rows(Evaluator *evaluator, const Round *round, const Batch *batch, int rank,
                     Error *error) {
    int64_t count = loader_turn(batch->size, round->turn_size, rank).count;
    const EvaluationPlan *plan = count ? plan_for(evaluator, count, error) : NULL;
    int term_count = terms_of(evaluator->task).count;
    uint8_t *next = round->all + (size_t)rank * round->room;
    for (int i = 0; plan && i < plan->tallies.count && !failed(error); i++) {
        MetricTotal *total = &round->totals[i];
        Array values[2];
        for (int j = 0; j < 2; j++) {
            const Variable *output = plan->outputs->variables.items[2 * i + j];
            values[j] = (Array){output->dtype, output->shape, next};
            next += room_for(output);
        }
        if (i >= term_count) {
            metric_add(evaluator->task->metrics.items[i - term_count], total,
                       plan->tallies.items[i], values, error);
        } else {
            total->sum += array_get(values[0], 0);
            total->count += array_get(values[1], 0);
        }
        if (evaluator->require_finite && !isfinite(total->sum))
            non_finite_fail(evaluator->workshop->device, plan->graph, "the loss on `pred`",
                            round->split, batch, error);
    }
    return !failed(error);
}

static bool add_batch(Evaluator *evaluator, const Round *round, Loader *loader, int64_t step,
                      int64_t epoch, Error *error) {
    const Batch *batch =
        system_check_stop("the evaluation", error) ? loader_next(loader, error) : NULL;
    if (batch && batch->held.count) {
        int64_t first =
            batch->position.batch * round->turn_size * ranks_count() + batch->held.first;
        if (clock_set(evaluator->clock, evaluator->workshop->device, step, epoch, first, error))
            run_rows(evaluator, batch, round->own, error);
    }
    if (!ranks_agree(error) || !batch || !ranks_gather(round->own, round->room, round->all, error))
        return false;
    for (int rank = 0; rank < ranks_count(); rank++)
        if (!add_rows(evaluator, round, batch, rank, error)) return false;
    return true;
}

static bool open_round(Evaluator *evaluator, Arena *arena, Round *round, Error *error) {
    round->turn_size = min_i64(evaluator->workshop->batch_size, round->split->count);
    const EvaluationPlan *plan = ranks_take_least(&round->turn_size, error)
                                     ? plan_for(evaluator, round->turn_size, error)
                                     : NULL;
    if (!plan) return false;
    round->totals = NEW_ARRAY(arena, MetricTotal, plan->tallies.count);
    for (int i = 0; i < plan->tallies.count; i++)
        round->totals[i].arena = arena;
    for (int i = 0; i < plan->outputs->variables.count; i++)
        round->room += (size_t)room_for(plan->outputs->variables.items[i]);
    round->all = arena_alloc(arena, round->room * (size_t)ranks_count());
    round->own = round->all + (size_t)ranks_own() * round->room;
    return true;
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
    Arena *arena = arena_new();
    Round round = {split};
    Loader *loader = open_round(evaluator, arena, &round, error)
                         ? loader_for_turns(arena, split, round.turn_size,
                                            evaluator->task->settings->num_workers, error)
                         : NULL;
    bool done = loader;
    for (int64_t i = 0; done && i < loader_batches_per_epoch(loader); i++)
        done = add_batch(evaluator, &round, loader, step, epoch, error);
    if (done) report(evaluator, round.totals, split->count, results);
    arena_free(arena);
    return done;
}

static bool run_trial(Trial *trial, SplitId split, int64_t count, Error *error) {
    if (trial->is_collective || ranks_lead()) trial->run(trial, split, count, error);
    return ranks_agree(error) && row_broadcast(trial->keys, error);
}

bool evaluator_run(Evaluator *evaluator, SplitId split, int64_t step, int64_t epoch, Row *results,
                   Error *error) {
    const Split *samples = evaluator->dataset->splits[split];
    Trial *trial = trial_size(evaluator, split) ? evaluator->trial : NULL;
    Row keys = evaluator->keys[split];
    if (!evaluator_compile(evaluator, split, error) ||
        (samples && !measure_samples(evaluator, samples, step, epoch, keys.items, error)) ||
        (trial && !run_trial(trial, split, trial_size(evaluator, split), error)))
        return false;
    int of_samples = keys.count - (trial ? trial->keys.count : 0);
    for (int i = 0; i < keys.count; i++) {
        if (i >= of_samples) keys.items[i].value = trial->keys.items[i - of_samples].value;
        if (i < of_samples || !isnan(keys.items[i].value))
            PUSH(evaluator->workshop->arena, results, keys.items[i]);
    }
    return true;
}
