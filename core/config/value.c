// Builds, searches and compares config trees.
#include "core/config/value.h"

#include "core/base/byte_map.h"
#include "core/base/utf8.h"
#include "core/config/scalar.h"
#include "core/config/yaml.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FEWEST_INDEXED = 64 };

// It holds for these children alone. Values that are assigned share theirs, and may then part.
typedef struct KeyIndex {
    ValueList children;
    ByteMap places;
} KeyIndex;

static bool is_indexed(const Value *map) {
    return map->index && map->index->children.items == map->children.items &&
           map->index->children.count == map->children.count;
}

Value *value_new(Arena *arena, ValueType type, Origin origin) {
    Value *value = NEW(arena, Value);
    *value = (Value){.type = type, .text = type == VALUE_NULL ? "null" : NULL, .origin = origin};
    return value;
}

Value *value_bool(Arena *arena, bool boolean, Origin origin) {
    Value *value = value_new(arena, VALUE_BOOL, origin);
    value->boolean = boolean;
    value->text = boolean ? "true" : "false";
    return value;
}

Value *value_int(Arena *arena, int64_t integer, Origin origin) {
    Value *value = value_new(arena, VALUE_INT, origin);
    value->integer = integer;
    value->number = (double)integer;
    value->text = str_format(arena, "%lld", (long long)integer);
    return value;
}

Value *value_float(Arena *arena, double number, Origin origin) {
    Value *value = value_new(arena, VALUE_FLOAT, origin);
    value->number = number;
    value->text = str_copy(arena, float_text(number).text);
    return value;
}

Value *value_string(Arena *arena, const char *text, Origin origin) {
    Value *value = value_new(arena, VALUE_STRING, origin);
    value->text = str_copy(arena, text);
    return value;
}

Value *value_from_strings(Arena *arena, StringList strings) {
    Value *list = value_new(arena, VALUE_LIST, (Origin){0});
    for (int i = 0; i < strings.count; i++)
        value_append(arena, list, value_string(arena, strings.items[i], (Origin){0}));
    return list;
}

Value *value_copy_bare(Arena *arena, const Value *value) {
    Value *copy = arena_copy(arena, value, sizeof *value);
    copy->children = (ValueList){0};
    copy->index = NULL;
    return copy;
}

Value *value_copy(Arena *arena, const Value *value) {
    if (!value) return NULL;
    Value *copy = value_copy_bare(arena, value);
    for (int i = 0; i < value->children.count; i++)
        value_append(arena, copy, value_copy(arena, value->children.items[i]));
    return copy;
}

int value_weight(const Value *value) {
    size_t length = (value->text ? strlen(value->text) : 0) + (value->key ? strlen(value->key) : 0);
    return 1 + (int)(length / 128);
}

int64_t value_count(const Value *value) {
    int64_t count = value_weight(value);
    for (int i = 0; i < value->children.count; i++)
        count += value_count(value->children.items[i]);
    return count;
}

void value_place(Value *value, Origin origin) {
    value->origin = value->key_origin = origin;
    for (int i = 0; i < value->children.count; i++)
        value_place(value->children.items[i], origin);
}

bool value_is_text(const Value *value, const char *text) {
    return value_is(value, VALUE_STRING) && str_equal(value->text, text);
}

bool value_is_missing(const Value *value) {
    return value_is_text(value, "???");
}

bool value_is_interpolated(const Value *value) {
    return value_is(value, VALUE_STRING) && strstr(value->text, "${");
}

// -1 if there is no such child.
static int child_index(const Value *container, const char *key, size_t length) {
    if (is_indexed(container)) {
        const MapEntry *entry =
            byte_map_find(&container->index->places, (Bytes){(const uint8_t *)key, length});
        return entry ? (int)entry->value : -1;
    }
    if (container->type == VALUE_MAP) {
        for (int i = 0; i < container->children.count; i++) {
            const char *other = container->children.items[i]->key;
            if (length && *other != *key) continue;
            if (strncmp(other, key, length) == 0 && !other[length]) return i;
        }
        return -1;
    }
    char *end;
    long index = strtol(key, &end, 10), count = container->children.count;
    if (!length || end != key + length || index < -count || index >= count) return -1;
    return (int)(index < 0 ? index + count : index);
}

