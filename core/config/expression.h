// Parses the two small languages inside strings: OmegaConf's interpolations and the values of
// Hydra's overrides. They share their scalars, quotes, lists and mappings.
#pragma once

#include "core/config/value.h"

// What an unquoted word may hold beside letters and digits; and what it may after a backslash.
#define WORD_PUNCTUATION "_/-\\+.$%*@?|"
#define ESCAPABLE "\\()[]{}:=, \t"

typedef enum {
    EXPRESSION_SCALAR,    // `scalar`
    EXPRESSION_TEXT,      // the parts, joined as text
    EXPRESSION_LIST,      // [parts...]
    EXPRESSION_MAP,       // {parts...}, each with its `key`
    EXPRESSION_REFERENCE, // ${a.b[0]}: a part per key
    EXPRESSION_CALL,      // ${name:parts...} or name(parts...); a named argument has a `key`
} ExpressionType;

typedef struct Expression Expression;

struct Expression {
    ExpressionType type;
    Value *scalar;
    const Value *key;
    const Expression *name; // of a call; NULL for a sweep such as `1,2`
    int dots;               // that lead a relative reference
    bool bracketed;         // of a reference's key
    LIST(Expression *) parts;
};

// A string with interpolations. One that fills the whole string is returned as itself. `path` is
// its key, for the message.
Expression *parse_interpolated(Arena *arena, const Value *text, const char *path, Error *error);
// What follows the `=` of an override; interpolations in it stay text.
Expression *parse_override_value(Arena *arena, const char *text, Origin origin, Error *error);
// The whole text as one argument of a resolver. Blanks around a word are part of it.
Expression *parse_argument(Arena *arena, const char *text, Origin origin, Error *error);
// Fails on what OmegaConf cannot hold: a null key, or a malformed interpolation.
bool expression_check_tree(Arena *arena, const Value *tree, const char *path, Error *error);
// Adds `child` to a list, or to a mapping under the part's key, which may be null.
void expression_place(Arena *arena, Value *container, const Expression *part, Value *child);
