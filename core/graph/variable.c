// Stores of variables, and their initial values.
#include "core/graph/variable.h"

#include "core/base/random.h"
#include "core/base/utf8.h"

static void fill_constant(const Init *init, uint64_t key, Array array) {
    for (int64_t i = 0, count = shape_count(array.shape); i < count; i++)
        array_set(array, i, init->a);
}

static void fill_uniform(const Init *init, uint64_t key, Array array) {
    float *values = array.data;
    for (int64_t i = 0, count = shape_count(array.shape); i < count; i++)
        values[i] = (float)(init->a + (init->b - init->a) * random_uniform(key, (uint64_t)i));
}

static void fill_normal(const Init *init, uint64_t key, Array array) {
    float *values = array.data;
    for (int64_t i = 0, count = shape_count(array.shape); i < count; i++)
        values[i] = (float)(init->a + init->b * random_normal(key, (uint64_t)i));
}

Init init_constant(double value) {
    return (Init){.fill = fill_constant, .a = value};
}

Init init_uniform(double low, double high) {
    return (Init){.fill = fill_uniform, .a = low, .b = high};
}

Init init_normal(double mean, double deviation) {
    return (Init){.fill = fill_normal, .a = mean, .b = deviation};
}

Store *store_new(Arena *arena, uint64_t seed) {
    return arena_copy(arena, &(Store){arena, seed, .indices = {arena}}, sizeof(Store));
}

static void enlist(Store *store, Variable *variable) {
    byte_map_add(&store->indices, bytes_of_text(variable->name), store->variables.count);
    PUSH(store->arena, &store->variables, variable);
}

Store store_of(Arena *arena, VariableList variables) {
    Store store = {arena, .indices = {arena}};
    for (int i = 0; i < variables.count; i++)
        enlist(&store, variables.items[i]);
    return store;
}

static uint64_t key_of(const Store *store, const char *name) {
    return random_derive(store->seed, str_hash(name));
}

Variable *store_find(const Store *store, const char *name) {
    const MapEntry *entry = byte_map_find(&store->indices, bytes_of_text(name));
    return entry ? store->variables.items[entry->value] : NULL;
}

Variable *store_add(Store *store, Variable variable) {
    variable.name = str_copy(store->arena, variable.name);
    variable.key = key_of(store, variable.name);
    variable.memory = NULL;
    Variable *added = arena_copy(store->arena, &variable, sizeof variable);
    enlist(store, added);
    return added;
}

Variable *store_add_like(Store *store, const char *name, const Variable *model) {
    return store_add(store,
                     (Variable){name, model->dtype, model->shape, .is_filter = model->is_filter});
}

int64_t variable_bytes(const Variable *variable) {
    return array_bytes((Array){variable->dtype, variable->shape});
}

int64_t store_bytes(const Store *store) {
    int64_t total = 0;
    for (int i = 0; i < store->variables.count; i++)
        if (__builtin_add_overflow(total, variable_bytes(store->variables.items[i]), &total))
            return INT64_MAX;
    return total;
}

void variable_fill(const Variable *variable, void *data) {
    const Init *init = &variable->init;
    if (init->fill)
        init->fill(init, variable->key, (Array){variable->dtype, variable->shape, data});
}
