// Runs a trained model on inputs, and keeps what its task makes of the outputs.
#include "core/train/task/feed.h"
#include "core/train/task/non_finite.h"
#include "core/train/task/ports.h"
#include "core/train/trained/trained.h"

typedef struct {
    Feed *feed;
    Graph *graph;
    Plan *plan;
    Store *results;
    Variable *broken; // the number of outputs that are not finite
} Predictor;

static bool is_wanted(const Task *task, const char *name, StringList wanted) {
    for (int i = 0; i < wanted.count; i++)
        if (str_equal(name, wanted.items[i])) return true;
    InstanceList configured = task->settings->postprocessors;
    for (int i = 0; i < configured.count && wanted.count > 1; i++)
        if (str_equal(name, configured.items[i]->name)) return true;
    return !wanted.count || (wanted.count > 1 && strings_contain(ports_outputs(task), name));
}

static void write_results(const Predictor *predictor, const TaskPass *pass, StringList wanted) {
    for (int i = 0; i < pass->container.entries.count; i++) {
        ContainerEntry entry = pass->container.entries.items[i];
        if (!str_starts_with(entry.key, POST_PROCESSED)) continue;
        const char *name = entry.key + strlen(POST_PROCESSED);
        if (is_wanted(pass->task, name, wanted)) k_output(predictor->results, name, entry.value);
    }
}

static bool compile(const Trained *trained, const Split *inputs, int64_t size, StringList wanted,
                    Predictor *predictor, Error *error) {
    Arena *arena = trained->arena;
    const Task *task = trained->task;
    Graph *graph = graph_new(arena);
    *predictor = (Predictor){feed_new(arena, inputs->signature, size), graph,
                             .results = store_new(arena, 0)};
    TaskPass pass = task_pass(task, graph, false);
    for (int i = 0; i < task->inputs.count; i++)
        task_set_input(&pass, &task->inputs.fields[i],
                       k_read(graph, predictor->feed->store->variables.items[i]), true);
    task_forward(&pass, NULL);
    task_postprocess(&pass, true);
    write_results(predictor, &pass, wanted);
    Tensor broken = k_sub(k_scalar(graph, 1), k_is_finite(container_get(&pass.container, "pred")));
    predictor->broken = k_output(store_new(arena, 0), "broken", k_sum_all(broken));
    predictor->plan = plan_compile(arena, trained->device, graph, error);
    return predictor->plan;
}

// `least` is -1 for labels, which that stands for none of.
static bool check_range(Arena *arena, const Split *inputs, const Batch *batch, int field,
                        int64_t least, int64_t limit, Error *error) {
    Array values = batch->fields[field];
    int64_t count = limit ? shape_count(values.shape) : 0;
    for (int64_t i = 0; i < count; i++) {
        double value = array_get(values, i);
        if (value < (double)least || value >= (double)limit)
            return fail(error, ERROR_DATA, "%s holds the %s %.0f, and the model's are 0 to %lld",
                        inputs->locate(inputs, arena, batch->ids[i / (count / batch->size)], field),
                        least ? "label" : "token", value, (long long)limit - 1);
    }
    return true;
}

static bool check_bounds(Arena *arena, const Task *task, const Split *inputs, const Batch *batch,
                         Error *error) {
    for (int i = 0; i < task->inputs.count; i++) {
        const SampleField *field = &task->inputs.fields[i];
        int64_t misfit =
            field->low || field->is_text ? sample_field_misfit(field, batch->fields[i]) : -1;
        if (misfit >= 0)
            return fail(
                error, ERROR_DATA, "%s holds %s",
                inputs->locate(inputs, arena, batch->ids[misfit / shape_count(field->shape)], i),
                sample_field_misfit_text(field, batch->fields[i], misfit).text);
    }
    return true;
}

static bool run_batch(Arena *arena, const Trained *trained, const Predictor *predictor,
                      const Split *inputs, const Batch *batch, ArrayList *results, Error *error) {
    const Task *task = trained->task;
    Device *device = trained->device;
    int label = signature_index(&task->inputs, "label");
    double broken;
    if (!check_range(arena, inputs, batch, 0, 0, task->models.items[0]->token_count, error) ||
        (label >= 0 && !check_range(arena, inputs, batch, label, -1,
                                    task->inputs.fields[label].num_classes, error)) ||
        !check_bounds(arena, task, inputs, batch, error) ||
        !feed_upload(predictor->feed, device, batch, error) || !plan_run(predictor->plan, error) ||
        !scalar_get(device, predictor->broken, &broken, error))
        return false;
    if (broken != 0)
        return non_finite_fail(device, predictor->graph, "the output `pred`", inputs, batch, error);
    VariableList outputs = predictor->results->variables;
    for (int i = 0; i < outputs.count; i++) {
        PUSH(arena, results, (NamedArray){outputs.items[i]->name});
        if (!device_fetch(device, arena, outputs.items[i], &results->items[i].array, error))
            return false;
    }
    return true;
}

bool trained_predict_each(const Trained *trained, const Split *inputs, StringList wanted,
                          PredictionSink *sink, void *context, Error *error) {
    int64_t size = min_i64(trained->batch_size, inputs->count);
    Arena *arena = arena_new();
    Loader *loader =
        loader_for_evaluation(arena, inputs, size, trained->task->settings->num_workers, error);
    Predictor predictor = {0};
    for (int64_t done = 0; done < inputs->count && !failed(error); done += size) {
        const Batch *batch = loader_next(loader, error);
        if (!batch || ((!done || batch->size != size) &&
                       !compile(trained, inputs, batch->size, wanted, &predictor, error)))
            break;
        Arena *scratch = arena_new();
        ArrayList results = {0};
        if (run_batch(scratch, trained, &predictor, inputs, batch, &results, error))
            sink(context, results, done, error);
        arena_free(scratch);
    }
    arena_free(arena);
    return !failed(error);
}

typedef struct {
    Arena *arena;
    int64_t count;
    ArrayList *all;
} Collector;

static bool collect(void *context, ArrayList results, int64_t first, Error *error) {
    const Collector *collector = context;
    for (int i = 0; i < results.count; i++) {
        Array part = results.items[i].array;
        if (!first) {
            Array whole = {part.dtype, shape_prepend(collector->count, shape_tail(part.shape))};
            if (!(whole.data = arena_try_alloc(collector->arena, (size_t)array_bytes(whole)))) {
                fail(error, ERROR_RUN, "there is no memory for `%s`, which takes %s",
                     results.items[i].name, bytes_text(array_bytes(whole)).text);
                return error_hint(error, "give fewer samples at a time");
            }
            PUSH(collector->arena, collector->all, (NamedArray){results.items[i].name, whole});
        }
        memcpy(array_rows(collector->all->items[i].array, first, 0).data, part.data,
               (size_t)array_bytes(part));
    }
    return true;
}

bool trained_predict(Arena *arena, const Trained *trained, const Split *inputs, StringList wanted,
                     ArrayList *results, Error *error) {
    *results = (ArrayList){0};
    return trained_predict_each(trained, inputs, wanted, collect,
                                &(Collector){arena, inputs->count, results}, error);
}
