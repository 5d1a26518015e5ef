// Runs the best model of a finished run over held-out samples, to find what it gets wrong. All its
// work comes after the last checkpoint, so it takes nothing from training.
#include "core/callbacks/mistakes.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/callbacks/callbacks.h"
#include "core/train/task/feed.h"

// Batches this small add little to the memory that the run has planned.
enum { LARGEST_BATCH = 32 };

typedef struct {
    int64_t max_samples;
    int count;
} Options;

static const Field fields[] = {
    FIELD_INT(Options, max_samples, 10000, "samples to look at, spread evenly over the split",
              .min = 1),
    FIELD_INT(Options, count, 24, "worst samples to keep", .min = 0, .max = 100),
    {0},
};

static const LossTerm *label_term(const Task *task) {
    return loss_label_term(task->updates.items[0]->terms, "target");
}

// Several yes-or-no labels for a sample have no one class to be confused with.
static bool can_be_judged(const Task *task) {
    return task->type->answers && (task->type->answers != ANSWERS_CLASS || label_term(task) ||
                                   shape_count(task->target_field->shape) == 1);
}

static SplitId split_of(const Dataset *dataset) {
    return dataset->splits[SPLIT_VAL] ? SPLIT_VAL : SPLIT_TEST;
}

static bool suits(const RunParts *run) {
    return can_be_judged(run->task) && run->dataset->splits[split_of(run->dataset)];
}

static bool open_callback(Callback *callback, Progress *progress, Error *error) {
    progress->wants_best |= suits(&progress->run);
    return true;
}

typedef struct {
    Device *device;
    Clock *clock;
    Feed *feed;
    Variable *pred, *probabilities; // the latter may be NULL
    int64_t class_count;
    Plan *plan; // NULL if the model's outputs do not answer the targets one for one
} Examiner;

static Examiner examiner_new(const RunParts *run, int64_t batch_size, Error *error) {
    const Task *task = run->task;
    Arena *arena = task->arena;
    Examiner self = {run->device, clock_new(arena, 0),
                     feed_new(arena, &run->dataset->signature, batch_size)};
    Graph *graph = graph_new(arena);
    TaskPass pass = feed_pass(self.feed, self.clock, task, graph, false, NULL);
    task_prepare(&pass);
    task_forward(&pass, task->updates.items[0]);
    task->type->interpret(&pass);
    Tensor scores = container_get(&pass.container, "pred");
    Tensor pred = container_get(&pass.container, POST_PROCESSED "pred");
    int64_t targets = shape_count(task->target_field->shape);
    if (failed(&graph->error) || shape_count(pred->shape) != batch_size * targets) return self;

    Store *outputs = store_new(arena, 0);
    self.pred = k_output(outputs, "pred", pred);
    if (task->type->answers != ANSWERS_NUMBERS)
        self.class_count = max_i64(2, shape_count(scores->shape) / shape_count(pred->shape));
    Tensor probabilities = container_find(&pass.container, POST_PROCESSED "prob");
    if (probabilities && shape_count(probabilities->shape) == batch_size * self.class_count)
        self.probabilities = k_output(outputs, "probabilities", probabilities);
    if (task_uses_average(task)) task_read_average(task, graph);
    self.plan = plan_compile(arena, run->device, graph, error);
    return self;
}

// Judges the batch's first `count` samples, which are the split's at `indices`.
static bool examine_batch(const Examiner *self, const Batch *batch, const int64_t *indices,
                          int64_t count, Mistakes *mistakes, Error *error) {
    Arena *arena = arena_new();
    Array targets = batch->fields[signature_index(mistakes->split->signature, "target")];
    Array pred, probabilities = {0};
    bool done = feed_upload(self->feed, self->device, batch, error) &&
                plan_run(self->plan, error) &&
                device_fetch(self->device, arena, self->pred, &pred, error) &&
                (!self->probabilities ||
                 device_fetch(self->device, arena, self->probabilities, &probabilities, error));
    for (int64_t i = 0; done && i < count; i++)
        mistakes_add(mistakes,
                     (Answer){indices[i], array_rows(pred, i, 1), array_rows(targets, i, 1),
                              probabilities.data ? array_rows(probabilities, i, 1) : (Array){0}});
    arena_free(arena);
    return done;
}

// The last batch is filled up with the first sample, so that one plan serves all.
static bool examine(const Examiner *self, int64_t count, int workers, Mistakes *mistakes,
                    Error *error) {
    Arena *arena = mistakes->arena;
    int64_t size = self->feed->size, padded = round_up(count, size);
    int64_t *indices = NEW_ARRAY(arena, int64_t, padded);
    for (int64_t i = 0; i < count; i++)
        indices[i] = i * mistakes->split->count / count;
    Loader *loader = loader_for_evaluation(
        arena, split_subset(arena, mistakes->split, indices, padded), size, workers, error);
    if (!loader || !clock_set(self->clock, self->device, mistakes->step, 0, 0, error)) return false;
    for (int64_t done = 0; done < count; done += size) {
        const Batch *batch =
            system_check_stop("the search", error) ? loader_next(loader, error) : NULL;
        if (!batch || !examine_batch(self, batch, indices + done, min_i64(size, count - done),
                                     mistakes, error))
            return false;
    }
    return true;
}

static void conclude(Callback *callback, const Progress *progress) {
    const Options *options = callback->instance->self;
    const RunParts *run = &progress->run;
    if (!suits(run)) return;
    const Task *task = run->task;
    SplitId id = split_of(run->dataset);
    int64_t count = min_i64(options->max_samples, run->dataset->splits[id]->count);
    Error trouble = {0};
    Examiner examiner =
        examiner_new(run, min_i64(min_i64(LARGEST_BATCH, run->batch_size), count), &trouble);
    Mistakes mistakes = {.arena = arena_new(),
                         .split = run->dataset->splits[id],
                         .split_name = split_names[id],
                         .step = progress->best.step ? progress->best.step : progress->step,
                         .class_count = examiner.class_count,
                         .class_names = task->target_field->class_names,
                         .ignored_label = label_term(task) ? label_term(task)->ignore_index : -1,
                         .most_kept = options->count};
    if (examiner.plan &&
        examine(&examiner, count, task->settings->num_workers, &mistakes, &trouble))
        mistakes_save(&mistakes, run->folder, &trouble);
    arena_free(mistakes.arena);
    if (failed(&trouble)) log_warning("the report lacks the model's mistakes: %s", trouble.message);
}

const CallbackType mistakes_callback = {
    COMPONENT("mistakes", Options, fields,
              "saves the confusion matrix and the worst samples of a finished run, for its report"),
    .open = open_callback,
    .conclude = conclude,
};
