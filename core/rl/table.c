// Holds a rollout's samples, and scores them.
#include "core/rl/table.h"

#include "core/base/system.h"
#include "core/data/array_split.h"

RolloutTable *table_new(const Task *task, int64_t count, int64_t spare, Error *error) {
    RolloutTable *table = NEW(task->arena, RolloutTable);
    Column columns[MAX_SAMPLE_FIELDS];
    double bytes = 0;
    for (int i = 0; i < task->batch.count; i++)
        bytes += (double)sample_field_bytes(&task->batch.fields[i]) * (double)(count + spare);
    for (int i = 0; i < task->batch.count; i++) {
        const SampleField *field = &task->batch.fields[i];
        Array *column = &table->columns[i];
        *column = (Array){field->dtype, shape_prepend(count + spare, field->shape)};
        if (bytes < (double)system_memory())
            column->data = arena_try_alloc(task->arena, (size_t)array_bytes(*column));
        if (!column->data) {
            instance_fail(task->settings->task, NULL, error,
                          "a rollout of %lld samples needs %s, which is more than there is",
                          (long long)count, bytes_text((int64_t)fmin(bytes, 0x1p62)).text);
            return NULL;
        }
        columns[i] = (Column){array_rows(*column, 0, count), "rollout"};
    }
    Split *split = array_split_new(task->arena, &task->batch, columns, error);
    split->is_cheap = true;
    split->footprint.resident = (int64_t)bytes;
    table->split = split;
    return table;
}

void *table_column(const RolloutTable *table, const char *name) {
    return table->columns[signature_index(table->split->signature, name)].data;
}

void table_list(const RolloutTable *table, int64_t rows, Arena *arena, ArrayList *arrays) {
    const Signature *signature = table->split->signature;
    for (int i = 0; i < signature->count; i++)
        PUSH(arena, arrays,
             (NamedArray){signature->fields[i].name, array_rows(table->columns[i], 0, rows)});
}

bool scorer_compile(Scorer *scorer, Workshop *workshop, Error *error) {
    Arena *arena = workshop->arena;
    const Task *task = scorer->task;
    scorer->device = workshop->device;
    scorer->feed = feed_new(arena, &task->batch, workshop->batch_size);
    scorer->outputs = store_new(arena, 0);
    Graph *graph = graph_new(arena);
    TaskPass pass = feed_pass(scorer->feed, clock_new(arena, 0), task, graph, true, NULL);
    scorer->assess(&pass);
    for (int i = 0; i < COUNT_OF(scorer->results) && scorer->results[i].key; i++)
        k_output(scorer->outputs, scorer->results[i].column,
                 container_get(&pass.container, scorer->results[i].key));
    if (scorer->twins) model_read_twins(task->models.items[0], scorer->twins, graph);
    workshop->variable_bytes += store_bytes(scorer->feed->store);
    scorer->plan = workshop_compile(workshop, graph, scorer->outputs, error);
    return scorer->plan;
}

// The last batch overlaps the one before, so that one plan serves.
bool scorer_run(const Scorer *scorer, int64_t rows, Error *error) {
    const RolloutTable *table = scorer->table;
    const Signature *signature = table->split->signature;
    Batch batch = {.size = scorer->feed->size};
    for (int64_t done = 0; done < rows && !failed(error); done += batch.size) {
        int64_t first = min_i64(done, rows - batch.size);
        for (int i = 0; i < signature->count; i++)
            batch.fields[i] = array_rows(table->columns[i], first, batch.size);
        if (!system_check_stop("the rollout", error) ||
            !feed_upload(scorer->feed, scorer->device, &batch, error) ||
            !plan_run(scorer->plan, error))
            return false;
        for (int i = 0; i < scorer->outputs->variables.count && !failed(error); i++) {
            Variable *output = scorer->outputs->variables.items[i];
            device_download(scorer->device, output,
                            batch.fields[signature_index(signature, output->name)].data, error);
        }
    }
    return !failed(error);
}
