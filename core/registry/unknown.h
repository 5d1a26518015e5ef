// The errors for a key or a component's name that is not known, with what may have been meant.
#pragma once

#include "core/registry/registry.h"

// A mapping in a config, and whose fields it holds.
typedef struct {
    const Kind *kind;           // NULL for a record
    const Component *component; // NULL if the config names none, which takes a kind
    const char *path;
    const Value *value; // may be NULL
} Holder;

// The folders of --config-dir, whose groups may have what a name was meant for. Copies of the
// registry have them too.
void registry_set_config_dirs(Registry *registry, StringList folders);
StringList registry_config_dirs(const Registry *registry);

// Both return false.
bool field_fail_unknown(Arena *arena, const Registry *registry, Holder holder, const char *key,
                        Origin origin, Error *error);
bool component_fail_unknown(Arena *arena, const Registry *registry, const Kind *kind,
                            const char *name, const char *path, Origin origin, Error *error);
// How to write it, if the text that stands for a component's name is a plugin's file or a formula.
// Else NULL.
const char *misnomer_hint(Arena *arena, const Registry *registry, const Kind *kind,
                          const char *path, const char *text);
