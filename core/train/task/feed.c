// Declares and fills the inputs of plans.
#include "core/train/task/feed.h"

#include "core/base/random.h"

Variable *variable_behind(Tensor x) {
    BindingList reads = x->graph->reads;
    for (int i = 0; i < reads.count; i++)
        if (reads.items[i].value == x) return reads.items[i].variable;
    return NULL;
}

Variable *scalar_new(Store *store, const char *name) {
    return store_add(store, (Variable){.name = name, .dtype = DTYPE_F32});
}

bool scalar_set(Device *device, Variable *variable, double value, Error *error) {
    return device_upload(device, variable, (Array){DTYPE_F32, .data = &(float){(float)value}},
                         error);
}

bool scalar_get(Device *device, Variable *variable, double *value, Error *error) {
    float result = 0;
    bool done = device_download(device, variable, &result, error);
    *value = result;
    return done;
}

Clock *clock_new(Arena *arena, uint64_t key) {
    Store *store = store_new(arena, 0);
    Clock *clock = NEW(arena, Clock);
    clock->key = key;
    clock->step = scalar_new(store, "step");
    clock->epoch = scalar_new(store, "epoch");
    clock->first_row = store_add(store, (Variable){"first_row", DTYPE_I32});
    clock->counter = store_add(store, (Variable){"random_counter", DTYPE_I32, SHAPE(3)});
    return clock;
}

bool clock_set(const Clock *clock, Device *device, int64_t step, int64_t epoch, int64_t first_row,
               Error *error) {
    uint64_t key = random_derive(clock->key, clock->is_fixed ? 0 : (uint64_t)step);
    uint32_t counter[] = {(uint32_t)key, (uint32_t)(key >> 32),
                          (uint32_t)(clock->rows_before + first_row)};
    return scalar_set(device, clock->step, (double)step, error) &&
           scalar_set(device, clock->epoch, (double)epoch, error) &&
           device_upload(device, clock->first_row,
                         (Array){DTYPE_I32, .data = &(int32_t){(int32_t)first_row}}, error) &&
           device_upload(device, clock->counter, (Array){DTYPE_I32, SHAPE(3), counter}, error);
}

TaskPass clock_pass(const Clock *clock, const Task *task, Graph *graph, bool training) {
    TaskPass pass = task_pass(task, graph, training);
    pass.random_counter = k_read(graph, clock->counter);
    container_set(&pass.container, "step", k_read(graph, clock->step));
    container_set(&pass.container, "epoch", k_read(graph, clock->epoch));
    return pass;
}

Feed *feed_new(Arena *arena, const Signature *signature, int64_t size) {
    Feed *feed = NEW(arena, Feed);
    *feed = (Feed){size, store_new(arena, 0)};
    for (int i = 0; i < signature->count; i++) {
        const SampleField *field = &signature->fields[i];
        store_add(feed->store,
                  (Variable){field->name, field->dtype, shape_prepend(size, field->shape)});
    }
    return feed;
}

Feed *feed_from(Arena *arena, const Feed *whole, int64_t size) {
    Feed feed = {size, whole->store,
                 store_add(store_new(arena, 0), (Variable){"ids", DTYPE_I32, SHAPE(size)}),
                 NEW_ARRAY(arena, int32_t, size)};
    return arena_copy(arena, &feed, sizeof feed);
}

bool feed_fill(const Feed *whole, Device *device, const Split *split, Error *error) {
    enum { BYTES_AT_ONCE = 8 << 20 };
    Arena *arena = arena_new();
    int64_t rows = ceil_div(split->count, ceil_div(store_bytes(whole->store), BYTES_AT_ONCE));
    Loader *loader = loader_for_evaluation(arena, split, rows, 0, error);
    for (int64_t first = 0; loader && first < split->count && !failed(error); first += rows) {
        const Batch *batch = loader_next(loader, error);
        for (int i = 0; batch && i < whole->store->variables.count; i++)
            device_upload_rows(device, whole->store->variables.items[i], first, batch->fields[i],
                               error);
    }
    arena_free(arena);
    return !failed(error);
}

bool feed_upload(const Feed *feed, Device *device, const Batch *batch, Error *error) {
    if (feed->ids) {
        dtype_convert(feed->host_ids, DTYPE_I32, batch->ids + batch->held.first, DTYPE_I64,
                      feed->size);
        return device_upload(device, feed->ids,
                             (Array){DTYPE_I32, feed->ids->shape, feed->host_ids}, error);
    }
    for (int i = 0; i < feed->store->variables.count; i++)
        if (!device_upload(device, feed->store->variables.items[i], batch->fields[i], error))
            return false;
    return true;
}

Augmenter feed_fields(const Feed *feed, const Signature *signature, Graph *graph) {
    Augmenter batch = {signature};
    for (int i = 0; i < feed->store->variables.count; i++) {
        Tensor field = k_read(graph, feed->store->variables.items[i]);
        batch.fields[i] = feed->ids ? k_gather(field, k_read(graph, feed->ids)) : field;
    }
    return batch;
}

// As many as the loss tells apart, which may be more than the data has.
static int64_t class_count(const Task *task) {
    for (int i = 0; i < task->ranges.count; i++)
        if (str_equal(task->ranges.items[i].field, "target"))
            return task->ranges.items[i].range.count;
    return 0;
}

TaskPass feed_pass(const Feed *feed, const Clock *clock, const Task *task, Graph *graph,
                   bool training, const Pipeline *pipeline) {
    TaskPass pass = clock_pass(clock, task, graph, training);
    Augmenter batch = feed_fields(feed, &task->batch, graph);
    batch.counter = pass.random_counter;
    batch.class_count = class_count(task);
    if (pipeline) pipeline_augment(pipeline, &batch);
    for (int i = 0; i < feed->store->variables.count; i++)
        task_set_field(&pass, feed->store->variables.items[i]->name, batch.fields[i]);
    return pass;
}
