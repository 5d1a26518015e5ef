// Fills a ring of batch buffers, in the caller or on workers.
//
// Batches are numbered across epochs, and batch n uses slot n modulo the ring's length. Workers
// claim numbers in order and may finish in any; the caller waits for the one that it needs.
#include "core/data/loader.h"

#include "core/base/file.h"
#include "core/base/random.h"
#include "core/base/system.h"
#include "core/data/sampler.h"

#include <inttypes.h>

enum { ALIGNMENT = 64, FETCHING_WORKERS = 4 };

typedef struct {
    Batch batch;
    int64_t *ids;
    uint64_t *keys;
    Error error;
    bool ready; // under the lock
} Slot;

struct Loader {
    const Split *split;
    Sampler sampler;
    bool ids_only;
    uint64_t key; // of random transforms; 0 in evaluation
    int64_t batch_size, batches_per_epoch, bytes;
    int64_t most_held;
    RowRange of_whole, of_short; // see loader_hold
    Slot *slots;
    int slot_count, worker_count;
    pthread_t *workers;
    int64_t next; // the batch that the caller gets next

    pthread_mutex_t lock; // guards the rest
    pthread_cond_t work_arrived, work_done;
    int64_t unclaimed, limit; // the batches from the one up to the other await a worker
    int busy;                 // workers that are filling a slot
    atomic_bool stopping;
};

static LoaderPosition position_of(const Loader *loader, int64_t number) {
    return (LoaderPosition){number / loader->batches_per_epoch, number % loader->batches_per_epoch};
}

static Slot *slot_of(const Loader *loader, int64_t number) {
    return &loader->slots[number % loader->slot_count];
}

static void fill(const Loader *loader, int64_t number) {
    const Split *split = loader->split;
    Slot *slot = slot_of(loader, number);
    Batch *batch = &slot->batch;
    batch->position = position_of(loader, number);
    int64_t first = batch->position.batch * loader->batch_size;
    batch->size = min_i64(loader->batch_size, split->count - first);
    sampler_draw(&loader->sampler, batch->position.epoch, first, batch->size, slot->ids);
    batch->held = batch->size == loader->batch_size ? loader->of_whole : loader->of_short;
    for (int field = 0; field < split->signature->count; field++)
        batch->fields[field].shape.dims[0] = batch->held.count;

    slot->error.kind = ERROR_NONE;
    if (loader->ids_only) return;
    SampleRows rows = {batch->held.count, slot->ids + batch->held.first, slot->keys,
                       .is_unwanted = &loader->stopping};
    for (int field = 0; field < split->signature->count; field++)
        rows.fields[field] = batch->fields[field].data;
    for (int64_t i = 0; i < rows.count; i++) {
        int64_t row = batch->held.first + i;
        uint64_t draw = (uint64_t)(batch->position.epoch * split->count + first + row);
        slot->keys[i] = loader->key ? random_derive(loader->key, draw) | 1 : 0;
    }
    file_guard_begin(&slot->error);
    split_read_rows(split, &rows, &slot->error);
    file_guard_end();
}

static void *work(void *context) {
    Loader *loader = context;
    pthread_mutex_lock(&loader->lock);
    while (!loader->stopping) {
        if (loader->unclaimed >= loader->limit) {
            pthread_cond_wait(&loader->work_arrived, &loader->lock);
            continue;
        }
        int64_t number = loader->unclaimed++;
        loader->busy++;
        if (loader->unclaimed < loader->limit) pthread_cond_signal(&loader->work_arrived);
        pthread_mutex_unlock(&loader->lock);
        fill(loader, number);
        pthread_mutex_lock(&loader->lock);
        slot_of(loader, number)->ready = true;
        loader->busy--;
        pthread_cond_signal(&loader->work_done);
    }
    pthread_mutex_unlock(&loader->lock);
    return NULL;
}

// The caller is done with its last batch, so the workers may use that slot too.
static void await_next(Loader *loader) {
    Slot *slot = slot_of(loader, loader->next);
    pthread_mutex_lock(&loader->lock);
    loader->limit = loader->next + loader->slot_count;
    pthread_cond_signal(&loader->work_arrived);
    while (!slot->ready)
        pthread_cond_wait(&loader->work_done, &loader->lock);
    slot->ready = false;
    pthread_mutex_unlock(&loader->lock);
}

// Drops what was read ahead. The workers rest until the next batch is asked for.
static void restart_at(Loader *loader, int64_t number) {
    pthread_mutex_lock(&loader->lock);
    loader->next = loader->unclaimed = loader->limit = number;
    while (loader->busy)
        pthread_cond_wait(&loader->work_done, &loader->lock);
    for (int i = 0; i < loader->slot_count; i++)
        loader->slots[i].ready = false;
    pthread_mutex_unlock(&loader->lock);
}

const Batch *loader_next(Loader *loader, Error *error) {
    if (loader->worker_count)
        await_next(loader);
    else
        fill(loader, loader->next);
    const Slot *slot = slot_of(loader, loader->next);
    if (failed(&slot->error)) {
        if (!failed(error)) *error = slot->error;
        restart_at(loader, loader->next);
        return NULL;
    }
    loader->next++;
    return &slot->batch;
}

LoaderPosition loader_position(const Loader *loader) {
    return position_of(loader, loader->next);
}

void loader_seek(Loader *loader, LoaderPosition position) {
    int64_t number = position.epoch * loader->batches_per_epoch +
                     min_i64(position.batch, loader->batches_per_epoch);
    if (number != loader->next) restart_at(loader, number);
}

