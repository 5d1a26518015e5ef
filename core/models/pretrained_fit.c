// Adapts published weights to a model, as its family says.
#include "core/models/family.h"
#include "core/models/wrappers.h"
#include "core/nn/nn.h"

// Only its number of outputs may differ: any other misfit means that this is the wrong file.
static void renew_head(Arena *arena, Fitted *fitted, const char *head) {
    const char *name = key_join(arena, head, "weight");
    const Variable *weight = store_find(&fitted->store, name);
    const Array *saved = array_find(fitted->arrays, name);
    if (!weight || (saved && (shape_equal(saved->shape, weight->shape) || saved->shape.rank != 2 ||
                              saved->shape.dims[1] != weight->shape.dims[1])))
        return;
    PUSH(arena, &fitted->notes,
         str_format(arena, "the head `%s` starts fresh: it has %lld outputs, and the source has %s",
                    head, (long long)weight->shape.dims[0],
                    saved ? str_format(arena, "%lld", (long long)saved->shape.dims[0]) : "none"));
    ArrayList arrays = {0};
    VariableList variables = {0};
    for (int i = 0; i < fitted->arrays.count; i++)
        if (!key_is_within(fitted->arrays.items[i].name, head))
            PUSH(arena, &arrays, fitted->arrays.items[i]);
    for (int i = 0; i < fitted->store.variables.count; i++)
        if (!key_is_within(fitted->store.variables.items[i]->name, head))
            PUSH(arena, &variables, fitted->store.variables.items[i]);
    fitted->arrays = arrays;
    fitted->store = store_of(arena, variables);
}

// Files hold masks and tables that a model computes, and may repeat a tied weight as the head's. A
// model that was saved without its head has no prefix.
static ArrayList fit_decoder(Arena *arena, ArrayList arrays, const char *prefix,
                             const Store *store) {
    ArrayList fitted = {0};
    for (int i = 0; i < arrays.count; i++) {
        NamedArray entry = arrays.items[i];
        const char *prefixed = str_format(arena, "%s%s", prefix, entry.name);
        if (store_find(store, prefixed)) entry.name = prefixed;
        bool is_derived =
            str_ends_with(entry.name, ".attn.bias") || str_ends_with(entry.name, ".masked_bias") ||
            str_ends_with(entry.name, ".inv_freq") || str_equal(entry.name, "lm_head.weight");
        if (!is_derived || store_find(store, entry.name)) PUSH(arena, &fitted, entry);
    }
    return fitted;
}

static const char *describe_loaded(Arena *arena, const Fitted *fitted, const Store *store,
                                   const char *library) {
    int loaded = 0, adapters = 0;
    for (int i = 0; i < fitted->store.variables.count; i++) {
        const Variable *variable = fitted->store.variables.items[i];
        const Array *array = array_find(fitted->arrays, variable->name);
        adapters += !array && is_adapter(variable->name);
        loaded += array && shape_equal(array->shape, variable->shape);
    }
    return str_format(arena, "loaded %d of the model's %d tensors%s%s%s", loaded,
                      store->variables.count - adapters, library ? ", from the names of " : "",
                      library ? library : "", adapters ? "; the adapters start fresh" : "");
}

Fitted pretrained_fit(Arena *arena, const Pretrained *source, const Instance *model,
                      const Store *store, Shape input) {
    const Family *family = family_of(model->type);
    StringList names = {0};
    for (int i = 0; i < store->variables.count; i++)
        PUSH(arena, &names, store->variables.items[i]->name);
    Unwrapped unwrapped = wrappers_remove(arena, source->arrays, names);
    Renamed renamed = rename_arrays(arena, unwrapped.arrays, family->names);
    Fitted fitted = {renamed.arrays, store_of(arena, store->variables)};
    if (family->prefix) fitted.arrays = fit_decoder(arena, fitted.arrays, family->prefix, store);
    PUSH(arena, &fitted.notes, "");
    for (int i = 0; i < source->notes.count; i++)
        PUSH(arena, &fitted.notes, source->notes.items[i]);
    if (unwrapped.note) PUSH(arena, &fitted.notes, unwrapped.note);
    if (family->head) renew_head(arena, &fitted, family->head);
    if (family->fit) family->fit(arena, &fitted, input);
    if (renamed.unused.count)
        PUSH(arena, &fitted.notes,
             str_format(arena, "the model has no use for %s",
                        str_join(arena, renamed.unused, ", ")));
    fitted.notes.items[0] = describe_loaded(arena, &fitted, store, renamed.library);
    return fitted;
}
