// Parses one command-line override: `key=value`, `+key=value`, `++key=value`, `~key[=value]`.
#pragma once

#include "core/config/value.h"

typedef enum { OVERRIDE_SET, OVERRIDE_ADD, OVERRIDE_FORCE, OVERRIDE_DELETE } OverrideAction;

typedef struct {
    const char *text;
    OverrideAction action;
    const char *key;     // a dotted path or a group
    const char *package; // after `@`; else NULL
    Value *value;        // NULL in `~key`
    Origin origin;
    // Set if the grammar rejects the value, which is then the text as it was typed: the error to
    // report unless the key turns out to hold text.
    const Error *rejection;
} Override;

bool override_parse(Arena *arena, const char *text, Override *override, Error *error);
