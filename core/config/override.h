// Parses one command-line override: `key=value`, `+key=value`, `++key=value`, `~key[=value]`.
#pragma once

#include "core/config/domain.h"

typedef enum { OVERRIDE_SET, OVERRIDE_ADD, OVERRIDE_FORCE, OVERRIDE_DELETE } OverrideAction;

typedef struct {
    const char *text;
    OverrideAction action;
    const char *key;     // a dotted path or a group
    const char *package; // after `@`; else NULL
    Value *value;        // NULL in `~key`, and in a sweep
    Domain sweep;        // of the type DOMAIN_ONE if it is none
    Origin origin;
    // Set if the grammar rejects the value, which is then the text as it was typed: the error to
    // report unless the key turns out to hold text.
    const Error *rejection;
} Override;

bool override_parse(Arena *arena, const char *text, Override *override, Error *error);
// The same for one that a file holds; a zeroed `origin` is the command line.
bool override_parse_at(Arena *arena, const char *text, Origin origin, Override *override,
                       Error *error);
// Fails, and says how to write what may have been meant, if the override is a sweep.
bool override_check_single(const Override *override, Error *error);
// Fails if it is one that kiln can read, but Hydra's grammar cannot.
bool override_check_plain(const Override *override, Error *error);
// The value as it would be written after the `=`.
const char *override_format(Arena *arena, const Value *value);

// "lr" for `lr=1`, `+lr=1` and `~lr`.
const char *override_key(Arena *arena, const char *override);
// Whether the key is in the `hydra:` block, or is one of Hydra's groups.
bool key_is_for_hydra(const char *key);
