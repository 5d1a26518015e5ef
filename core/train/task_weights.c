// Saves, loads and averages a task's models.
#include "core/base/log.h"
#include "core/train/task.h"
#include "core/train/weights.h"

#define AVERAGE_ENTRY "ema"

void task_read_average(const Task *task, Graph *graph) {
    const Model *model = task->models.items[0];
    for (int i = 0; i < model->average->variables.count; i++) {
        Variable *twin = model->average->variables.items[i];
        graph_redirect_reads(graph, store_find(model->store, twin->name), twin);
    }
}

bool task_reset_average(const Task *task, Device *device, Error *error) {
    const Model *model = task->models.items[0];
    for (int i = 0; model->average && i < model->average->variables.count && !failed(error); i++) {
        Variable *twin = model->average->variables.items[i];
        Arena *arena = arena_new();
        Array array;
        if (device_fetch(device, arena, store_find(model->store, twin->name), &array, error))
            device_upload(device, twin, array, error);
        arena_free(arena);
    }
    return !failed(error);
}

// The saved average is a whole state_dict: what has no twin stands for itself.
static void sync_average(const Task *task, State state) {
    const Model *model = task->models.items[0];
    if (state.source && !checkpoint_has_tensors(state.source, AVERAGE_ENTRY)) {
        task_reset_average(task, state.device, state.error);
        return;
    }
    Arena *arena = arena_new();
    VariableList variables = {0};
    for (int i = 0; i < model->store->variables.count; i++) {
        Variable *variable = model->store->variables.items[i];
        Variable *twin = store_find(model->average, variable->name);
        PUSH(arena, &variables, twin ? twin : variable);
    }
    state_tensors(state, AVERAGE_ENTRY, variables);
    arena_free(arena);
}

void task_sync(const Task *task, State state) {
    for (int i = 0; i < task->models.count; i++)
        state_tensors(state, task->models.items[i]->name, task->models.items[i]->store->variables);
    if (task->models.items[0]->average) sync_average(task, state);
}

bool task_load_weights(const Task *task, Device *device, const Checkpoint *checkpoint, bool strict,
                       Error *error) {
    bool averaged = task->settings->use_ema && checkpoint_has_tensors(checkpoint, AVERAGE_ENTRY);
    log_info("using the %s of %s (step %lld)", averaged ? "averaged weights" : "weights",
             checkpoint->path, (long long)checkpoint->milestone.step);
    for (int i = 0; i < task->models.count && !failed(error); i++) {
        const Model *model = task->models.items[i];
        const char *entry = averaged && !i ? AVERAGE_ENTRY : model->name;
        ArrayList arrays;
        if ((!i || checkpoint_has_tensors(checkpoint, entry)) &&
            checkpoint_tensors(checkpoint, entry, &arrays, error))
            weights_load(device, model->store, arrays, checkpoint->path, strict, error);
    }
    return !failed(error);
}
