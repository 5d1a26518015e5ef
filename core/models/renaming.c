// Applies tables of renamings.
#include "core/models/renaming.h"

#include "core/base/file.h"

#include <ctype.h>
#include <stdlib.h>

size_t name_match(const char *pattern, const char *name, Numbers *numbers) {
    const char *start = name;
    *numbers = (Numbers){0};
    for (; *pattern; pattern++) {
        if (*pattern != '#') {
            if (*name++ != *pattern) return 0;
            continue;
        }
        char *end;
        long number = strtol(name, &end, 10);
        if (!isdigit((unsigned char)*name) || number > INT32_MAX) return 0;
        numbers->items[numbers->count++] = number;
        name = end;
    }
    return (size_t)(name - start);
}

// NULL if the rule is not for this name.
static const char *new_name(Arena *arena, const NameTable *table, const NameRule *rule,
                            const char *name) {
    if (str_starts_with(name, table->wrapper)) name += strlen(table->wrapper);
    Numbers numbers;
    size_t length = name_match(rule->from, name, &numbers);
    if (!length) return NULL;
    Text text = {.arena = arena};
    const long *number = numbers.items;
    for (const char *c = rule->to; *c; c++)
        if (*c == '#' || *c == '+')
            text_printf(&text, "%ld", *number++ + (*c == '+'));
        else
            text_append_n(&text, c, 1);
    text_append(&text, name + length);
    return text_string(&text);
}

static const NameTable *table_for(Arena *arena, ArrayList arrays, const NameTable *tables) {
    for (const NameTable *table = tables; table && table->library; table++)
        for (int i = 0; i < arrays.count; i++)
            if (new_name(arena, table, table->rules, arrays.items[i].name)) return table;
    return NULL;
}

typedef struct {
    NamedArray tensor;
    const char *old_name;
    NameTreatment treatment;
} Match;

static Match match(Arena *arena, const NameTable *table, NamedArray tensor) {
    for (const NameRule *rule = table->rules; rule->from; rule++) {
        const char *name = new_name(arena, table, rule, tensor.name);
        if (name) return (Match){{name, tensor.array}, tensor.name, rule->treatment};
    }
    return (Match){tensor, tensor.name};
}

// Whether the file has all three projections of that name, in one shape.
static bool find_projections(const Match *matches, int count, NamedArray one, Array parts[3]) {
    int found = 0;
    for (const Match *other = matches; other < matches + count; other++) {
        if (other->treatment < RENAMED_QUERY || !str_equal(other->tensor.name, one.name) ||
            !shape_equal(other->tensor.array.shape, one.array.shape))
            continue;
        parts[other->treatment - RENAMED_QUERY] = other->tensor.array;
        found |= 1 << (other->treatment - RENAMED_QUERY);
    }
    return found == 7 && one.array.shape.rank > 0;
}

static Array stack(Arena *arena, const Array parts[3]) {
    Shape shape = parts[0].shape;
    int64_t count = shape_count(shape);
    shape.dims[0] *= 3;
    Array all = array_new(arena, DTYPE_F32, shape);
    for (int i = 0; i < 3; i++) {
        dtype_convert((float *)all.data + i * count, DTYPE_F32, parts[i].data, parts[i].dtype,
                      count);
        file_release((Bytes){parts[i].data, (size_t)array_bytes(parts[i])});
    }
    return all;
}

Renamed rename_arrays(Arena *arena, ArrayList arrays, const NameTable *tables) {
    const NameTable *table = table_for(arena, arrays, tables);
    if (!table) return (Renamed){arrays};
    Match *matches = NEW_ARRAY(arena, Match, arrays.count);
    for (int i = 0; i < arrays.count; i++)
        matches[i] = match(arena, table, arrays.items[i]);
    Renamed renamed = {.library = table->library};
    for (const Match *next = matches; next < matches + arrays.count; next++) {
        NamedArray tensor = next->tensor;
        Shape shape = tensor.array.shape;
        Array parts[3] = {0};
        if (next->treatment == RENAMED_UNUSED) {
            PUSH(arena, &renamed.unused, next->old_name);
            continue;
        }
        if (next->treatment == RENAMED_FLATTENED && shape.rank == 4)
            tensor.array.shape = SHAPE(shape.dims[0], shape_count(shape_tail(shape)));
        if (next->treatment >= RENAMED_QUERY &&
            !find_projections(matches, arrays.count, tensor, parts))
            tensor.name = next->old_name;
        else if (next->treatment == RENAMED_QUERY)
            tensor.array = stack(arena, parts);
        else if (next->treatment > RENAMED_QUERY)
            continue;
        PUSH(arena, &renamed.arrays, tensor);
    }
    return renamed;
}
