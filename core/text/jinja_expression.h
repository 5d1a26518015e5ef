// Jinja's expressions, which are evaluated as they are parsed. For jinja.c alone.
#pragma once

#include "core/text/jinja.h"

typedef struct {
    Arena *arena; // owns every value
    const char *at;
    json_t *variables;
    int idle; // within so many branches that are not taken, where nothing fails but the syntax
    int depth;
    int64_t work_left;
    Error *error;
} Jinja;

// Takes a sign or a whole word, if that is next.
bool jinja_accept(Jinja *jinja, const char *word);
// NULL if no name is next.
const char *jinja_name(Jinja *jinja);
// NULL is Jinja's undefined.
json_t *jinja_expression(Jinja *jinja);
bool jinja_is_true(const json_t *value);
const char *jinja_text(Jinja *jinja, const json_t *value);
// Fails, naming what is at hand. Returns NULL.
json_t *jinja_refuse(Jinja *jinja);
// False, with an error, once the work or the nesting is too much.
bool jinja_spend(Jinja *jinja, size_t work);

// In jinja_library.c. These return NULL for what they lack, after refusing it.
json_t *jinja_string(Jinja *jinja, const char *text);
json_t *jinja_operate(Jinja *jinja, const char *sign, json_t *a, json_t *b);
json_t *jinja_test(Jinja *jinja, const char *name, const json_t *value);
// A filter or method of `subject`, or a function. `arguments` has the keys "0", "1", ... and names.
json_t *jinja_call(Jinja *jinja, const char *name, json_t *subject, json_t *arguments);
