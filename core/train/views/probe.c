// Builds and runs the plan that gives a model's inner tensors.
#include "core/train/views/probe.h"

#include "core/nn/layer.h"
#include "core/train/task/feed.h"

enum { MOST_BYTES = 1 << 30 };

typedef struct {
    const Instance *instance;
    int64_t samples;
    StringList wanted; // that no mode has given yet
    StringList known;  // in the modes so far
} Search;

static Tensor find(const TaskPass *pass, const char *name) {
    const Container *container = &pass->container;
    Tensor value = container_find(container, str_format(container->graph->arena, "pred/%s", name));
    if (!value) value = container_find(container, name);
    for (int i = 0; i < pass->layers.count && !value; i++)
        if (name[0] && str_equal(pass->layers.items[i].path, name))
            value = pass->layers.items[i].value;
    return value;
}

static void note_names(const TaskPass *pass, StringList *known) {
    int keys = pass->container.entries.count;
    for (int i = 0; i < keys + pass->layers.count; i++) {
        const char *name = i < keys ? key_without_pred(pass->container.entries.items[i].key)
                                    : pass->layers.items[i - keys].path;
        if (name[0] && !strings_contain(*known, name))
            PUSH(pass->container.graph->arena, known, name);
    }
}

static int label_field(const Signature *signature) {
    int index = signature_index(signature, "target");
    const SampleField *field = index < 0 ? NULL : &signature->fields[index];
    return field && field->dtype == DTYPE_I32 && !field->shape.rank ? index : -1;
}

static void take_tensors(TensorProbe *probe, const TaskPass *pass, Search *search) {
    Arena *arena = pass->task->arena;
    StringList left = {0};
    for (int i = 0; i < search->wanted.count; i++) {
        const char *name = search->wanted.items[i];
        Tensor value = find(pass, name);
        StringList *list = value ? &probe->names : &left;
        PUSH(arena, list, name);
        if (value) k_output(probe->outputs, str_format(arena, "tensor %d", i), k_float(value));
    }
    search->wanted = left;
    note_names(pass, &search->known);
}

static bool add_probe(const RunParts *run, Search *search, ProbeList *probes, Error *error) {
    const Task *task = run->task;
    Arena *arena = task->arena;
    Showcase shown = showcase_of(run, search->samples);
    if (!shown.split)
        return instance_fail(search->instance, "tensors", error,
                             "the task %s has no fixed samples to run", task->type->component.name);
    TensorProbe probe = {.device = run->device,
                         shown.split,
                         label_field(task->signature),
                         clock_new(arena, 0),
                         feed_new(arena, task->signature, shown.batch_size),
                         store_new(arena, 0)};
    Graph *graph = graph_new(arena);
    TaskPass pass = feed_pass(probe.feed, probe.clock, task, graph, false, NULL);
    task_prepare(&pass);
    task_forward(&pass, task->updates.items[0]);
    task_postprocess(&pass, false);
    take_tensors(&probe, &pass, search);
    int64_t bytes = store_bytes(probe.outputs) * (shown.split->count / shown.batch_size);
    if (bytes > MOST_BYTES) {
        instance_fail(search->instance, "tensors", error, "they take %s for %lld samples",
                      bytes_text(bytes).text, (long long)shown.split->count);
        return error_hint(error, "lower %s.samples", search->instance->path);
    }
    if (!probe.names.count && !failed(&graph->error)) return true;
    if (!(probe.plan = plan_compile(arena, run->device, graph, error))) return false;
    PUSH(arena, probes, probe);
    return true;
}

ProbeList probes_new(const RunParts *run, const Instance *instance, StringList names,
                     int64_t samples, Error *error) {
    Search search = {instance, samples, names};
    ProbeList probes = {0};
    RunParts own = *run;
    for (int i = -1; i < run->modes.count && search.wanted.count; i++) {
        if (i >= 0) own.task = run->modes.items[i].task;
        if (i >= 0) own.dataset = run->modes.items[i].dataset;
        if ((i < 0 || own.task != run->task) && !add_probe(&own, &search, &probes, error))
            return probes;
    }
    if (!search.wanted.count) return probes;
    instance_fail(instance, "tensors", error, "%s is no tag, no layer and no key of the batch",
                  search.wanted.items[0]);
    hint_nearest(error, search.wanted.items[0], search.known);
    return probes;
}

Array *probe_run(const TensorProbe *probe, Arena *arena, Array *labels, Error *error) {
    VariableList outputs = probe->outputs->variables;
    int64_t size = probe->feed->size, batches = probe->samples->count / size;
    Array *all = NEW_ARRAY(arena, Array, outputs.count);
    for (int i = 0; i < outputs.count; i++) {
        Shape shape = outputs.items[i]->shape.rank ? outputs.items[i]->shape : SHAPE(1);
        shape.dims[0] *= batches;
        all[i] = array_new(arena, DTYPE_F32, shape);
    }
    if (probe->label_field >= 0) *labels = array_new(arena, DTYPE_I32, SHAPE(size * batches));
    Loader *loader = loader_for_evaluation(arena, probe->samples, size, 0, error);
    for (int64_t b = 0; b < batches; b++) {
        const Batch *batch = loader ? loader_next(loader, error) : NULL;
        if (!batch || !feed_upload(probe->feed, probe->device, batch, error) ||
            !clock_set(probe->clock, probe->device, 0, 0, b * size, error) ||
            !plan_run(probe->plan, error))
            return NULL;
        for (int i = 0; i < outputs.count; i++)
            if (!device_download(probe->device, outputs.items[i],
                                 (char *)all[i].data + b * variable_bytes(outputs.items[i]), error))
                return NULL;
        if (probe->label_field >= 0)
            memcpy((int32_t *)labels->data + b * size, batch->fields[probe->label_field].data,
                   (size_t)size * sizeof(int32_t));
    }
    return all;
}
