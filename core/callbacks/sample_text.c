// Logs what a language model writes, and keeps it in the run's samples/. The draws are the same
// every time. A sample that cannot be made costs a warning, and not the run.
#include "core/base/log.h"
#include "core/callbacks/callbacks.h"
#include "core/train/trained/writer.h"

typedef struct {
    StringList prompts;
    bool chat;
    int64_t every_steps, every_epochs;
} SampleText;

static const Field fields[] = {
    FIELD_STRINGS(SampleText, prompts, "['']",
                  "each is continued, by the settings under generation"),
    FIELD_BOOL(SampleText, chat, false, "whether they are a user's messages"),
    FIELD_INT(SampleText, every_steps, null, "steps between samples", .min = 1),
    FIELD_INT(SampleText, every_epochs, null,
              "epochs between them; with neither, they come at each validation", .min = 1),
    {0},
};

typedef struct {
    Writer *writer;
    Completion *completions;
} Memory;

static bool open_callback(Callback *callback, Progress *progress, Error *error) {
    const SampleText *self = callback->instance->self;
    const Task *task = progress->run.task;
    Memory *memory = callback->memory;
    if (!self->prompts.count)
        return instance_fail(callback->instance, "prompts", error, "is empty");
    *memory = (Memory){writer_new(task->arena, task, self->chat, error),
                       NEW_ARRAY(task->arena, Completion, self->prompts.count)};
    DecoderOptions options = {min_i64(self->prompts.count, progress->run.batch_size),
                              .averaged = task_uses_average(task)};
    for (int i = 0; i < self->prompts.count && !failed(error); i++) {
        Completion *completion = &memory->completions[i];
        completion->number = (uint64_t)i;
        writer_prompt(memory->writer, NULL, self->prompts.items[i], &completion->prompt, error);
        options.longest = max_i64(options.longest, completion->prompt.count);
    }
    if (!failed(error) && writer_start(memory->writer, progress->run.device, options, error))
        return true;
    error_context(error, "%s", callback->instance->path);
    return error_hint(error, "remove it with %s=null", callback->instance->path);
}

static bool write_samples(Arena *arena, const Callback *callback, const Progress *progress,
                          Error *error) {
    const SampleText *self = callback->instance->self;
    const Memory *memory = callback->memory;
    decoder_forget(memory->writer->decoder);
    if (!writer_complete(memory->writer, arena, memory->completions, self->prompts.count, error))
        return false;
    Text all = {.arena = arena};
    for (int i = 0; i < self->prompts.count; i++) {
        const char *sample =
            str_format(arena, "%s%s%s", self->prompts.items[i], self->chat ? "\n" : "",
                       text_string(&memory->completions[i].text));
        text_printf(&all, "%s%s\n", i ? "\n---\n" : "", sample);
        log_info("sample: %s", json_line(arena, json_own(arena, json_from_text(sample))));
    }
    progress_log(progress,
                 (LogEntry){ENTRY_TEXT, .key = "samples/text", .text = text_string(&all)});
    return true;
}

static bool end_step(Callback *callback, Progress *progress, Error *error) {
    const SampleText *self = callback->instance->self;
    bool is_due = self->every_steps || self->every_epochs
                      ? progress_is_at(progress, self->every_steps, self->every_epochs)
                      : progress->validated;
    if (!is_due && progress->step < progress->total_steps && !progress->stop) return true;
    Arena *arena = arena_new();
    Error trouble = {0};
    if (!write_samples(arena, callback, progress, &trouble))
        log_warning("no samples at step %lld: %s", (long long)progress->step, trouble.message);
    arena_free(arena);
    return true;
}

const CallbackType sample_text_callback = {
    COMPONENT("sample_text", SampleText, fields,
              "logs text from a language model, and writes it to samples/"),
    .memory_size = sizeof(Memory),
    .open = open_callback,
    .on[EVENT_STEP_END] = end_step,
};
