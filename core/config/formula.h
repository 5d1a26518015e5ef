// Parses a formula: Python's arithmetic, comparisons, conditionals, calls and indices, with no
// assignments, attributes or loops. `${eval:...}` computes one on values, and `expression` builds
// one as a graph.
#pragma once

#include "core/config/value.h"

enum { FORMULA_MAX_LENGTH = 10000 };

typedef enum {
    FORMULA_VALUE,       // `value`
    FORMULA_NAME,        // `name`; and `value`, if that is a constant such as pi or None
    FORMULA_LIST,        // [parts...]
    FORMULA_SLICE,       // parts[0]:parts[1], where one that is left out is None
    FORMULA_CALL,        // name(parts...), of which some may have a `keyword`
    FORMULA_SERIES,      // from the left, with each part's `symbol`; that of a LIST of indices is [
    FORMULA_COMPARISON,  // likewise, where `a < b < c` is `a < b and b < c`
    FORMULA_SIGN,        // parts[0] times `value`, which is 1 or -1
    FORMULA_TRUTH,       // whether the truth of parts[0] is `value`
    FORMULA_CONDITIONAL, // parts[0] if parts[1] else parts[2]
} FormulaType;

typedef struct Formula Formula;

struct Formula {
    FormulaType type;
    const Value *value;
    const char *name;
    LIST(Formula *) parts;
    const char *symbol, *keyword; // that come before it, as a part of another
};

// Says how many more characters belong to the name that has been read, as a key's may.
typedef size_t NameExtension(const char *name, const char *rest);

// `extend` may be NULL. Failures are ERROR_CONFIG, without an origin.
const Formula *formula_parse(Arena *arena, const char *text, NameExtension *extend, Error *error);
