// Answers composition's questions from the field tables.
#pragma once

#include "core/config/schema.h"
#include "core/registry/registry.h"

// `settings` is the record that describes the top level.
const Schema *schema_new(Arena *arena, const Registry *registry, const Component *settings);
// The field at a path of the tree; NULL if there is none.
const Field *schema_field(const Schema *schema, const Value *root, const char *path);

// A word that can be typed at some place in a config.
typedef struct {
    const char *word, *help;
} Suggestion;

typedef LIST(Suggestion) SuggestionList;

// The keys that the tables allow beneath a path, whether or not the tree has them.
SuggestionList schema_keys(const Schema *schema, const Value *root, const char *path);
// The values at a path that are words: choices, bools, components' names, auto and null.
SuggestionList schema_values(const Schema *schema, const Value *root, const char *path);

// Gives a resolved tree its final form: components are written in full, and a number or bool in a
// field that holds text becomes that text. Unknown keys are removed if they are among `targets`,
// or hold an anchor that is used.
bool schema_finish(const Schema *schema, Value *tree, StringList targets, Error *error);
