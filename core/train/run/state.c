// Moves values between their owners and a checkpoint.
#include "core/train/run/state.h"

#include "core/formats/safetensors.h"
#include "core/train/task/weights.h"

#include <math.h>
#include <stdlib.h>

State state_saving(CheckpointDraft *draft, Device *device, Error *error) {
    State top = {.draft = draft, .values = draft->manifest, .device = device, .error = error};
    return state_child(top, "state");
}

State state_restoring(const Checkpoint *source, Device *device, Error *error) {
    State top = {.source = source, .values = source->manifest, .device = device, .error = error};
    State state = state_child(top, "state");
    if (!state.values) fail(error, ERROR_DATA, "%s holds no training state", source->path);
    return state;
}

State state_child(State state, const char *name) {
    if (state.draft && !json_object_get(state.values, name))
        json_object_set_new(state.values, name, json_object());
    state.values = json_object_get(state.values, name);
    return state;
}

const json_t *state_json(State state, const char *key, json_t *current) {
    if (state.draft) {
        json_object_set_new(state.values, key, current);
        return NULL;
    }
    json_decref(current);
    return json_object_get(state.values, key);
}

// Whether there is a value to restore, given whether the saved one is of the right type.
static bool restorable(State state, const char *key, bool well_formed) {
    if (state.draft || !state.values || failed(state.error)) return false;
    return well_formed ||
           fail(state.error, ERROR_DATA, "%s is damaged: its state has no valid `%s`",
                state.source->path, key);
}

void state_bool(State state, const char *key, bool *value) {
    const json_t *saved = state_json(state, key, json_boolean(*value));
    if (restorable(state, key, json_is_boolean(saved))) *value = json_is_true(saved);
}

void state_int(State state, const char *key, int64_t *value) {
    const json_t *saved = state_json(state, key, json_integer(*value));
    if (restorable(state, key, json_is_integer(saved))) *value = json_integer_value(saved);
}

void state_number(State state, const char *key, double *value) {
    const char *word = isnan(*value) ? "nan" : *value > 0 ? "inf" : "-inf";
    const json_t *saved =
        state_json(state, key, isfinite(*value) ? json_real(*value) : json_string(word));
    if (!restorable(state, key, json_is_number(saved) || json_is_string(saved))) return;
    *value =
        json_is_number(saved) ? json_number_value(saved) : strtod(json_string_value(saved), NULL);
}

static void restore_tensors(State state, const char *name, VariableList variables) {
    ArrayList arrays;
    if (!checkpoint_has_tensors(state.source, name) ||
        !checkpoint_tensors(state.source, name, &arrays, state.error))
        return;
    for (int i = 0; i < variables.count && !failed(state.error); i++) {
        Variable *variable = variables.items[i];
        const Array *array = array_find(arrays, variable->name);
        if (!array) continue;
        if (shape_equal(array->shape, variable->shape))
            weights_upload(state.device, variable, *array, state.error);
        else
            fail(state.error, ERROR_DATA, "%s: %s.safetensors: %s is %s, but the run needs %s",
                 state.source->path, name, variable->name, shape_text(array->shape).text,
                 shape_text(variable->shape).text);
    }
}

void state_tensors(State state, const char *name, VariableList variables) {
    if (failed(state.error)) return;
    if (state.source)
        restore_tensors(state, name, variables);
    else
        checkpoint_add_tensors(state.draft, name,
                               weights_encode(state.draft->arena, state.device, variables, NULL));
}

void state_arrays(State state, const char *name, ArrayList arrays) {
    ArrayList saved;
    if (failed(state.error)) return;
    if (state.draft) {
        checkpoint_add_tensors(state.draft, name,
                               safetensors_encode(state.draft->arena, arrays, NULL));
        return;
    }
    if (!checkpoint_tensors(state.source, name, &saved, state.error)) return;
    for (int i = 0; i < arrays.count; i++) {
        Array own = arrays.items[i].array;
        const Array *array = array_find(saved, arrays.items[i].name);
        if (array && array->dtype == own.dtype && shape_equal(array->shape, own.shape))
            memcpy(own.data, array->data, (size_t)array_bytes(own));
        else
            fail(state.error, ERROR_DATA, "%s: %s.safetensors has no %s of the shape %s",
                 state.source->path, name, arrays.items[i].name, shape_text(own.shape).text);
    }
}