static Value *child_of(const Value *container, const char *key, size_t length) {
    if (!container || !container->children.items) return NULL;
    int index = child_index(container, key, length);
    return index < 0 ? NULL : container->children.items[index];
}

Value *value_get(const Value *container, const char *key) {
    return child_of(container, key, strlen(key));
}

int value_index(const Value *container, const char *key) {
    return container ? child_index(container, key, strlen(key)) : -1;
}

Value *value_find(const Value *root, const char *path) {
    while (root && *path) {
        size_t length = strcspn(path, ".");
        root = child_of(root, path, length);
        path += length + (path[length] == '.');
    }
    return (Value *)root;
}

StringList value_keys(Arena *arena, const Value *map) {
    StringList keys = {0};
    for (int i = 0; value_is(map, VALUE_MAP) && i < map->children.count; i++)
        PUSH(arena, &keys, map->children.items[i]->key);
    return keys;
}

const char *value_child_name(Arena *arena, const Value *container, int index) {
    if (container->type == VALUE_MAP) return container->children.items[index]->key;
    return str_format(arena, "%d", index);
}

const char *key_join(Arena *arena, const char *path, const char *key) {
    return *path && *key ? str_format(arena, "%s.%s", path, key) : *key ? key : path;
}

StringList key_split(Arena *arena, const char *path) {
    StringList keys = {0};
    while (*path) {
        size_t length = strcspn(path, ".");
        PUSH(arena, &keys, str_copy_n(arena, path, length));
        path += length + (path[length] == '.');
    }
    return keys;
}

bool key_is_within(const char *key, const char *outer) {
    return str_starts_with(key, outer) && (!key[strlen(outer)] || key[strlen(outer)] == '.');
}

void value_name(Arena *arena, Value *entry, const Value *key) {
    entry->key = key->type == VALUE_STRING ? key->text : json_format_inline(arena, key);
    entry->key_type = key->type;
    entry->key_origin = key->origin;
}

static int counterpart_index(const Value *map, const Value *entry) {
    int index = child_index(map, entry->key, strlen(entry->key));
    if (index >= 0 || entry->key_type == VALUE_STRING || entry->key_type == VALUE_NULL)
        return index;
    double number = entry->key_type == VALUE_BOOL ? *entry->key == 't' : strtod(entry->key, NULL);
    if (number != floor(number) || fabs(number) >= 0x1p53) return -1;
    ShortText whole, fraction = float_text(number == 0 ? 0 : number);
    snprintf(whole.text, sizeof whole.text, "%lld", (long long)number);
    const char *spellings[] = {whole.text, fraction.text, number == 1 ? "true" : "false", "-0.0"};
    for (int i = 0; i < 2 + (number == 1) + 2 * (number == 0); i++) {
        index = child_index(map, spellings[i], strlen(spellings[i]));
        if (index >= 0 && map->children.items[index]->key_type != VALUE_STRING) return index;
    }
    return -1;
}

Value *value_counterpart(const Value *map, const Value *entry) {
    int index = map->children.items ? counterpart_index(map, entry) : -1;
    return index < 0 ? NULL : map->children.items[index];
}

void value_put(Arena *arena, Value *map, Value *entry) {
    int index = map->children.items ? counterpart_index(map, entry) : -1;
    if (index < 0) {
        value_append(arena, map, entry);
    } else {
        entry->key = map->children.items[index]->key;
        entry->key_type = map->children.items[index]->key_type;
        map->children.items[index] = entry;
    }
}

void value_set(Arena *arena, Value *map, const char *key, Value *child) {
    child->key = str_copy(arena, key);
    child->key_type = VALUE_STRING;
    child->key_origin = child->origin;
    value_put(arena, map, child);
}

void value_set_path(Arena *arena, Value *root, const char *path, Value *child) {
    StringList keys = key_split(arena, path);
    for (int i = 0; i < keys.count; i++) {
        Value *next = value_get(root, keys.items[i]);
        if (!next) {
            if (root->type != VALUE_MAP)
                value_assign(root, value_new(arena, VALUE_MAP, child->origin));
            next = value_new(arena, VALUE_NULL, child->origin);
            value_set(arena, root, keys.items[i], next);
        }
        root = next;
    }
    value_assign(root, child);
}

