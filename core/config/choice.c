// Keeps track of the overrides of groups.
#include "core/config/choice.h"

#include "core/base/log.h"
#include "core/config/override.h"

const Choice *choices_find(ChoiceList choices, const char *key, bool deletes) {
    for (int i = choices.count - 1; i >= 0; i--) {
        Choice *choice = &choices.items[i];
        if (choice->deletes == deletes && str_equal(choice->key, key)) return choice;
    }
    return NULL;
}

void choices_use(ChoiceList choices, const Choice *choice) {
    for (int i = 0; i < choices.count; i++) {
        Choice *other = &choices.items[i];
        other->used |= other->deletes == choice->deletes && str_equal(other->key, choice->key);
    }
}

const Choice *choices_first_unused(ChoiceList choices) {
    const Choice *first = NULL;
    for (int i = 0; i < choices.count; i++) {
        const Choice *choice = &choices.items[i];
        if (choice->used || key_is_for_hydra(choice->key)) continue;
        if (!first || (strchr(first->key, '/') && !strchr(choice->key, '/'))) first = choice;
    }
    return first;
}

StringList choice_keys(Arena *arena, const Choice *choice, StringList listed) {
    StringList keys = {0};
    size_t length = strcspn(choice->key, "@");
    for (int i = 0; i < listed.count; i++) {
        const char *key = listed.items[i];
        if (strcspn(key, "@") == length && strncmp(key, choice->key, length) == 0)
            PUSH(arena, &keys, key);
    }
    return keys;
}

bool choice_fail_unused(Arena *arena, const Choice *choice, StringList listed, Error *error) {
    StringList keys = choice_keys(arena, choice, listed);
    fail_at(error, choice->origin, "cannot %s %s: nothing in the defaults list matches",
            choice->deletes ? "delete" : "override", choice->key);
    if (choice->deletes) return false;
    if (keys.count) return error_hint(error, "did you mean %s?", str_join(arena, keys, " or "));
    return error_hint(error, "to add the group, %s",
                      choice->typed ? "put a + in front" : "leave out the word `override`");
}

Entry choice_entry(Arena *arena, const Choice *choice) {
    const char *at = strchr(choice->key, '@');
    return (Entry){
        .group = str_format(arena, "/%.*s", (int)strcspn(choice->key, "@"), choice->key),
        .option = choice->option,
        .package = at ? key_join(arena, "_global_", at + 1) : NULL,
        .origin = choice->origin,
        .replaces = true,
    };
}

void warn_of_hydra_group(const char *group) {
    log_warning("%s is one of Hydra's own groups, and has no effect", group);
}

void choices_add_hydras(Arena *arena, ChoiceList choices, Value *chosen) {
    static const char *const groups[][2] = {
        {"hydra/env", "default"},         {"hydra/callbacks", NULL},
        {"hydra/job_logging", "default"}, {"hydra/hydra_logging", "default"},
        {"hydra/hydra_help", "default"},  {"hydra/help", "default"},
        {"hydra/sweeper", "basic"},       {"hydra/launcher", "basic"},
        {"hydra/output", "default"},
    };
    for (int i = 0; i < choices.count; i++)
        if (key_is_for_hydra(choices.items[i].key)) warn_of_hydra_group(choices.items[i].key);
    for (int i = 0; i < COUNT_OF(groups); i++) {
        const Choice *choice = choices_find(choices, groups[i][0], false);
        Value *option = choice         ? value_copy(arena, choice->option)
                        : groups[i][1] ? value_string(arena, groups[i][1], (Origin){0})
                                       : value_new(arena, VALUE_NULL, (Origin){0});
        if (option->type != VALUE_LIST && !choices_find(choices, groups[i][0], true))
            value_set(arena, chosen, groups[i][0], option);
    }
}
