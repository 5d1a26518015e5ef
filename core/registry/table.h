// Reads field tables and the ways to write a component; private to core/registry.
#pragma once

#include "core/registry/registry.h"

#define TARGET_KEY "_target_"

// A field and where it is stored, with includes followed.
typedef struct {
    const Field *field;
    size_t offset;
    bool common;    // in the kind's struct
    bool is_hidden; // see Field.hides
} Slot;

typedef LIST(Slot) SlotList;

// `kind` is NULL for a record.
SlotList table_slots(Arena *arena, const Kind *kind, const Component *component);
// With the hidden ones too, which no config can name.
SlotList table_all_slots(Arena *arena, const Kind *kind, const Component *component);
bool table_hides(const Component *component, const char *name);
// NULL if the component is, or has no such field.
const Field *table_find(const Kind *kind, const Component *component, const char *name);

bool field_is_required(const Field *field);
bool field_takes_null(const Field *field);
bool field_takes_auto(const Field *field);
// Whether null is another way to write the empty list that is the field's default.
bool field_null_is_empty(const Field *field);
// Of a field that is not required.
Value *field_default(Arena *arena, const Field *field, Origin origin, Error *error);
StringList field_words(Arena *arena, const Field *field);
// ">= 0 and < 1"; empty if there are no bounds.
const char *field_range(Arena *arena, const Field *field);
// Checks and stores a value in a field that holds no component or record.
bool field_store(Arena *arena, const Field *field, const Value *value, const char *path,
                 void *member, Error *error);

// The component that a mapping with no `_target_` stands for: the one that a component field's
// default names. May be NULL.
const Component *field_usual_component(Arena *arena, const Registry *registry, const Field *field);
// The component that a mapping's `_target_` names; else NULL.
const Component *component_named(const Registry *registry, const Kind *kind, const Value *value);
StringList component_names(Arena *arena, const Registry *registry, const Kind *kind);
// `{_target_: NAME, ...}` for `NAME`, `{NAME: {...}}` or the value of a main field; NULL for any
// other value. `current`, if not NULL, is the component whose fields a mapping would otherwise
// hold.
Value *component_long_form(Arena *arena, const Registry *registry, const Kind *kind,
                           const Value *value, const Component *current);
// Whether one component is written where several may be; and the list that it stands for.
bool components_are_one(const Value *value);
Value *components_of_one(Arena *arena, const Value *value);
// A list of components as a mapping by their names.
Value *components_by_name(Arena *arena, const Registry *registry, const Kind *kind,
                          const Value *list, const char *path, Error *error);
