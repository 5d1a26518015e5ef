// The overrides of a config's groups, and which of them have found their entry in a defaults list.
#pragma once

#include "core/config/entry.h"

// `group=option` or `~group` on the command line, or `override group: option` in a file.
typedef struct {
    const char *key;
    const Value *option; // of a deletion: the option that it requires, or NULL
    bool deletes, used;
    int typed; // see Entry
    Origin origin;
} Choice;

typedef LIST(Choice) ChoiceList;

// The last of the command line's stands. NULL if there is none.
const Choice *choices_find(ChoiceList choices, const char *key, bool deletes);
// Marks it as used, and those that it stands in place of.
void choices_use(ChoiceList choices, const Choice *choice);
// The outermost goes first, since it may bring the lists that the others are for.
const Choice *choices_first_unused(ChoiceList choices);
// Adds the option of each of Hydra's own groups to `chosen`, and warns of those that are chosen.
void choices_add_hydras(Arena *arena, ChoiceList choices, Value *chosen);
void warn_of_hydra_group(const char *group);

// The keys, among those that the defaults lists have, of the choice's group.
StringList choice_keys(Arena *arena, const Choice *choice, StringList listed);
bool choice_fail_unused(Arena *arena, const Choice *choice, StringList listed, Error *error);
// The entry that adds its group.
Entry choice_entry(Arena *arena, const Choice *choice);
