// Orders and matches texts by their keys, so that no spelling of them changes a label.
#include "core/data/class_names.h"

#include "core/base/byte_map.h"
#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/formats/table/cell.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct {
    const char *key, *text;
} Keyed;

static int compare_keys(const void *left, const void *right) {
    const char *a = ((const Keyed *)left)->key, *b = ((const Keyed *)right)->key;
    bool is_number[] = {!a[strspn(a, "0123456789")], !b[strspn(b, "0123456789")]};
    if (is_number[0] != is_number[1]) return is_number[1] - is_number[0];
    if (is_number[0] && strlen(a) != strlen(b)) return strlen(a) < strlen(b) ? -1 : 1;
    return strcmp(a, b);
}

StringList class_names_sorted(Arena *arena, StringList texts) {
    Keyed *keyed = NEW_ARRAY(arena, Keyed, texts.count);
    for (int i = 0; i < texts.count; i++)
        keyed[i] = (Keyed){cell_key(arena, texts.items[i]), texts.items[i]};
    qsort(keyed, (size_t)texts.count, sizeof *keyed, compare_keys);
    StringList names = {0};
    for (int i = 0; i < texts.count; i++)
        PUSH(arena, &names, str_copy(arena, keyed[i].text));
    return names;
}

StringList class_names_of(Arena *arena, StringList texts, const char *plural) {
    StringList names = class_names_sorted(arena, texts);
    ByteMap seen = {arena};
    for (int i = 0; i < names.count; i++) {
        char *lower = str_copy(arena, names.items[i]);
        for (char *at = lower; *at; at++)
            *at = (char)tolower((uint8_t)*at);
        int64_t twin = byte_map_add(&seen, bytes_of_text(lower), i)->value;
        if (twin != i)
            log_warning("\"%s\" and \"%s\" are taken as two %s", names.items[twin], names.items[i],
                        plural);
    }
    return names;
}

int32_t *class_names_match(Arena *arena, StringList texts, StringList names) {
    Arena *scratch = arena_new();
    ByteMap known = {scratch};
    for (int i = 0; i < names.count; i++)
        byte_map_add(&known, bytes_of_text(cell_key(scratch, names.items[i])), i);
    int32_t *indices = NEW_ARRAY(arena, int32_t, texts.count);
    for (int i = 0; i < texts.count; i++) {
        const MapEntry *entry =
            byte_map_find(&known, bytes_of_text(cell_key(scratch, texts.items[i])));
        indices[i] = entry ? (int32_t)entry->value : -1;
    }
    arena_free(scratch);
    return indices;
}
