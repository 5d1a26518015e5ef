// kiln help: the fields of a component or of the settings, or a command's usage.
#include "core/registry/help.h"
#include "cli/command.h"
#include "cli/table.h"

#include <stdio.h>

typedef struct {
    const Kind *kind; // NULL for the settings, or a record among them
    const Component *component;
} Topic;

typedef LIST(Topic) Topics;

static json_t *field_to_json(FieldHelp field) {
    return json_pack("{s:s, s:s, s:s?, s:b, s:s}", "name", field.name, "type", field.type,
                     "default", field.default_text, "required", !field.default_text, "help",
                     field.help);
}

static void print_topics(const Invocation *call, Topics topics) {
    Arena *arena = call->arena;
    json_t *all = json_own(arena, json_array());
    for (int i = 0; i < topics.count; i++) {
        Topic topic = topics.items[i];
        if (!option_given(call, "json")) {
            printf("%s%s", i ? "\n" : "", help_text(arena, topic.kind, topic.component));
            continue;
        }
        FieldHelpList fields = help_fields(arena, topic.kind, topic.component);
        json_t *rows = json_array();
        for (int f = 0; f < fields.count; f++)
            json_array_append_new(rows, field_to_json(fields.items[f]));
        json_array_append_new(all, json_pack("{s:s?, s:s, s:s, s:o}", "kind",
                                             topic.kind ? topic.kind->name : NULL, "name",
                                             topic.component->name, "help", topic.component->help,
                                             "fields", rows));
    }
    if (option_given(call, "json")) print_json(arena, all);
}

// The components of that name, or all if `name` is NULL; of one kind, or of any if `only` is NULL.
static Topics find_components(const Invocation *call, const Kind *only, const char *name,
                              StringList *known) {
    Topics topics = {0};
    KindList kinds = registry_kinds(call->registry);
    for (int k = 0; k < kinds.count; k++) {
        const Kind *kind = kinds.items[k];
        if (only && kind != only) continue;
        ComponentList components = registry_components(call->registry, kind);
        for (int i = 0; i < components.count; i++) {
            const Component *component = components.items[i];
            PUSH(call->arena, known, component->name);
            if (!name || registry_find(call->registry, kind, name) == component)
                PUSH(call->arena, &topics, (Topic){kind, component});
        }
    }
    return topics;
}

static bool print_setting(const Invocation *call, const char *name, StringList *known) {
    FieldHelpList fields = help_fields(call->arena, NULL, &settings_record);
    for (int i = 0; i < fields.count; i++) {
        PUSH(call->arena, known, fields.items[i].name);
        if (!str_equal(fields.items[i].name, name)) continue;
        json_t *field = json_own(call->arena, field_to_json(fields.items[i]));
        (option_given(call, "json") ? print_json : print_pairs)(call->arena, field);
        return true;
    }
    return false;
}

static bool run(Invocation *call, Error *error) {
    if (!call->words.count) {
        commands_print_overview();
        return true;
    }
    const char *first = call->words.items[0], *name = call->words.items[call->words.count - 1];
    const Kind *kind = kind_find(call->registry, first);
    bool alone = call->words.count == 1;
    if (!alone && !kind) {
        fail(error, ERROR_CONFIG, "there is no kind %s", first);
        return error_hint(error, "`kiln list` shows the kinds");
    }
    if (alone && command_find(name)) {
        command_print_help(command_find(name));
        return true;
    }
    StringList known = {0};
    Topics topics = find_components(call, kind, alone && kind ? NULL : name, &known);
    if (alone && str_equal(name, "settings"))
        PUSH(call->arena, &topics, (Topic){NULL, &settings_record});
    for (const Field *field = settings_record.fields; alone && field->type; field++)
        if (field->type == FIELD_TYPE_RECORD && str_equal(field->name, name))
            PUSH(call->arena, &topics, (Topic){NULL, field->record});
    if (topics.count) print_topics(call, topics);
    if (topics.count || (alone && print_setting(call, name, &known))) return true;
    for (const Command *const *command = commands; alone && *command; command++)
        PUSH(call->arena, &known, (*command)->name);
    if (alone) PUSH(call->arena, &known, "settings");
    fail(error, ERROR_CONFIG, "there is no %s named %s",
         alone ? "command, setting or component" : kind->name, name);
    return hint_nearest(error, name, known);
}

const Command help_command = {
    "help",
    "[KIND] NAME",
    "the fields of a component, or the settings",
    "  kiln help conv2d\n"
    "  kiln help scheduler linear\n"
    "  kiln help optimizer\n"
    "  kiln help settings\n",
    .options = {JSON_OPTION},
    .most_words = 2,
    .run = run,
};
