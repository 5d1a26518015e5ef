// A plugin's callback.
#include "core/train/callback.h"

#include "core/base/log.h"
#include "core/plugin/adapter.h"

// It is kept in the manifest, as hex digits.
enum { MOST_STATE_BYTES = 1 << 16 };

typedef struct {
    KilnProgress shown;
    const Progress *progress;
    const Instance *instance;
} Call;

// An event that kiln.h lacks is not sent.
static const KilnEvent events[EVENT_COUNT] = {
    [EVENT_RUN_START] = KILN_EVENT_RUN_START,
    [EVENT_EPOCH_START] = KILN_EVENT_EPOCH_START,
    [EVENT_STEP_START] = KILN_EVENT_STEP_START,
    [EVENT_VALIDATION_START] = KILN_EVENT_VALIDATION_START,
    [EVENT_VALIDATION_END] = KILN_EVENT_VALIDATION_END,
    [EVENT_STEP_END] = KILN_EVENT_STEP_END,
    [EVENT_EPOCH_END] = KILN_EVENT_EPOCH_END,
    [EVENT_CHECKPOINT] = KILN_EVENT_CHECKPOINT,
    [EVENT_RUN_END] = KILN_EVENT_RUN_END,
};

static bool on_event(Callback *callback, Progress *progress, Error *error) {
    const Adapted *self = callback->instance->self;
    const KilnCallback *described = self->described;
    if (!events[progress->event]) return true;
    Call call = {{events[progress->event], progress->step, progress->total_steps, progress->epoch,
                  progress->run.folder},
                 progress,
                 callback->instance};
    if (!described->on_event(self->own, callback->memory, &call.shown, error_for_plugin(error)) ||
        failed(error))
        return adapter_blame(callback->instance, ERROR_RUN, error);
    progress->save |= call.shown.save;
    progress->stop |= call.shown.stop;
    return true;
}

double kiln_logged(const KilnProgress *progress, const char *key) {
    const Call *call = (const Call *)progress;
    const Scalar *logged = row_find(call->progress->row, key);
    if (!logged && call->progress->row.count && !row_find(call->progress->logged, key))
        log_warning("%s asks for %s, which the run never logs", call->instance->path, key);
    return logged ? logged->value : NAN;
}

static void sync(Callback *callback, Progress *progress, State state) {
    static const char digits[] = "0123456789abcdef";
    size_t size = ((const CallbackType *)callback->instance->type)->memory_size;
    uint8_t *bytes = callback->memory;
    Arena *arena = arena_new();
    char *text = arena_alloc(arena, 2 * size + 1);
    for (size_t i = 0; i < 2 * size; i++)
        text[i] = digits[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    const char *saved = json_string_value(state_json(state, "bytes", json_string(text)));
    arena_free(arena);
    if (!saved) return;
    if (strlen(saved) != 2 * size || saved[strspn(saved, digits)]) {
        log_warning("%s starts afresh, since its saved state has another size",
                    callback->instance->path);
        return;
    }
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)((strchr(digits, saved[2 * i]) - digits) << 4 |
                             (strchr(digits, saved[2 * i + 1]) - digits));
}

void kiln_add_callback(KilnPlugin *plugin, const KilnCallback *callback) {
    CallbackType type = {
        .memory_size = callback->state_size, .on = ON_EVERY_EVENT(on_event), .sync = sync};
    const char *omission = !callback->on_event ? "`on_event`"
                           : callback->state_size > MOST_STATE_BYTES
                               ? "a `state_size` of at most 64 KiB"
                               : NULL;
    adapter_add(plugin, &callback->component,
                (Adaptation){&callback_kind, &type, sizeof type, .omission = omission});
}
