// Takes wrappers' prefixes off tensors' names.
#include "core/models/wrappers.h"

#include "core/base/byte_map.h"
#include "core/base/utf8.h"

#define COMPILED "_orig_mod."

enum { MOST_PREFIXES = 8 };

static bool has_wanted(ArrayList arrays, const ByteMap *wanted) {
    for (int i = 0; i < arrays.count; i++)
        if (byte_map_find(wanted, bytes_of_text(arrays.items[i].name))) return true;
    return false;
}

// Any sub-module may have been compiled, so this one also stands inside names.
static bool remove_compiled(Arena *arena, ArrayList arrays, const ByteMap *wanted) {
    bool removed = false;
    for (NamedArray *next = arrays.items; next < arrays.items + arrays.count; next++) {
        const char *at;
        while ((at = strstr(next->name, COMPILED)) && (at == next->name || at[-1] == '.') &&
               !byte_map_find(wanted, bytes_of_text(next->name))) {
            next->name = str_format(arena, "%.*s%s", (int)(at - next->name), next->name,
                                    at + strlen(COMPILED));
            removed = true;
        }
    }
    return removed;
}

static bool remove_prefix(ArrayList arrays, const char *prefix) {
    bool removed = false;
    for (NamedArray *next = arrays.items; next < arrays.items + arrays.count; next++) {
        if (!str_starts_with(next->name, prefix)) continue;
        next->name += strlen(prefix);
        removed = true;
    }
    return removed;
}

Unwrapped wrappers_remove(Arena *arena, ArrayList arrays, StringList wanted) {
    ByteMap names = {arena};
    for (int i = 0; i < wanted.count; i++)
        byte_map_add(&names, bytes_of_text(wanted.items[i]), i);
    arrays.items = arena_copy(arena, arrays.items, (size_t)arrays.count * sizeof *arrays.items);
    arrays.capacity = arrays.count;
    StringList removed = {0};
    if (remove_compiled(arena, arrays, &names)) PUSH(arena, &removed, COMPILED);
    while (!has_wanted(arrays, &names) && removed.count < MOST_PREFIXES) {
        const char *prefix = remove_prefix(arrays, "module.")  ? "module."
                             : remove_prefix(arrays, "model.") ? "model."
                                                               : NULL;
        if (!prefix) break;
        PUSH(arena, &removed, prefix);
    }
    const char *note =
        str_format(arena, "the names are read without `%s`", str_join(arena, removed, "` and `"));
    return (Unwrapped){arrays, removed.count ? note : NULL, has_wanted(arrays, &names)};
}
