// Expands defaults lists into the sequence of configs to merge.
#pragma once

#include "core/config/choice.h"
#include "core/config/schema.h"
#include "core/config/search.h"

// A config that is part of the composition: a node of the defaults tree.
typedef struct Inclusion Inclusion;

struct Inclusion {
    const char *name; // "model: small", or "base"
    const char *file; // NULL for an option that the schema adds
    const Inclusion *parent;
};

typedef struct {
    const Value *body;
    const char *package;
    bool replaces; // see Schema.prepare
    int typed;     // see Entry
    const Inclusion *source;
    bool is_leaf; // its config has no defaults list, or one of overrides alone
} Layer;

typedef LIST(Layer) LayerList;

typedef struct {
    SearchPath *search;
    // May be NULL. With one, a choice for a group that no list has adds that group.
    const Schema *schema;
    const ConfigFile *primary;
    ListOwner primary_place;
    // Configs that go beneath the primary, lowest first. The lowest is never included again; the
    // others go where a list includes them, if one does. Their groups give way to the primary's.
    LIST(const ConfigFile *) beneath;
    ChoiceList choices;
    EntryList appended;
    bool is_outline; // see ConfigRequest
} DefaultsPlan;

typedef struct {
    LayerList layers;
    Value *choices; // the option of each group, by the key that an override has for it
} Expansion;

bool defaults_expand(Arena *arena, DefaultsPlan plan, Expansion *expansion, Error *error);
// The options of a group: its files, and what the schema adds.
StringList defaults_options(Arena *arena, const DefaultsPlan *plan, const char *group);
