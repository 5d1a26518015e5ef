// Python's pickle format, read as data: a function or class that it names stays a name, and a call
// stays a record of one. Nothing is imported or run.
#pragma once

#include "core/base/file.h"

enum { PICKLE_MOST_OPCODES = 5000000 };

typedef enum {
    PICKLE_NONE,
    PICKLE_INTEGER,    // booleans too
    PICKLE_OTHER,      // a float, or an integer of more than 64 bits
    PICKLE_TEXT,       // a string or bytes
    PICKLE_NAME,       // of a function or class, as in collections.OrderedDict
    PICKLE_PERSISTENT, // stands for something outside the pickle, which `arguments` identifies
    PICKLE_LIST,       // tuples and sets too
    PICKLE_DICT,
    PICKLE_OBJECT, // what `maker` would make of `arguments`
} PickleKind;

// Values may be shared, and may contain themselves.
typedef struct Pickled Pickled;
typedef LIST(Pickled *) PickledList;

struct Pickled {
    PickleKind kind;
    bool
        is_keyed; // `items` are keys and values in turn: a dict, or an object that is filled as one
    bool is_called; // a name that is called, and not just mentioned or given an empty instance
    int64_t integer;
    Bytes text; // a NUL follows that of a name
    PickledList items;
    Pickled *maker, *arguments, *state;
};

typedef struct {
    Pickled *root;
    PickledList names, persistent; // all the values of those kinds, wherever they lie
} Pickle;

// Reads the pickle at the start of `*bytes`, of protocol 1 to 5, and moves past it. Texts point
// into the bytes. Failures are ERROR_DATA, and leave the names that were read before.
bool pickle_parse(Arena *arena, Bytes *bytes, Pickle *pickle, Error *error);

// These take NULL and values of any kind, so that calls can be chained.
bool pickled_is(const Pickled *value, PickleKind kind);
// Whether it is that text or name.
bool pickled_equals(const Pickled *value, const char *text);
// An item of a list, or the value under a key; NULL if there is none.
Pickled *pickled_at(const Pickled *list, int index);
Pickled *pickled_get(const Pickled *dict, const char *key);
// The name of an object's maker; "" if it has none.
const char *pickled_maker(const Pickled *value);
