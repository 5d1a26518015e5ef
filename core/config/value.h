// The config tree: scalars, lists and ordered mappings, each of which knows where it was written.
//
// Functions that read a tree accept NULL for an absent value, so that lookups chain.
#pragma once

#include "core/base/str.h"

// Limits on every tree that is read, composed or resolved.
enum { VALUE_MAX_DEPTH = 64, VALUE_MAX_COUNT = 200000, VALUE_MAX_KEYS = 5000 };

typedef enum {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_MAP,
} ValueType;

typedef struct Value Value;
typedef LIST(Value *) ValueList;

struct Value {
    ValueType type;
    bool boolean;
    int64_t integer;
    double number;      // of a float, and of an int too
    const char *text;   // a string; any other scalar as it was written; NULL for a list or mapping
    ValueList children; // of a list or mapping, in order
    Origin origin;
    bool aliased; // it has a YAML anchor that an alias uses
    char quote;   // that it stood between in an override; else 0

    // Set while the value is an entry of a mapping. Keys that are not strings, as in `{1: a}`, are
    // found by their text.
    const char *key;
    ValueType key_type;
    Origin key_origin;

    struct KeyIndex *index; // private: of a large mapping's children
};

// A null, or an empty list or mapping.
Value *value_new(Arena *arena, ValueType type, Origin origin);
Value *value_bool(Arena *arena, bool boolean, Origin origin);
Value *value_int(Arena *arena, int64_t integer, Origin origin);
Value *value_float(Arena *arena, double number, Origin origin);
// Copies `text`.
Value *value_string(Arena *arena, const char *text, Origin origin);
// A list of them.
Value *value_from_strings(Arena *arena, StringList strings);
// A copy without the children.
Value *value_copy_bare(Arena *arena, const Value *value);
// A deep copy, which shares its strings and sources with the original.
Value *value_copy(Arena *arena, const Value *value);
// What a value counts for against VALUE_MAX_COUNT: one, and more if its text or key is long.
int value_weight(const Value *value);
// The sum of that over the tree.
int64_t value_count(const Value *value);
// Gives the whole tree one origin.
void value_place(Value *value, Origin origin);

static inline bool value_is(const Value *value, ValueType type) {
    return value && value->type == type;
}

static inline bool value_is_null(const Value *value) {
    return !value || value->type == VALUE_NULL;
}

static inline bool value_is_number(const Value *value) {
    return value_is(value, VALUE_INT) || value_is(value, VALUE_FLOAT);
}

static inline bool value_is_container(const Value *value) {
    return value_is(value, VALUE_LIST) || value_is(value, VALUE_MAP);
}

// Whether the value is the string `text`.
bool value_is_text(const Value *value, const char *text);
// Whether the value is `???`, which stands for one that the user has yet to give.
bool value_is_missing(const Value *value);
// Whether the value is a string with `${` in it.
bool value_is_interpolated(const Value *value);

// A mapping's entry, or a list's item by its index as text; NULL if there is none.
Value *value_get(const Value *container, const char *key);
// Its place among the children; -1 if there is none.
int value_index(const Value *container, const char *key);
// The value at a dotted path such as "model.layers.0.bias"; "" is `root` itself.
Value *value_find(const Value *root, const char *path);
// The keys of a mapping.
StringList value_keys(Arena *arena, const Value *map);
// The key of a container's child, or its index as text.
const char *value_child_name(Arena *arena, const Value *container, int index);
// "PATH.KEY", or "KEY" if the path is empty.
const char *key_join(Arena *arena, const char *path, const char *key);
StringList key_split(Arena *arena, const char *path);
// Whether the dotted `key` is `outer`, or lies beneath it.
bool key_is_within(const char *key, const char *outer);

// Makes `child`, which must be in no other container, an entry of the mapping. An entry that is
// replaced keeps its place.
void value_set(Arena *arena, Value *map, const char *key, Value *child);
// The same at a dotted path, making mappings on the way in place of whatever else is there.
void value_set_path(Arena *arena, Value *root, const char *path, Value *child);
// Gives `entry` the key that a scalar stands for, which is spelled as in JSON.
void value_name(Arena *arena, Value *entry, const Value *key);
// The mapping's entry with the same key as `entry`. As in Python, 1, 1.0 and true are one key.
Value *value_counterpart(const Value *map, const Value *entry);
// Like value_set, for a value that has its key already.
void value_put(Arena *arena, Value *map, Value *entry);
void value_append(Arena *arena, Value *list, Value *child);
// Removes and returns what value_get would find.
Value *value_remove(Value *container, const char *key);
// Gives `target` the contents and origin of `source`, and leaves it its key.
void value_assign(Value *target, const Value *source);

// Equality as in Python: mappings in any order, and 1 equals 1.0. NaN equals itself.
bool value_equal(const Value *a, const Value *b);
// For messages: `the text "abc"`, `3.5`, `null`, `a list`.
ShortText value_describe(const Value *value);

// A place where two trees differ. One side is NULL where only the other has the key.
typedef struct {
    const char *path;
    const Value *before, *after;
} Change;

typedef LIST(Change) ChangeList;

// Descends into mappings, and into lists of one length that hold mappings.
ChangeList value_diff(Arena *arena, const Value *before, const Value *after);
