// Finds the value that a key in an interpolation names, as OmegaConf does.
#include "core/config/python.h"
#include "core/config/resolver.h"

#include <stdlib.h>
#include <strings.h>

Cell *resolver_child(Resolver *resolver, Cell *cell, int index) {
    Arena *arena = resolver->arena;
    const Value *value = cell->value;
    if (!cell->children) cell->children = NEW_ARRAY(arena, Cell *, value->children.count);
    if (!cell->children[index]) {
        const char *name = value_child_name(arena, value, index);
        cell->children[index] = cell_new(resolver, value->children.items[index], cell,
                                         cell->path ? key_join(arena, cell->path, name) : NULL);
    }
    return cell->children[index];
}

Cell *resolver_named_child(Resolver *resolver, Cell *cell, const char *key) {
    int index = value_index(cell->value, key);
    return index < 0 ? NULL : resolver_child(resolver, cell, index);
}

// "a.b[c.d]" is a, b and c.d. Text after a closing bracket counts for nothing.
static StringList split_key(Arena *arena, const char *key) {
    StringList names = {0};
    size_t length = strcspn(key, ".[");
    if (length) PUSH(arena, &names, str_copy_n(arena, key, length));
    for (const char *at = key + length; *at; at += 1 + length) {
        length = strcspn(at + 1, *at == '.' ? ".[" : *at == '[' ? "]\n" : "");
        if (*at == '.' || (*at == '[' && at[1 + length] == ']'))
            PUSH(arena, &names, str_copy_n(arena, at + 1, length));
        else
            length = 0;
    }
    return names;
}

void resolver_hint_variable(Resolver *resolver, const char *name) {
    if (name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")] && !getenv(name)) return;
    StringList keys = value_keys(resolver->arena, resolver->root->value);
    for (int i = 0; i < keys.count; i++)
        if (strcasecmp(keys.items[i], name) == 0) return;
    error_hint(resolver->error,
               "for an environment variable, write ${oc.env:%s}, or \\${%s} to leave it to a shell",
               name, name);
}

static Cell *fail_absent(Resolver *resolver, const Cell *holder, const Cell *cell,
                         const char *key) {
    resolver_refuse(resolver, holder, "cannot resolve %s: there is no key %s", holder->value->text,
                    key_join(resolver->arena, cell->path ? cell->path : "", key));
    if (cell == resolver->root && str_equal(key, "hydra"))
        error_hint(resolver->error, "the hydra block is read as in ${hydra:job.name}");
    if (cell == resolver->root) resolver_hint_variable(resolver, key);
    if (value_get(cell->value, key))
        error_hint(resolver->error, "Hydra reads only keys that are text, indexes from 0, and "
                                    "nothing inside a resolver's result without oc.create");
    else
        hint_nearest(resolver->error, key, value_keys(resolver->arena, cell->value));
    return NULL;
}

// What OmegaConf would find. To it, a list or mapping that a resolver computed is opaque.
static Cell *strict_child(Resolver *resolver, const Cell *holder, Cell *cell, const char *key) {
    if (!cell->path) return NULL;
    if (cell->value->type == VALUE_LIST) {
        const Value *index = python_cast(resolver->arena, VALUE_INT,
                                         value_string(resolver->arena, key, (Origin){0}));
        if (!index) return fail_absent(resolver, holder, cell, key);
        bool is_inside = index->integer >= 0 && index->integer < cell->value->children.count;
        return is_inside ? resolver_child(resolver, cell, (int)index->integer) : NULL;
    }
    // The rest of the config does not see the `hydra` block as a key.
    bool is_hydras = holder->path && key_is_within(holder->path, "hydra");
    if (is_hydras && resolver->hydra && cell == resolver->root && str_equal(key, "hydra"))
        return resolver->hydra;
    Cell *child = resolver_named_child(resolver, cell, key);
    return child && child->value->key_type == VALUE_STRING ? child : NULL;
}

Cell *resolver_descend(Resolver *resolver, Cell *holder, Cell *from, const char *key,
                       bool required) {
    StringList names = split_key(resolver->arena, key);
    Cell *place = from;
    for (int i = 0; i < names.count; i++) {
        Cell *cell = resolver_follow(resolver, place);
        if (!cell) return NULL;
        if (cell_is_unknown(cell)) return place;
        place = strict_child(resolver, holder, cell, names.items[i]);
        if (!place && required && !resolver->plain)
            place = resolver_named_child(resolver, cell, names.items[i]);
        if (!place) return required ? fail_absent(resolver, holder, cell, names.items[i]) : NULL;
        if (resolver->targets && place->path) PUSH(resolver->arena, resolver->targets, place->path);
    }
    return place;
}

Cell *resolver_select(Resolver *resolver, Cell *holder, const char *key, bool required) {
    size_t dots = strspn(key, ".");
    Cell *from = dots ? holder : resolver->root;
    for (size_t i = 0; i < dots; i++)
        if (!(from = from->parent))
            return resolver_refuse(resolver, holder, "%s reaches above the top",
                                   holder->value->text);
    return resolver_descend(resolver, holder, from, key + dots, required);
}
