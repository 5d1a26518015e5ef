// Runs a trained model on inputs, and keeps what its task makes of the outputs.
#include "core/train/feed.h"
#include "core/train/non_finite.h"
#include "core/train/trained.h"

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
    return !wanted.count;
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
    task_set_field(&pass, "input", k_read(graph, store_find(predictor->feed->store, "input")));
    task_forward(&pass, NULL);
    task_postprocess(&pass, true);
    write_results(predictor, &pass, wanted);
    Tensor broken = k_sub(k_scalar(graph, 1), k_is_finite(container_get(&pass.container, "pred")));
    predictor->broken = k_output(store_new(arena, 0), "broken", k_sum_all(broken));
    predictor->plan = plan_compile(arena, trained->device, graph, error);
    return predictor->plan;
}

static bool allocate_results(Arena *arena, const Store *store, int64_t count, ArrayList *results,
                             Error *error) {
    for (int i = 0; i < store->variables.count; i++) {
        const Variable *variable = store->variables.items[i];
        Array array = {variable->dtype, shape_prepend(count, shape_tail(variable->shape))};
        array.data = arena_try_alloc(arena, (size_t)array_bytes(array));
        if (!array.data) {
            fail(error, ERROR_RUN, "there is no memory for `%s`, which takes %s", variable->name,
                 bytes_text(array_bytes(array)).text);
            return error_hint(error, "give fewer samples at a time");
        }
        PUSH(arena, results, (NamedArray){variable->name, array});
    }
    return true;
}

static bool check_tokens(Arena *arena, const Task *task, const Split *inputs, const Batch *batch,
                         Error *error) {
    int64_t limit = task->models.items[0]->token_count;
    Array tokens = batch->fields[0];
    int64_t count = limit ? shape_count(tokens.shape) : 0;
    for (int64_t i = 0; i < count; i++) {
        double token = array_get(tokens, i);
        if (token < 0 || token >= (double)limit)
            return fail(error, ERROR_DATA, "%s holds the token %.0f, and the model's are 0 to %lld",
                        inputs->locate(inputs, arena, batch->ids[i / (count / batch->size)], 0),
                        token, (long long)limit - 1);
    }
    return true;
}

static bool run_batch(const Trained *trained, const Predictor *predictor, const Split *inputs,
                      const Batch *batch, int64_t first, ArrayList results, Error *error) {
    Device *device = trained->device;
    double broken;
    if (!check_tokens(trained->arena, trained->task, inputs, batch, error) ||
        !feed_upload(predictor->feed, device, batch, error) || !plan_run(predictor->plan, error) ||
        !scalar_get(device, predictor->broken, &broken, error))
        return false;
    if (broken != 0)
        return non_finite_fail(device, predictor->graph, "the output `pred`", inputs, batch, error);
    for (int i = 0; i < results.count; i++) {
        Array array = results.items[i].array;
        char *row = (char *)array.data + first * (array_bytes(array) / inputs->count);
        if (!device_download(device, predictor->results->variables.items[i], row, error))
            return false;
    }
    return true;
}

bool trained_predict(Arena *arena, const Trained *trained, const Split *inputs, StringList wanted,
                     ArrayList *results, Error *error) {
    *results = (ArrayList){0};
    int64_t size = min_i64(trained->batch_size, inputs->count);
    Predictor predictor;
    if (!compile(trained, inputs, size, wanted, &predictor, error) ||
        !allocate_results(arena, predictor.results, inputs->count, results, error))
        return false;
    Arena *scratch = arena_new();
    Loader *loader =
        loader_for_evaluation(scratch, inputs, size, trained->task->settings->num_workers, error);
    for (int64_t done = 0; done < inputs->count && !failed(error); done += size) {
        const Batch *batch = loader_next(loader, error);
        if (batch && (batch->size == size ||
                      compile(trained, inputs, batch->size, wanted, &predictor, error)))
            run_batch(trained, &predictor, inputs, batch, done, *results, error);
    }
    arena_free(scratch);
    return !failed(error);
}