void value_append(Arena *arena, Value *list, Value *child) {
    bool was_indexed = is_indexed(list) && list->index->places.arena == arena;
    PUSH(arena, &list->children, child);
    if (list->type != VALUE_MAP || list->children.count < FEWEST_INDEXED) return;
    if (!was_indexed)
        list->index = arena_copy(arena, &(KeyIndex){.places = {arena}}, sizeof(KeyIndex));
    for (int i = list->index->children.count; i < list->children.count; i++)
        byte_map_add(&list->index->places, bytes_of_text(list->children.items[i]->key), i);
    list->index->children = list->children;
}

Value *value_remove(Value *container, const char *key) {
    int index = value_index(container, key);
    if (index < 0) return NULL;
    container->index = NULL;
    ValueList *children = &container->children;
    Value *child = children->items[index];
    children->count--;
    for (int i = index; i < children->count; i++)
        children->items[i] = children->items[i + 1];
    return child;
}

void value_assign(Value *target, const Value *source) {
    Value result = *source;
    result.key = target->key;
    result.key_type = target->key_type;
    result.key_origin = target->key_origin;
    *target = result;
}

bool value_equal(const Value *a, const Value *b) {
    if (!a || !b) return a == b;
    if (a->type == VALUE_INT && b->type == VALUE_INT) return a->integer == b->integer;
    if (value_is_number(a) && value_is_number(b))
        return a->number == b->number || (isnan(a->number) && isnan(b->number));
    if (a->type != b->type || a->children.count != b->children.count) return false;
    if (a->type == VALUE_BOOL) return a->boolean == b->boolean;
    if (a->type == VALUE_STRING) return str_equal(a->text, b->text);
    for (int i = 0; i < a->children.count; i++) {
        const Value *child = a->children.items[i];
        const Value *other = a->type == VALUE_MAP ? value_get(b, child->key) : b->children.items[i];
        if (!value_equal(child, other)) return false;
    }
    return true;
}

ShortText value_describe(const Value *value) {
    enum { LONGEST = 60 };
    if (value_is_null(value)) return (ShortText){"null"};
    if (value->type == VALUE_LIST) return (ShortText){"a list"};
    if (value->type == VALUE_MAP) return (ShortText){"a mapping"};
    int length = (int)strnlen(value->text, LONGEST);
    while (length && (value->text[length] & 0xc0) == 0x80) // not inside a UTF-8 character
        length--;
    bool quoted = value->type == VALUE_STRING;
    ShortText result;
    snprintf(result.text, sizeof result.text, "%s%.*s%s%s", quoted ? "the text \"" : "", length,
             value->text, value->text[length] ? "..." : "", quoted ? "\"" : "");
    return result;
}

static bool compare_by_child(const Value *before, const Value *after) {
    if (before->type != after->type) return false;
    if (before->type == VALUE_MAP) return true;
    if (before->children.count != after->children.count) return false;
    for (int i = 0; i < before->children.count; i++)
        if (before->children.items[i]->type == VALUE_MAP) return true;
    return false;
}

static void diff(Arena *arena, const char *path, const Value *before, const Value *after,
                 ChangeList *changes) {
    if (value_equal(before, after)) return;
    if (!before || !after || !compare_by_child(before, after)) {
        PUSH(arena, changes, (Change){path, before, after});
        return;
    }
    for (int i = 0; i < before->children.count; i++) {
        const char *key = value_child_name(arena, before, i);
        diff(arena, key_join(arena, path, key), before->children.items[i], value_get(after, key),
             changes);
    }
    for (int i = 0; after->type == VALUE_MAP && i < after->children.count; i++) {
        const Value *added = after->children.items[i];
        if (!value_get(before, added->key))
            diff(arena, key_join(arena, path, added->key), NULL, added, changes);
    }
}

ChangeList value_diff(Arena *arena, const Value *before, const Value *after) {
    ChangeList changes = {0};
    diff(arena, "", before, after, &changes);
    return changes;
}
