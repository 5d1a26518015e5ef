// Field tables: what a config may say about a struct. A table alone drives parsing, validation,
// spelling hints and help.
//
//     static const Field fields[] = {
//         FIELD_INT(Conv, out_channels, REQUIRED, "channels of the output", .min = 1),
//         FIELD_PAIR(Conv, padding, 0, "zeros on each side", .min = 0, WORDS("same", "valid")),
//         FIELD_FLOATS(Adam, betas, "[0.9, 0.999]", "decay rates", .length = 2, .below = 1),
//         {0},
//     };
//
// The third argument is the default, in YAML: bare (1e-3, true, null, auto), or as a C string
// ("mean", "[1, 2]"), or the word REQUIRED. It is taken as written, so it cannot be a macro. After
// the help come any of the options in `Field`.
#pragma once

#include "core/config/value.h"

#include <math.h>

typedef struct Component Component;
typedef struct Instance Instance;
typedef struct KeptFile KeptFile;
typedef struct Kind Kind;

typedef LIST(int64_t) IntList;
typedef LIST(double) FloatList;
typedef LIST(Instance *) InstanceList;

// Written `3` or `[3, 5]`, or as one of the field's words, which leaves the numbers 0.
typedef struct {
    int64_t height, width;
    const char *word;
} IntPair;

typedef enum {
    FIELD_TYPE_END,
    FIELD_TYPE_BOOL,
    FIELD_TYPE_INT,
    FIELD_TYPE_FLOAT,
    FIELD_TYPE_STRING,
    FIELD_TYPE_PATH,
    FIELD_TYPE_CHOICE,
    FIELD_TYPE_PAIR,
    FIELD_TYPE_INTS,
    FIELD_TYPE_FLOATS,
    FIELD_TYPE_STRINGS,
    FIELD_TYPE_VALUE,
    FIELD_TYPE_COMPONENT,
    FIELD_TYPE_COMPONENTS,
    FIELD_TYPE_NAMED_COMPONENTS,
    FIELD_TYPE_RECORD,
    FIELD_TYPE_RECORDS,
    FIELD_TYPE_INCLUDE,
} FieldType;

typedef struct Field Field;

struct Field {
    FieldType type;
    size_t offset, size;
    const char *default_text, *help;
    const Kind *kind;
    const Component *record;
    const Field *included;

    // Options.
    const char *name;         // the member's, unless given
    double min, max;          // inclusive bounds on a number, or on each number of a pair or list
    double above, below;      // exclusive bounds
    const char *const *words; // see WORDS
    int length;               // the exact length of a list of numbers or strings
    // Whether `null` and `auto` are accepted; a default of null or auto implies it. Either stores
    // `unset` in a bool, number, choice or pair, NULL in a pointer, and leaves a list empty.
    bool nullable, automatic;
    bool is_kept;         // see FIELD_KEPT_FILE
    bool reaches_outside; // its value is run or contacted, so a saved one needs trust
    // A path may be a URL, and its component then sees a local copy: see core/net/remote.h.
    bool is_local;    // this one may not
    bool only_starts; // only a run's start reads it, and checkpoints stand in for it afterwards
    bool holds_paths; // the texts in this FIELD_VALUE are paths too
    bool hides;       // a plugin's: the shared field of the same name keeps its default
    double unset;
};

// The choices of a choice or of each of a list's strings; the words that a pair takes.
#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})

// Each macro's comment gives the member's type, which the compiler checks.

