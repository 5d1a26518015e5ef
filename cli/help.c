// kiln help: the fields of a component or of the settings, a config file, or a command's usage.
#include "core/registry/help.h"
#include "cli/completion.h"
#include "cli/display/table.h"
#include "cli/manual.h"
#include "core/base/file.h"
#include "core/config/yaml.h"

#include <stdio.h>

#define EXPERIMENT_GROUP "experiment"

typedef struct {
    const Kind *kind;           // NULL for the settings, or a record among them
    const Component *component; // NULL for an option that names none
    // Of a group's option, or of an experiment.
    const char *group;
    ExperimentEntry option;
    const ConfigFile *file;
} Topic;

typedef LIST(Topic) Topics;

static SearchPath usual_search(Arena *arena) {
    SearchPath search = {arena, builtin_configs};
    search_add_usual_roots(&search);
    return search;
}

static json_t *field_to_json(FieldHelp field) {
    return json_pack("{s:s, s:s, s:s?, s:b, s:s}", "name", field.name, "type", field.type,
                     "default", field.default_text, "required", !field.default_text, "help",
                     field.help);
}

static json_t *topic_to_json(Arena *arena, Topic topic) {
    FieldHelpList fields =
        topic.component ? help_fields(arena, topic.kind, topic.component) : (FieldHelpList){0};
    json_t *rows = json_array();
    for (int i = 0; i < fields.count; i++)
        json_array_append_new(rows, field_to_json(fields.items[i]));
    const Component *component = topic.component;
    json_t *json =
        json_pack("{s:s?, s:s?, s:s?, s:o}", "kind", topic.kind ? topic.kind->name : NULL, "name",
                  component ? component->name : NULL, "help", component ? component->help : NULL,
                  "fields", rows);
    if (topic.file)
        json_object_update_new(json, json_pack("{s:o, s:o, s:o, s:o, s:o}", "group",
                                               json_from_text(topic.group), "name",
                                               json_from_text(topic.option.name), "help",
                                               json_from_text(topic.option.summary), "file",
                                               json_from_text(topic.file->path), "config",
                                               json_from_value(topic.file->body)));
    return json;
}

// Those that are more than a component's name.
static void print_options(const Invocation *call, const char *group, bool after_text) {
    Arena *arena = call->arena;
    const Kind *kind = kind_find(call->registry, group);
    ExperimentList options = options_list(arena, builtin_configs, group);
    json_t *summaries = json_own(arena, json_object());
    for (int i = 0; i < options.count; i++)
        if (!kind || !registry_find(call->registry, kind, options.items[i].name))
            json_object_set_new(summaries, options.items[i].name,
                                json_from_text(options.items[i].summary));
    if (!json_object_size(summaries)) return;
    printf("%sReady made, for `%s=NAME`:\n\n", after_text ? "\n" : "", group);
    print_pairs(arena, summaries);
}

static void print_topics(const Invocation *call, Topics topics) {
    Arena *arena = call->arena;
    json_t *all = json_own(arena, json_array());
    for (int i = 0; i < topics.count; i++) {
        Topic topic = topics.items[i];
        if (option_given(call, "json")) {
            json_array_append_new(all, topic_to_json(arena, topic));
            continue;
        }
        if (i) putchar('\n');
        if (topic.file) {
            const char *text = topic.file->body->origin.source->text;
            if (str_equal(topic.group, EXPERIMENT_GROUP))
                printf("`kiln train %s` runs", topic.option.name);
            else
                printf("%s=%s merges", topic.group, topic.option.name);
            printf(" %s:\n\n%s%s%s", topic.file->path, text, str_ends_with(text, "\n") ? "" : "\n",
                   topic.component ? "\n" : "");
        }
        if (topic.component) fputs(help_text(arena, topic.kind, topic.component), stdout);
    }
    if (option_given(call, "json")) print_json(arena, all);
}

// The components of that name, or all if `name` is NULL; of one kind, or of any if `only` is NULL.
static Topics find_components(const Invocation *call, const Kind *only, const char *name) {
    Topics topics = {0};
    KindList kinds = registry_kinds(call->registry);
    for (int k = 0; k < kinds.count; k++) {
        const Kind *kind = kinds.items[k];
        if (only && kind != only) continue;
        ComponentList components = registry_components(call->registry, kind);
        for (int i = 0; i < components.count; i++)
            if (!name || registry_find(call->registry, kind, name) == components.items[i])
                PUSH(call->arena, &topics, (Topic){kind, components.items[i]});
    }
    return topics;
}

