// Saves, loads and averages a task's models.
#include "core/base/log.h"
#include "core/train/task/adapters.h"
#include "core/train/task/task.h"
#include "core/train/task/weights.h"

#define LORA_SCALE "lora_scale"

// A scalar buffer is a counter, which has no meaningful average.
Store *model_twins(Arena *arena, const Model *model) {
    Store *twins = store_new(arena, 0);
    for (int i = 0; i < model->store->variables.count; i++) {
        const Variable *variable = model->store->variables.items[i];
        bool moves =
            variable->role == VARIABLE_PARAMETER ? !variable->frozen : variable->shape.rank > 0;
        if (moves) store_add_like(twins, variable->name, variable);
    }
    return twins;
}

bool model_copy_to_twins(const Model *model, const Store *twins, Device *device, Error *error) {
    for (int i = 0; i < twins->variables.count && !failed(error); i++) {
        Variable *twin = twins->variables.items[i];
        Arena *arena = arena_new();
        Array array;
        if (device_fetch(device, arena, store_find(model->store, twin->name), &array, error))
            device_upload(device, twin, array, error);
        arena_free(arena);
    }
    return !failed(error);
}

void model_read_twins(const Model *model, const Store *twins, Graph *graph) {
    for (int i = 0; i < twins->variables.count; i++) {
        Variable *twin = twins->variables.items[i];
        graph_redirect_reads(graph, store_find(model->store, twin->name), twin);
    }
}

bool task_uses_average(const Task *task) {
    return task->models.items[0]->average && task->settings->use_ema;
}

void task_read_average(const Task *task, Graph *graph) {
    model_read_twins(task->models.items[0], task->models.items[0]->average, graph);
}

bool task_reset_average(const Task *task, Device *device, Error *error) {
    const Model *model = task->models.items[0];
    return !model->average || model_copy_to_twins(model, model->average, device, error);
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
    double scale = lora_scale(&task->settings->lora);
    if (task->settings->lora.target_modules.count) state_number(state, LORA_SCALE, &scale);
    if (task->models.items[0]->average) sync_average(task, state);
}

static ArrayList fit_adapters(Arena *arena, const Task *task, const Checkpoint *checkpoint,
                              const Store *store, ArrayList arrays) {
    double scale = 0;
    state_number(state_restoring(checkpoint, NULL, &(Error){0}), LORA_SCALE, &scale);
    bool are_same = scale == lora_scale(&task->settings->lora);
    for (int i = 0; i < arrays.count; i++) {
        const Variable *own = store_find(store, arrays.items[i].name);
        if (is_adapter(arrays.items[i].name))
            are_same &= own && shape_equal(own->shape, arrays.items[i].array.shape);
    }
    return !scale || are_same ? arrays : adapters_merge(arena, arrays, store, scale);
}

bool task_read_weights(Arena *arena, const Task *task, const Checkpoint *checkpoint,
                       ArrayList *arrays, Error *error) {
    bool averaged = task->settings->use_ema && checkpoint_has_tensors(checkpoint, AVERAGE_ENTRY);
    if (!checkpoint_tensors(checkpoint, averaged ? AVERAGE_ENTRY : "model", arrays, error))
        return false;
    *arrays = fit_adapters(arena, task, checkpoint, task->models.items[0]->store, *arrays);
    return true;
}

bool task_load_weights(const Task *task, Device *device, const Checkpoint *checkpoint, bool strict,
                       Error *error) {
    bool averaged = task->settings->use_ema && checkpoint_has_tensors(checkpoint, AVERAGE_ENTRY);
    log_info("using the %s of %s (step %lld)", averaged ? "averaged weights" : "weights",
             checkpoint->path, (long long)checkpoint->milestone.step);
    for (int i = 0; i < task->models.count && !failed(error); i++) {
        const Model *model = task->models.items[i];
        ArrayList arrays;
        Arena *arena = arena_new();
        if (i ? checkpoint_has_tensors(checkpoint, model->name) &&
                    checkpoint_tensors(checkpoint, model->name, &arrays, error)
              : task_read_weights(arena, task, checkpoint, &arrays, error))
            weights_load(device, model->store, arrays, checkpoint->path, strict, error);
        arena_free(arena);
    }
    return !failed(error);
}