// bool; or int, to tell `unset` from false.
#define FIELD_BOOL(Struct, member, value, ...) \
    FIELD_(BOOL, Struct, member, EITHER_(Struct, member, bool, int), #value, .help = __VA_ARGS__)
// int64_t or int.
#define FIELD_INT(Struct, member, value, ...) \
    FIELD_(INT, Struct, member, EITHER_(Struct, member, int64_t, int), #value, .help = __VA_ARGS__)
// double or float. NaN is refused, and so is infinity unless `.max = INFINITY` or the like is
// given.
#define FIELD_FLOAT(Struct, member, value, ...)                                   \
    FIELD_(FLOAT, Struct, member, EITHER_(Struct, member, double, float), #value, \
           .help = __VA_ARGS__)
// const char *. A number or bool is taken as it was written.
#define FIELD_STRING(Struct, member, value, ...) \
    FIELD_(STRING, Struct, member, ONLY_(Struct, member, const char *), #value, .help = __VA_ARGS__)
// const char *, with `~` expanded.
#define FIELD_PATH(Struct, member, value, ...) \
    FIELD_(PATH, Struct, member, ONLY_(Struct, member, const char *), #value, .help = __VA_ARGS__)
// KeptFile *: a path, to a file of which checkpoints keep what they need (core/registry/kept.h).
#define FIELD_KEPT_FILE(Struct, member, ...)                                                     \
    FIELD_(PATH, Struct, member, ONLY_(Struct, member, KeptFile *), "REQUIRED", .is_kept = true, \
           .help = __VA_ARGS__)
// An enum or int, which gets the index among the field's WORDS.
#define FIELD_CHOICE(Struct, member, value, ...)                                   \
    FIELD_(CHOICE, Struct, member, EITHER_(Struct, member, int, unsigned), #value, \
           .help = __VA_ARGS__)
// IntPair.
#define FIELD_PAIR(Struct, member, value, ...) \
    FIELD_(PAIR, Struct, member, ONLY_(Struct, member, IntPair), #value, .help = __VA_ARGS__)
// IntList, FloatList and StringList. A lone scalar is a list of one.
#define FIELD_INTS(Struct, member, value, ...) \
    FIELD_(INTS, Struct, member, ONLY_(Struct, member, IntList), #value, .help = __VA_ARGS__)
#define FIELD_FLOATS(Struct, member, value, ...) \
    FIELD_(FLOATS, Struct, member, ONLY_(Struct, member, FloatList), #value, .help = __VA_ARGS__)
#define FIELD_STRINGS(Struct, member, value, ...) \
    FIELD_(STRINGS, Struct, member, ONLY_(Struct, member, StringList), #value, .help = __VA_ARGS__)
// const Value *: any tree, unchecked.
#define FIELD_VALUE(Struct, member, value, ...) \
    FIELD_(VALUE, Struct, member, ONLY_(Struct, member, const Value *), #value, .help = __VA_ARGS__)

// Instance *: a component of a kind, as in FIELD_COMPONENT(S, loss, &loss_kind, null, "help"). If
// the default names a component, that one also stands for null and for a mapping with no
// `_target_`.
#define FIELD_COMPONENT(Struct, member, of_kind, value, ...)                                 \
    FIELD_(COMPONENT, Struct, member, EITHER_(Struct, member, Instance *, const Instance *), \
           #value, .kind = of_kind, .help = __VA_ARGS__)
// InstanceList: a list of components, named by their indices, or a mapping of names to components.
// In a mapping, null removes an entry, and one with no `_target_` is the component that its key
// names.
#define FIELD_COMPONENTS(Struct, member, of_kind, value, ...)                       \
    FIELD_(COMPONENTS, Struct, member, ONLY_(Struct, member, InstanceList), #value, \
           .kind = of_kind, .help = __VA_ARGS__)
// The same, but a list becomes a mapping by the components' names: `metrics: [accuracy]`.
#define FIELD_NAMED_COMPONENTS(Struct, member, of_kind, value, ...)                       \
    FIELD_(NAMED_COMPONENTS, Struct, member, ONLY_(Struct, member, InstanceList), #value, \
           .kind = of_kind, .help = __VA_ARGS__)
// The record's own struct, in place. `of_record` points to a Component.
#define FIELD_RECORD(Struct, member, of_record, text)                                  \
    FIELD_(RECORD, Struct, member, sizeof MEMBER_(Struct, member), "{}", .help = text, \
           .record = of_record)
// InstanceList: a mapping of names to records; null removes one.
#define FIELD_RECORDS(Struct, member, of_record, value, ...)                     \
    FIELD_(RECORDS, Struct, member, ONLY_(Struct, member, InstanceList), #value, \
           .record = of_record, .help = __VA_ARGS__)
// Shares a table: its fields are written as the component's own, and fill the struct `member`.
#define FIELD_INCLUDE(Struct, member, table) \
    { .type = FIELD_TYPE_INCLUDE, .offset = offsetof(Struct, member), .included = table }

#define MEMBER_(Struct, member) (((Struct *)0)->member)
#define ONLY_(Struct, member, A) _Generic(MEMBER_(Struct, member), A : sizeof(A))
#define EITHER_(Struct, member, A, B) \
    _Generic(MEMBER_(Struct, member), A : sizeof(A), B : sizeof(B))
// A bound that is NaN is no bound. Options override these initialisers.
#define FIELD_(TYPE, Struct, member, bytes, value, ...)                                           \
    {                                                                                             \
        .type = FIELD_TYPE_##TYPE, .name = #member, .offset = offsetof(Struct, member),           \
        .size = bytes, .default_text = value, .min = NAN, .max = NAN, .above = NAN, .below = NAN, \
        __VA_ARGS__                                                                               \
    }