// The options of that name, or all if `name` is NULL; of one group, or of any if `only` is NULL.
static Topics find_options(const Invocation *call, const char *only, const char *name) {
    Arena *arena = call->arena;
    SearchPath search = usual_search(arena);
    StringList groups = search_groups(&search, "");
    Topics topics = {0};
    for (int g = 0; g < groups.count; g++) {
        const char *group = groups.items[g], *path;
        if (only && !str_equal(group, only)) continue;
        ExperimentList options = options_list(arena, builtin_configs, group);
        for (int i = 0; i < options.count; i++) {
            Topic topic = {kind_find(call->registry, group), NULL, group, options.items[i]};
            if (name && !str_equal(topic.option.name, name)) continue;
            const SearchRoot *root =
                search_locate(&search, path_join(arena, group, topic.option.name), &path);
            if (!root || !(topic.file = search_read(&search, *root, path, &(Error){0}))) continue;
            const Value *target = value_get(topic.file->body, "_target_");
            if (topic.kind && value_is(target, VALUE_STRING))
                topic.component = registry_find(call->registry, topic.kind, target->text);
            PUSH(arena, &topics, topic);
        }
    }
    return topics;
}

static Topics find_experiment(const Invocation *call, const char *name) {
    Arena *arena = call->arena;
    SearchPath search = usual_search(arena);
    ExperimentList experiments = experiments_list(arena, builtin_configs);
    Topics topics = {0};
    for (int i = 0; i < experiments.count; i++) {
        Topic topic = {.group = EXPERIMENT_GROUP, .option = experiments.items[i]};
        if (!str_equal(topic.option.name, name)) continue;
        const char *path;
        const SearchRoot *root = search_locate(&search, name, &path);
        if (!root) root = search_locate(&search, path_join(arena, topic.group, name), &path);
        if (root && (topic.file = search_read(&search, *root, path, &(Error){0})))
            PUSH(arena, &topics, topic);
    }
    return topics;
}

static Topics find_record(const Invocation *call, const char *name) {
    Topics topics = {0};
    if (str_equal(name, "settings")) PUSH(call->arena, &topics, (Topic){NULL, &settings_record});
    for (const Field *field = settings_record.fields; field->type; field++)
        if (field->type == FIELD_TYPE_RECORD && str_equal(field->name, name))
            PUSH(call->arena, &topics, (Topic){NULL, field->record});
    return topics;
}

static bool print_setting(const Invocation *call, const char *name) {
    FieldHelpList fields = help_fields(call->arena, NULL, &settings_record);
    for (int i = 0; i < fields.count; i++) {
        if (!str_equal(fields.items[i].name, name)) continue;
        json_t *field = json_own(call->arena, field_to_json(fields.items[i]));
        (option_given(call, "json") ? print_json : print_pairs)(call->arena, field);
        return true;
    }
    return false;
}

SuggestionList help_topics(const Invocation *call, const char *first) {
    Arena *arena = call->arena;
    const Kind *kind = first ? kind_find(call->registry, first) : NULL;
    Topics components = kind || !first ? find_components(call, kind, NULL) : (Topics){0};
    Topics options = find_options(call, first, NULL);
    SuggestionList names = {0};
    for (int i = 0; i < components.count; i++) {
        const Component *component = components.items[i].component;
        PUSH(arena, &names, (Suggestion){component->name, component->help});
    }
    for (int i = 0; i < options.count; i++) {
        ExperimentEntry option = options.items[i].option;
        PUSH(arena, &names, (Suggestion){option.name, option.summary});
    }
    if (first) return names;
    PUSH(arena, &names, (Suggestion){"settings", settings_record.help});
    for (const Field *field = settings_record.fields; field->type; field++)
        PUSH(arena, &names, (Suggestion){field->name, field->help});
    FieldHelpList nested = help_fields(arena, NULL, &settings_record);
    for (int i = 0; i < nested.count; i++)
        PUSH(arena, &names, (Suggestion){nested.items[i].name, nested.items[i].help});
    KindList kinds = registry_kinds(call->registry);
    for (int i = 0; i < kinds.count; i++)
        PUSH(arena, &names, (Suggestion){kinds.items[i]->name, kinds.items[i]->help});
    for (const Command *const *command = commands; *command; command++)
        PUSH(arena, &names, (Suggestion){(*command)->name, (*command)->summary});
    ExperimentList experiments = experiments_list(arena, builtin_configs);
    for (int i = 0; i < experiments.count; i++)
        PUSH(arena, &names, (Suggestion){experiments.items[i].name, experiments.items[i].summary});
    return names;
}

