// Runs a task's step of generation, as often as the task asks.
#include "core/train/trained/generator.h"

#include "core/base/random.h"
#include "core/train/task/non_finite.h"

struct Generator {
    const Task *task;
    Device *device;
    GeneratorOptions options;
    Clock *clock;
    Variable *state, *labels, *result;
    Plan *plan;
    Array host_labels, samples;
};

Generator *generator_new(Arena *arena, const Task *task, Device *device, GeneratorOptions options,
                         Error *error) {
    Shape shape = shape_prepend(options.batch_size, task->generated_field->shape);
    Store *store = store_new(arena, 0);
    Generator *generator = NEW(arena, Generator);
    *generator = (Generator){task,
                             device,
                             options,
                             clock_new(arena, random_derive(options.seed, str_hash("generation"))),
                             .host_labels = array_new(arena, DTYPE_I32, SHAPE(options.batch_size)),
                             .samples = array_new(arena, DTYPE_F32, shape)};
    generator->state = store_add(store, (Variable){"state", DTYPE_F32, shape});
    generator->labels = store_add(store, (Variable){"label", DTYPE_I32, SHAPE(options.batch_size)});
    Graph *graph = graph_new(arena);
    TaskPass pass = clock_pass(generator->clock, task, graph, false);
    container_set(&pass.container, "input/label", k_read(graph, generator->labels));
    Tensor next = task->type->generate(&pass, k_read(graph, generator->state));
    k_write(generator->state, next);
    generator->result = k_output(store, "result", task_denormalize(task->generated_field, next));
    if (options.averaged) task_read_average(task, graph);
    generator->plan = plan_compile(arena, device, graph, error);
    return generator->plan ? generator : NULL;
}

int32_t generator_label(const Generator *generator, int64_t index) {
    const SampleField *labels = signature_find(&generator->task->inputs, "label");
    if (!labels) return -1;
    return generator->options.label < 0 ? (int32_t)(index % labels->num_classes)
                                        : generator->options.label;
}

bool generator_run(Generator *generator, int64_t first, Array *samples, Error *error) {
    Device *device = generator->device;
    for (int64_t i = 0; i < generator->options.batch_size; i++)
        array_set(generator->host_labels, i, generator_label(generator, first + i));
    if (!device_upload(device, generator->labels, generator->host_labels, error)) return false;
    for (int64_t step = 0; step < generator->task->generation_steps; step++)
        if (!clock_set(generator->clock, device, step, 0, first, error) ||
            !plan_run(generator->plan, error))
            return false;
    *samples = generator->samples;
    return device_download(device, generator->result, samples->data, error) &&
           (non_finite_index(*samples) < 0 ||
            fail(error, ERROR_RUN, "the model generates values that are not finite"));
}
