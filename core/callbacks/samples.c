// Writes sheets of pictures to the run's samples/. They show the same inputs, or start from the
// same noise, every time. A sheet that cannot be made costs a warning, and not the run.
#include "core/base/log.h"
#include "core/callbacks/callbacks.h"
#include "core/train/trained/generator.h"
#include "core/train/views/comparison.h"
#include "core/train/views/pictures.h"

typedef struct {
    int64_t count, every_steps, every_epochs;
} Samples;

static const Field fields[] = {
    FIELD_INT(Samples, count, 16, "samples on a sheet", .min = 1, .max = 1024),
    FIELD_INT(Samples, every_steps, null, "steps between sheets", .min = 1),
    FIELD_INT(Samples, every_epochs, auto,
              "epochs between sheets; auto is 1, unless every_steps is set", .min = 1),
    {0},
};

typedef struct {
    int64_t count, batch_size;
    const Split *shown;
    Comparison *comparison; // either may be NULL
    Generator *generator;
} Memory;

static bool open_callback(Callback *callback, Progress *progress, Error *error) {
    Memory *memory = callback->memory;
    const Task *task = progress->run.task;
    bool compares = comparison_suits(task), generates = field_is_pictorial(task->generated_field);
    if (!compares && !generates) {
        instance_fail(callback->instance, NULL, error, "the task %s makes no pictures of this data",
                      task->type->component.name);
        if (task->signature->tokenizer) error_hint(error, "for text, use sample_text in its place");
        return error_hint(error, "remove it with %s=null", callback->instance->path);
    }
    int64_t count = ((const Samples *)callback->instance->self)->count;
    Showcase shown = compares ? showcase_of(&progress->run, count) : (Showcase){0};
    if (shown.split) count = shown.split->count;
    *memory = (Memory){count, even_batch_size(&progress->run, count), shown.split};
    bool averaged = task_uses_average(task);
    GeneratorOptions options = {memory->batch_size, (uint64_t)task->settings->seed, averaged, -1};
    if (generates)
        memory->generator = generator_new(task->arena, task, progress->run.device, options, error);
    if (!compares) return !failed(error);
    memory->comparison = comparison_new(task->arena, task, progress->run.device, memory->batch_size,
                                        averaged, error);
    return !failed(error);
}

// `loader` is NULL for generated samples.
static bool log_sheet(Arena *arena, const Memory *memory, Loader *loader, const Progress *progress,
                      Error *error) {
    int64_t batches = memory->count / memory->batch_size;
    Array all = {0}, part;
    for (int64_t i = 0; i < batches; i++) {
        const Batch *batch = loader ? loader_next(loader, error) : NULL;
        int64_t first = i * memory->batch_size;
        if (loader
                ? !batch || !comparison_run(memory->comparison, arena, batch, first, &part, error)
                : !generator_run(memory->generator, first, &part, error))
            return false;
        if (!i)
            all = array_new(arena, part.dtype,
                            shape_prepend(batches * part.shape.dims[0], shape_tail(part.shape)));
        memcpy((char *)all.data + i * array_bytes(part), part.data, (size_t)array_bytes(part));
    }
    Image sheet = pictures_sheet(arena, all, (int)(all.shape.dims[0] / memory->count));
    const char *key = loader ? "samples/predicted" : "samples/generated";
    progress_log(progress, (LogEntry){ENTRY_IMAGE, .key = key, .image = sheet});
    return true;
}

static bool end_step(Callback *callback, Progress *progress, Error *error) {
    const Samples *self = callback->instance->self;
    const Memory *memory = callback->memory;
    int64_t epochs = self->every_epochs || self->every_steps ? self->every_epochs : 1;
    if (progress->step < progress->total_steps && !progress->stop &&
        !progress_is_at(progress, self->every_steps, epochs))
        return true;
    Arena *arena = arena_new();
    Error trouble = {0};
    Loader *loader =
        memory->shown ? loader_for_evaluation(arena, memory->shown, memory->batch_size, 0, &trouble)
                      : NULL;
    if (loader) log_sheet(arena, memory, loader, progress, &trouble);
    if (memory->generator) log_sheet(arena, memory, NULL, progress, &trouble);
    if (failed(&trouble))
        log_warning("no samples at step %lld: %s", (long long)progress->step, trouble.message);
    arena_free(arena);
    return true;
}

const CallbackType samples_callback = {
    COMPONENT("samples", Samples, fields,
              "writes sheets of generated pictures, reconstructions or masks to samples/"),
    .memory_size = sizeof(Memory),
    .open = open_callback,
    .on[EVENT_STEP_END] = end_step,
};
