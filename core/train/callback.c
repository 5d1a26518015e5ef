// Calls a run's callbacks, in the order of the config.
#include "core/train/callback.h"

const Kind callback_kind = {"callback", "watches a run and steers it"};

const char *const event_names[] = {EVENT_NAMES};

bool callbacks_open(Arena *arena, InstanceList instances, Progress *progress,
                    CallbackList *callbacks, Error *error) {
    for (int i = 0; i < instances.count; i++) {
        const CallbackType *type = instances.items[i]->type;
        PUSH(arena, callbacks,
             (Callback){instances.items[i], arena_alloc(arena, type->memory_size)});
    }
    // Those that measure come first, since others may monitor their keys.
    for (int round = 0; round < 2; round++)
        for (Callback *own = callbacks->items; own < callbacks->items + callbacks->count; own++) {
            const CallbackType *type = own->instance->type;
            if (type->open && round == (type->measure ? 0 : 1) && !type->open(own, progress, error))
                return false;
        }
    return true;
}

bool callbacks_tell(CallbackList callbacks, Event event, Progress *progress, Error *error) {
    progress->event = event;
    for (int i = 0; i < callbacks.count; i++) {
        const CallbackType *type = callbacks.items[i].instance->type;
        if (type->on[event] && !type->on[event](&callbacks.items[i], progress, error)) return false;
    }
    return true;
}

bool callbacks_measure(CallbackList callbacks, Progress *progress, Error *error) {
    for (int i = 0; i < progress->measured.count; i++)
        progress->measured.items[i].value = NAN;
    for (int i = 0; i < callbacks.count; i++) {
        const CallbackType *type = callbacks.items[i].instance->type;
        if (type->measure && !type->measure(&callbacks.items[i], progress, error)) return false;
    }
    return true;
}

void callbacks_conclude(CallbackList callbacks, const Progress *progress) {
    for (int i = 0; i < callbacks.count; i++) {
        const CallbackType *type = callbacks.items[i].instance->type;
        if (type->conclude) type->conclude(&callbacks.items[i], progress);
    }
}

void callbacks_sync(CallbackList callbacks, Progress *progress, State state) {
    for (int i = 0; i < callbacks.count; i++) {
        Callback *callback = &callbacks.items[i];
        const CallbackType *type = callback->instance->type;
        State own = state_child(state_child(state, callback->instance->name), type->component.name);
        if (type->sync) type->sync(callback, progress, own);
    }
}

void progress_announce(Progress *progress, const char *key) {
    if (row_find(progress->measured, key)) return;
    PUSH(progress->run.task->arena, &progress->measured, (Scalar){key});
    PUSH(progress->run.task->arena, &progress->logged, (Scalar){key});
}

void progress_measure(Progress *progress, const char *key, double value) {
    Row row = progress->measured;
    row.items[row_find(row, key) - row.items].value = isfinite(value) ? value : NAN;
}

void progress_log(const Progress *progress, LogEntry entry) {
    entry.step = progress->step;
    entry.epoch = progress->epoch;
    entry.time = progress->seconds;
    journal_add(progress->run.journal, entry);
}

bool progress_is_at(const Progress *progress, int64_t steps, int64_t epochs) {
    return (steps && progress->step % steps == 0) ||
           (epochs && progress->epoch_ended && progress->epoch % epochs == 0);
}

const Scalar *progress_require_key(const Progress *progress, const char *key,
                                   const Instance *instance, Error *error) {
    const Scalar *found = row_find(progress->logged, key);
    if (found) return found;
    instance_fail(instance, "monitor", error, "the run logs no %s", key);
    if (str_starts_with(key, "val/") && !progress->run.dataset->splits[SPLIT_VAL] &&
        !progress->run.task->type->open_trial)
        error_hint(error, "the data has no validation split: set dataset.val_fraction, or monitor "
                          "train/loss");
    Arena *arena = arena_new();
    hint_nearest(error, key, row_keys(arena, progress->logged));
    arena_free(arena);
    return NULL;
}

int64_t even_batch_size(const RunParts *run, int64_t count) {
    int64_t size = min_i64(count, run->batch_size);
    while (count % size)
        size--;
    return size;
}

Showcase showcase_of(const RunParts *run, int64_t count) {
    const Split *const *splits = run->dataset->splits;
    const Split *split = splits[splits[SPLIT_VAL] ? SPLIT_VAL : SPLIT_TRAIN];
    if (!split) return (Showcase){0};
    count = min_i64(count, split->count);
    int64_t *indices = NEW_ARRAY(run->task->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        indices[i] = i * split->count / count;
    return (Showcase){split_subset(run->task->arena, split, indices, count),
                      even_batch_size(run, count)};
}
