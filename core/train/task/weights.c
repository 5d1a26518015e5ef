// Matches named arrays to a model's variables.
#include "core/train/task/weights.h"

#include "core/base/log.h"
#include "core/formats/safetensors.h"
#include "core/train/task/adapters.h"

enum { MOST_NAMED = 12 };

typedef struct {
    Device *device;
    Variable **variables;
} Downloads;

static bool download(const void *context, int index, void *to, Error *error) {
    const Downloads *downloads = context;
    return device_download(downloads->device, downloads->variables[index], to, error);
}

Pieces weights_encode(Arena *arena, Device *device, VariableList variables,
                      const json_t *metadata) {
    Downloads *downloads = NEW(arena, Downloads);
    *downloads = (Downloads){device, NEW_ARRAY(arena, Variable *, variables.count)};
    ArrayList arrays = {0};
    for (int i = 0; i < variables.count; i++) {
        const Variable *variable = downloads->variables[i] = variables.items[i];
        PUSH(arena, &arrays, (NamedArray){variable->name, {variable->dtype, variable->shape}});
    }
    return safetensors_stream(arena, arrays, metadata, (PieceSource){download, downloads});
}

bool weights_upload(Device *device, Variable *variable, Array array, Error *error) {
    bool uploaded = device_upload(device, variable, array, error);
    file_release((Bytes){array.data, (size_t)array_bytes(array)});
    return uploaded;
}

// Many published files leave this counter out, and PyTorch does not miss it either.
static bool is_optional(const char *name) {
    return str_ends_with(name, "num_batches_tracked");
}

static StringList find_misfits(Arena *arena, const Store *store, ArrayList arrays) {
    StringList misfits = {0};
    for (int i = 0; i < store->variables.count; i++) {
        const Variable *variable = store->variables.items[i];
        const Array *array = array_find(arrays, variable->name);
        if (is_optional(variable->name) || (!array && is_adapter(variable->name))) continue;
        if (!array)
            PUSH(arena, &misfits, str_format(arena, "%s is missing", variable->name));
        else if (!shape_equal(array->shape, variable->shape))
            PUSH(arena, &misfits,
                 str_format(arena, "%s is %s, not %s", variable->name,
                            shape_text(array->shape).text, shape_text(variable->shape).text));
    }
    for (int i = 0; i < arrays.count; i++) {
        const char *name = arrays.items[i].name;
        if (!store_find(store, name) && !is_optional(name))
            PUSH(arena, &misfits, str_format(arena, "%s is not in the model", name));
    }
    return misfits;
}

static bool refuse(Arena *arena, StringList misfits, const char *source, Error *error) {
    int left_out = misfits.count - MOST_NAMED;
    if (left_out > 1) {
        misfits.count = MOST_NAMED;
        PUSH(arena, &misfits, str_format(arena, "and %d more", left_out));
    }
    return fail(error, ERROR_CONFIG, "%s does not fit the model: %s", source,
                str_join(arena, misfits, "; "));
}

// A Lightning module puts the name of its attribute, whatever that is, before each name.
static void hint_at_prefix(const Store *store, ArrayList arrays, Error *error) {
    if (!store->variables.count) return;
    const char *name = store->variables.items[0]->name, *shortest = NULL;
    for (int i = 0; i < arrays.count; i++) {
        const char *found = arrays.items[i].name;
        if (str_ends_with(found, name) && (!shortest || strlen(found) < strlen(shortest)))
            shortest = found;
    }
    int length = shortest ? (int)(strlen(shortest) - strlen(name)) : 0;
    if (length && shortest[length - 1] == '.' && !store_find(store, shortest))
        error_hint(error,
                   "the file's names begin with `%.*s`: `kiln checkpoint edit FILE --extract %.*s "
                   "--rename %.*s= -o weights.safetensors` takes that off",
                   length, shortest, length - 1, shortest, length - 1, shortest);
}

bool weights_load(Device *device, const Store *store, ArrayList arrays, const char *source,
                  bool strict, Error *error) {
    Arena *arena = arena_new();
    StringList misfits = find_misfits(arena, store, arrays);
    if (strict && misfits.count) refuse(arena, misfits, source, error);
    int loaded = 0;
    for (int i = 0; i < store->variables.count && !failed(error); i++) {
        Variable *variable = store->variables.items[i];
        const Array *array = array_find(arrays, variable->name);
        if (array && shape_equal(array->shape, variable->shape))
            loaded += weights_upload(device, variable, *array, error);
    }
    if (!loaded && store->variables.count) refuse(arena, misfits, source, error);
    if (error->kind == ERROR_CONFIG) hint_at_prefix(store, arrays, error);
    for (int i = 0; i < misfits.count && !failed(error); i++)
        log_warning("not loaded: %s", misfits.items[i]);
    arena_free(arena);
    return !failed(error);
}
