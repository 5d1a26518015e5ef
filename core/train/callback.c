// Calls a run's callbacks, in the order of the config.
#include "core/train/callback.h"

const Kind callback_kind = {"callback", "watches a run and steers it"};

const char *const event_names[] = {EVENT_NAMES};

bool callbacks_open(Arena *arena, InstanceList instances, Progress *progress,
                    CallbackList *callbacks, Error *error) {
    for (int i = 0; i < instances.count; i++) {
        const CallbackType *type = instances.items[i]->type;
        Callback callback = {instances.items[i], arena_alloc(arena, type->memory_size)};
        if (!type->open(&callback, progress, error)) return false;
        PUSH(arena, callbacks, callback);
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

void callbacks_sync(CallbackList callbacks, Progress *progress, State state) {
    for (int i = 0; i < callbacks.count; i++) {
        Callback *callback = &callbacks.items[i];
        const CallbackType *type = callback->instance->type;
        State own = state_child(state_child(state, callback->instance->name), type->component.name);
        if (type->sync) type->sync(callback, progress, own);
    }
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
    if (str_starts_with(key, "val/") && !row_find(progress->logged, "val/loss"))
        error_hint(error, "the data has no validation split: set dataset.val_fraction, or monitor "
                          "train/loss");
    Arena *arena = arena_new();
    hint_nearest(error, key, row_keys(arena, progress->logged));
    arena_free(arena);
    return NULL;
}
