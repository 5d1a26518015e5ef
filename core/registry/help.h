// Describes components and records to users, from their field tables.
#pragma once

#include "core/config/compose.h"
#include "core/registry/registry.h"

typedef struct {
    const char *name;         // dotted, for a field of a nested record
    const char *type;         // "float >= 0", "mean | sum", "list of layer"
    const char *default_text; // in YAML; NULL if the field is required
    const char *help;
} FieldHelp;

typedef LIST(FieldHelp) FieldHelpList;

FieldHelp help_field(Arena *arena, const Field *field, const char *name);
// A row for each field, shared ones included. `kind` is NULL for a record.
FieldHelpList help_fields(Arena *arena, const Kind *kind, const Component *component);
// The default of the field at a path of a composed tree. NULL if there is no such field, or it
// has no default.
const Value *help_default(Arena *arena, const Composition *composition, const char *path);
// A title line and the rows, aligned, ending in a line break.
const char *help_text(Arena *arena, const Kind *kind, const Component *component);

// In these, `settings` is the record that describes the top level.

// A Markdown page of the settings and of every component.
const char *help_reference(Arena *arena, const Registry *registry, const Component *settings);
// A JSON Schema (draft-07) of an experiment's file, ending in a line break.
const char *help_json_schema(Arena *arena, const Registry *registry, const Component *settings);