void loader_hold(Loader *loader, RowRange of_whole, RowRange of_short) {
    restart_at(loader, loader->next);
    loader->of_whole = of_whole;
    loader->of_short = of_short;
}

int64_t loader_batches_per_epoch(const Loader *loader) {
    return loader->batches_per_epoch;
}

int loader_worker_count(const Loader *loader) {
    return loader->worker_count;
}

int64_t loader_bytes(const Loader *loader) {
    return loader->bytes;
}

static void stop_workers(void *resource) {
    Loader *loader = resource;
    pthread_mutex_lock(&loader->lock);
    loader->stopping = true;
    pthread_cond_broadcast(&loader->work_arrived);
    pthread_mutex_unlock(&loader->lock);
    for (int i = 0; i < loader->worker_count; i++)
        pthread_join(loader->workers[i], NULL);
}

static bool start_workers(Arena *arena, Loader *loader, int count, Error *error) {
    loader->workers = NEW_ARRAY(arena, pthread_t, count);
    arena_defer(arena, stop_workers, loader);
    for (; loader->worker_count < count; loader->worker_count++)
        if (!thread_start(&loader->workers[loader->worker_count], work, loader, error))
            return false;
    return true;
}

static bool allocate_slot(Arena *arena, Loader *loader, Slot *slot, Error *error) {
    const Signature *signature = loader->split->signature;
    slot->batch.ids = slot->ids = NEW_ARRAY(arena, int64_t, loader->batch_size);
    slot->keys = NEW_ARRAY(arena, uint64_t, loader->batch_size);
    for (int i = 0; i < signature->count; i++) {
        const SampleField *field = &signature->fields[i];
        Array *array = &slot->batch.fields[i];
        *array = (Array){field->dtype, shape_prepend(loader->most_held, field->shape)};
        char *memory = arena_try_alloc(arena, (size_t)array_bytes(*array) + ALIGNMENT);
        if (!memory) {
            fail(error, ERROR_CONFIG, "there is no memory for a batch of %s, which takes %s",
                 shape_text(array->shape).text, bytes_text(array_bytes(*array)).text);
            return error_hint(error, "lower batch_size or num_workers");
        }
        array->data = memory + -(uintptr_t)memory % ALIGNMENT;
        loader->bytes += array_bytes(*array);
    }
    return true;
}

static Loader *loader_new(Arena *arena, const Split *split, SamplerKind sampler,
                          LoaderOptions options, Error *error) {
    // The compute threads occupy every core, so a worker that only copied would delay one of them
    // by more than the copy takes. One that fetches mostly waits, and needs no core.
    int workers = options.num_workers;
    if (workers == LOADER_AUTO_WORKERS)
        workers = split->fetch ? FETCHING_WORKERS : split->is_cheap ? 0 : system_core_count();
    int64_t batch_size = min_i64(options.batch_size, split->count);
    Loader *loader = NEW(arena, Loader);
    *loader = (Loader){
        .split = split,
        .ids_only = options.ids_only,
        .batch_size = batch_size,
        .batches_per_epoch =
            options.drop_last ? split->count / batch_size : ceil_div(split->count, batch_size),
        .most_held = options.most_held ? min_i64(options.most_held, batch_size) : batch_size,
        .of_whole = {0, batch_size},
        .of_short = {0, split->count % batch_size},
        .slot_count = workers ? workers + 2 : 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work_arrived = PTHREAD_COND_INITIALIZER,
        .work_done = PTHREAD_COND_INITIALIZER,
    };
    loader->slots = NEW_ARRAY(arena, Slot, loader->slot_count);
    for (int i = 0; i < loader->slot_count; i++)
        if (!allocate_slot(arena, loader, &loader->slots[i], error)) return NULL;
    bool started = sampler_init(arena, &loader->sampler, split, sampler, options.shuffle,
                                options.seed, error) &&
                   start_workers(arena, loader, workers, error);
    return started ? loader : NULL;
}

Loader *loader_for_training(Arena *arena, const Dataset *dataset, LoaderOptions options,
                            Error *error) {
    const Split *split = dataset_split(dataset, "train", error);
    if (!split) return NULL;
    if (options.drop_last && options.batch_size > split->count) {
        fail(error, ERROR_CONFIG,
             "drop_last leaves no batch: batch_size is %" PRId64 ", and there are %" PRId64
             " training samples",
             options.batch_size, split->count);
        error_hint(error, "lower batch_size, or set drop_last=false");
        return NULL;
    }
    Loader *loader = loader_new(arena, split, dataset->sampler, options, error);
    if (loader) loader->key = random_derive(options.seed, str_hash("framing")) | 1;
    return loader;
}

Loader *loader_for_evaluation(Arena *arena, const Split *split, int64_t batch_size, int num_workers,
                              Error *error) {
    LoaderOptions options = {.batch_size = batch_size, .num_workers = num_workers};
    return loader_new(arena, split, SAMPLER_UNIFORM, options, error);
}

RowRange loader_turn(int64_t batch_size, int64_t turn_size, int rank) {
    int64_t first = min_i64(rank * turn_size, batch_size);
    return (RowRange){first, min_i64(turn_size, batch_size - first)};
}

Loader *loader_for_turns(Arena *arena, const Split *split, int64_t turn_size, int num_workers,
                         Error *error) {
    LoaderOptions options = {turn_size * ranks_count(), .num_workers = num_workers,
                             .most_held = turn_size};
    Loader *loader = loader_new(arena, split, SAMPLER_UNIFORM, options, error);
    if (loader)
        loader_hold(loader, loader_turn(loader->of_whole.count, turn_size, ranks_own()),
                    loader_turn(loader->of_short.count, turn_size, ranks_own()));
    return loader;
}
