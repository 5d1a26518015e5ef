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

static bool broadcast_rows(int from, Array column, RowRange rows, Error *error) {
    Array part = array_rows(column, rows.first, rows.count);
    return ranks_broadcast(from, part.data, (size_t)array_bytes(part), error);
}

bool table_broadcast(const RolloutTable *table, Error *error) {
    for (int i = 0; i < table->split->signature->count; i++)
        if (!broadcast_rows(0, table->columns[i], (RowRange){0, table->split->count}, error))
            return false;
    return true;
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
static bool score(const Scorer *scorer, RowRange own, int64_t rows, Error *error) {
    const RolloutTable *table = scorer->table;
    const Signature *signature = table->split->signature;
    Batch batch = {.size = scorer->feed->size};
    for (int64_t done = own.first; done < own.first + own.count && !failed(error);
         done += batch.size) {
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

bool scorer_run(const Scorer *scorer, int64_t rows, Error *error) {
    return score(scorer, (RowRange){0, rows}, rows, error);
}

bool scorer_run_together(const Scorer *scorer, Error *error) {
    const Split *split = scorer->table->split;
    score(scorer, ranks_part(split->count, ranks_own()), split->count, error);
    if (!ranks_agree(error)) return false;
    VariableList outputs = scorer->outputs->variables;
    for (int i = 0; i < outputs.count; i++) {
        Array column =
            scorer->table->columns[signature_index(split->signature, outputs.items[i]->name)];
        for (int rank = 0; rank < ranks_count(); rank++)
            if (!broadcast_rows(rank, column, ranks_part(split->count, rank), error)) return false;
    }
    return true;
}
