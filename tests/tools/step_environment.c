// Steps a built-in environment from given states: step_environment NAME IN.npz OUT.npz
//
// IN has `state`, float64 [count, ...], and `action`, float32 [steps, count, ...]. OUT gets each
// step's `seen` and `effect` (reward, ending), and the `start` states of fresh episodes.
#include "cli/command.h"
#include "core/data/environments/environment.h"
#include "core/formats/array_file.h"

#include <stdio.h>

static Array copy_of(Arena *arena, Array array) {
    array.data = arena_copy(arena, array.data, (size_t)array_bytes(array));
    return array;
}

static bool run(Arena *arena, char **arguments, Error *error) {
    const Registry *registry = builtin_registry(arena);
    const Instance *instance =
        instantiate_text(arena, registry, &dataset_kind, arguments[1], error);
    DatasetOptions options = {registry, .needs.form = NEEDS_EPISODES};
    const Dataset *dataset = instance ? dataset_open(arena, instance, options, error) : NULL;
    ArrayList given, results = {0};
    if (!dataset || !array_file_read(arena, arguments[2], &given, error)) return false;
    Array actions = copy_of(arena, *array_find(given, "action"));
    int64_t steps = actions.shape.dims[0], count = actions.shape.dims[1];
    Environments *all = dataset->world->make(dataset->world, arena, count, false);
    all->reset(all, 0, error);
    Array state = *array_find(all->state, "state");
    Array seen = array_new(arena, DTYPE_F32, shape_prepend(steps, all->seen[0].shape));
    Array effects = array_new(arena, DTYPE_F64, SHAPE(steps, count, 2));
    PUSH(arena, &results, (NamedArray){"start", copy_of(arena, state)});
    PUSH(arena, &results, (NamedArray){"seen", seen});
    PUSH(arena, &results, (NamedArray){"effect", effects});
    memcpy(state.data, array_find(given, "state")->data, (size_t)array_bytes(state));
    bool *everyone = memset(NEW_ARRAY(arena, bool, count), true, (size_t)count);
    for (int64_t t = 0; t < steps; t++) {
        all->step(all,
                  (Array){DTYPE_F32, shape_tail(actions.shape), array_rows(actions, t, 1).data},
                  everyone, error);
        memcpy(array_rows(seen, t, 1).data, all->seen[0].data, (size_t)array_bytes(all->seen[0]));
        for (int64_t i = 0; i < count; i++) {
            array_set(effects, 2 * (t * count + i), all->effects[i].reward);
            array_set(effects, 2 * (t * count + i) + 1, all->effects[i].ending);
        }
    }
    return array_file_write(arguments[3], results, error);
}

int main(int count, char **arguments) {
    Arena *arena = arena_new();
    Error error = {0};
    if (count != 4 || !run(arena, arguments, &error))
        fprintf(stderr, "step_environment: %s\n", error.message);
    arena_free(arena);
    return count != 4 || failed(&error);
}
