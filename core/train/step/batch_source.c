// Loads batches, and has a rollout collected before each first pass over it.
#include "core/train/step/batch_source.h"

// It pays only if the run comes to every sample.
static bool is_worth_keeping(const Settings *settings, const Split *split, const Device *device) {
    int64_t memory = device_own_memory(device), sample_bytes = 0;
    if (!memory || !split || !split->is_cheap || split->count > INT32_MAX ||
        (settings->max_steps && settings->max_steps < split->count / settings->batch_size))
        return false;
    for (int i = 0; i < split->signature->count; i++)
        sample_bytes += sample_field_bytes(&split->signature->fields[i]);
    return split->count <= settings_memory_limit(settings, memory) / 8 / max_i64(sample_bytes, 1);
}

// A worker would read ahead into a rollout that has yet to be collected.
static bool take_rollouts(BatchSource *source, const Task *task, Dataset *dataset, Error *error) {
    if (task->settings->num_workers > 0)
        return instance_fail(task->root, "num_workers", error,
                             "would do nothing, since the model makes its own data");
    Rollouts *rollouts = source->rollouts = task->type->open_rollouts(task, dataset, error);
    if (!rollouts) return false;
    dataset->splits[SPLIT_TRAIN] = rollouts->split;
    source->window = window_new(task->arena, rollouts->values);
    row_extend(task->arena, &source->keys, rollouts->values);
    row_extend(task->arena, &source->keys, rollouts->counters);
    return true;
}

static int64_t short_size(const BatchSource *source) {
    return source->split->count % source->shares.batch_size;
}

int64_t batch_source_most_rows(const BatchSource *source) {
    int64_t rest = short_size(source);
    return max_i64(source->shares.most, shares_divide(&source->shares, rest) ? 0 : rest);
}

static RowRange held_of_short(const BatchSource *source) {
    return shares_allot(&source->shares, short_size(source), 1).held;
}

void batch_source_follow_shares(BatchSource *source) {
    loader_hold(source->loader, shares_allot(&source->shares, source->shares.batch_size, 1).held,
                held_of_short(source));
}

BatchSource *batch_source_open(const Task *task, const Dataset *dataset, const Device *device,
                               Error *error) {
    const Settings *settings = task->settings;
    BatchSource *source = NEW(task->arena, BatchSource);
    Dataset drawn = *dataset;
    source->is_resident = is_worth_keeping(settings, drawn.splits[SPLIT_TRAIN], device);
    if (task->type->open_rollouts && !take_rollouts(source, task, &drawn, error)) return NULL;
    if (!(source->split = dataset_split(&drawn, "train", error))) return NULL;
    source->shares =
        shares_new(task, &dataset->pipeline, min_i64(settings->batch_size, source->split->count));
    LoaderOptions options = {settings->batch_size,
                             settings->shuffle,
                             settings->drop_last,
                             (uint64_t)settings->seed,
                             settings->num_workers,
                             source->is_resident,
                             source->shares.holds_all ? 0 : batch_source_most_rows(source)};
    if (!(source->loader = loader_for_training(task->arena, &drawn, options, error))) return NULL;
    batch_source_follow_shares(source);
    const Rollouts *rollouts = source->rollouts;
    source->steps_per_epoch = loader_batches_per_epoch(source->loader) *
                              (rollouts ? rollouts->passes * rollouts->per_epoch : 1);
    source->epochs = rollouts && rollouts->epochs ? rollouts->epochs : settings->num_epochs;
    return source;
}

// If one rank cannot read its rows, none takes the batch.
static const Batch *next_on_all_ranks(Loader *loader, Error *error) {
    LoaderPosition position = loader_position(loader);
    const Batch *batch = loader_next(loader, error);
    if (ranks_agree(error)) return batch;
    loader_seek(loader, position);
    return NULL;
}

const Batch *batch_source_next(BatchSource *source, Error *error) {
    static const Batch none;
    Rollouts *rollouts = source->rollouts;
    if (!rollouts) return next_on_all_ranks(source->loader, error);
    int64_t index = loader_position(source->loader).epoch / rollouts->passes;
    if (index >= source->collected) {
        rollouts->collect(rollouts, index, error);
        if (!ranks_agree(error)) return NULL;
        source->collected = index + 1;
        source->is_spent = false;
    }
    window_add(&source->window, rollouts->values, false, 0, 0);
    const Batch *batch = loader_next(source->loader, error);
    return batch && source->is_spent ? &none : batch;
}

void batch_source_abandon(BatchSource *source) {
    source->is_spent = true;
}

void batch_source_log(BatchSource *source, Arena *arena, Row *row) {
    if (!source->rollouts) return;
    window_close(&source->window, 0, arena, row);
    row_extend(arena, row, source->rollouts->counters);
}

static void sync_values(Row row, State state) {
    for (int i = 0; i < row.count; i++)
        state_number(state, row.items[i].key, &row.items[i].value);
}

void batch_source_sync(BatchSource *source, State state) {
    LoaderPosition position = loader_position(source->loader);
    state_int(state_child(state, "loader"), "epoch", &position.epoch);
    state_int(state_child(state, "loader"), "batch", &position.batch);
    if (state.source && !failed(state.error)) loader_seek(source->loader, position);
    if (!source->rollouts) return;
    state = state_child(state, "rollouts");
    state_int(state, "collected", &source->collected);
    state_bool(state, "spent", &source->is_spent);
    window_sync(&source->window, state_child(state, "window"));
    sync_values(source->rollouts->values, state);
    sync_values(source->rollouts->counters, state);
    source->rollouts->sync(source->rollouts, state);
}