static bool fail_no_topic(const Invocation *call, const char *first, const char *name,
                          Error *error) {
    SuggestionList topics = help_topics(call, first);
    if (!topics.count) {
        fail(error, ERROR_CONFIG, "there is no kind or group %s", first);
        return error_hint(error, "`kiln list` shows the kinds");
    }
    StringList known = {0};
    for (int i = 0; i < topics.count; i++)
        if (!strings_contain(known, topics.items[i].word))
            PUSH(call->arena, &known, topics.items[i].word);
    fail(error, ERROR_CONFIG, "there is no %s named %s",
         first ? first : "command, setting or component", name);
    return hint_nearest(error, name, known);
}

static bool explain_within(const Invocation *call, const char *first, const char *name,
                           Error *error) {
    const Kind *kind = kind_find(call->registry, first);
    Topics topics = kind ? find_components(call, kind, name) : (Topics){0};
    if (!topics.count) topics = find_options(call, first, name);
    if (topics.count) print_topics(call, topics);
    return topics.count || fail_no_topic(call, first, name, error);
}

static bool explain(const Invocation *call, const char *name, Error *error) {
    const Kind *kind = kind_find(call->registry, name);
    const Command *command = command_find(name);
    bool as_json = option_given(call, "json");
    Topics topics = find_record(call, name);
    if (!topics.count && (!command || as_json))
        topics = find_components(call, kind, kind ? NULL : name);
    // `export` is a command, a record and a group; `tokenizer` is a command and a kind.
    if (command && !(as_json && topics.count)) {
        command_print_help(command);
        if (!topics.count) return true;
        putchar('\n');
    }
    if (!topics.count && print_setting(call, name)) return true;
    if (!topics.count) topics = find_options(call, NULL, name);
    if (!topics.count) topics = find_experiment(call, name);
    if (!topics.count && as_json) topics = find_options(call, name, NULL);
    if (!topics.count && !find_options(call, name, NULL).count)
        return fail_no_topic(call, NULL, name, error);
    print_topics(call, topics);
    if (!as_json) print_options(call, name, topics.count);
    return true;
}

// The option is one of those that print a whole document.
static bool print_document(const Invocation *call, const char *option, Error *error) {
    int given = 0;
    for (int i = 0; i < MAX_OPTIONS; i++)
        given += call->values[i].count > 0;
    // A schema is JSON already.
    bool is_schema = str_equal(option, "schema");
    if (call->words.count || given > 1 + (is_schema && option_given(call, "json"))) {
        fail(error, ERROR_CONFIG, "--%s takes no name and no other option", option);
        return error_hint(error, "it describes all at once; give it alone");
    }
    if (str_equal(option, "man"))
        manual_print(call->arena);
    else
        fputs((is_schema ? help_json_schema : help_reference)(call->arena, call->registry,
                                                              &settings_record),
              stdout);
    return true;
}

static bool run(Invocation *call, Error *error) {
    static const char *const documents[] = {"man", "reference", "schema"};
    if (!(call->registry = call_registry_with_plugins(call, error))) return false;
    for (int i = 0; i < COUNT_OF(documents); i++)
        if (option_given(call, documents[i])) return print_document(call, documents[i], error);
    StringList words = call->words;
    if (words.count == 2) return explain_within(call, words.items[0], words.items[1], error);
    if (words.count == 1) return explain(call, words.items[0], error);
    commands_print_overview();
    return true;
}

const Command help_command = {
    "help",
    "[KIND] NAME | --schema | --reference | --man",
    "the fields of a component, or the settings",
    "NAME is a component, a kind, a setting, a config group or one of its options, an experiment\n"
    "or a command.\n"
    "\n"
    "  kiln help conv2d\n"
    "  kiln help scheduler linear\n"
    "  kiln help optimizer\n"
    "  kiln help resnet18\n"
    "  kiln help settings\n"
    "  kiln help my_loss plugins=my_loss.c\n"
    "  kiln help --schema > kiln.schema.json\n",
    .options = {{"schema", NULL, "a JSON Schema of experiments, for editors"},
                {"reference", NULL, "every setting and component, as Markdown"},
                {"man", NULL, "the man page, as roff"},
                JSON_OPTION},
    .most_words = 2,
    .takes_plugins = true,
    .run = run,
};
