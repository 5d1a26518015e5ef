// One line of a defaults list, and Hydra's rules for its group, package and key.
#pragma once

#include "core/config/value.h"

// The config whose defaults list an entry is in.
typedef struct {
    const char *group, *package;
} ListOwner;

typedef struct {
    const char *group;   // as written, with `/` in front if it is absolute; NULL for a config
    const Value *option; // of a group: a name, a list of names or null; of a config, its path
    const char *package; // after `@`; else NULL
    bool optional, overrides;
    Origin origin;

    bool appended; // from the command line
    bool replaces; // see Schema.prepare
    int typed;     // 1 + the index of the override that chose it; else 0
} Entry;

typedef LIST(Entry) EntryList;

// Reads a defaults list, which may be NULL, and adds `_self_` at the end if it has none.
bool entries_parse(Arena *arena, const Value *defaults, EntryList *entries, Error *error);
bool entry_is_self(const Entry *entry);
// The folder, from a root of the search path: "net/attn".
const char *entry_group(Arena *arena, const Entry *entry, ListOwner owner);
// The config's name, for an entry whose option is a string: "net/attn/sliding".
const char *entry_config(Arena *arena, const Entry *entry, ListOwner owner);
// The entry for one option in a list of them. A folder in the option becomes part of its group.
Entry entry_item(Arena *arena, const Entry *entry, ListOwner owner, const Value *option);
// Where its config goes; `header` is the config's own `@package`, or NULL.
const char *entry_package(Arena *arena, const Entry *entry, ListOwner owner, const char *header);
// What an override calls a group's entry: "net", or "net@teacher" away from its usual package.
const char *entry_key(Arena *arena, const Entry *entry, ListOwner owner);
