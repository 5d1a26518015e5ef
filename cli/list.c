// kiln list: experiments and components.
#include "cli/completion.h"
#include "cli/display/table.h"

#include <stdio.h>

static void add_row(json_t *rows, const char *name, const char *help) {
    json_array_append_new(
        rows, json_pack("{s:o, s:o}", "name", json_from_text(name), "help", json_from_text(help)));
}

static json_t *config_rows(Arena *arena, ExperimentList configs) {
    json_t *rows = json_own(arena, json_array());
    for (int i = 0; i < configs.count; i++)
        add_row(rows, configs.items[i].name, configs.items[i].summary);
    return rows;
}

static json_t *experiment_rows(Arena *arena) {
    return config_rows(arena, experiments_list(arena, builtin_configs));
}

static json_t *model_rows(Arena *arena) {
    return config_rows(arena, options_list(arena, builtin_configs, "model"));
}

static json_t *component_rows(const Invocation *call, const Kind *kind) {
    json_t *rows = json_own(call->arena, json_array());
    ComponentList components = registry_components(call->registry, kind);
    for (int i = 0; i < components.count; i++)
        add_row(rows, components.items[i]->name, components.items[i]->help);
    return rows;
}

static void list_everything(const Invocation *call) {
    Arena *arena = call->arena;
    KindList kinds = registry_kinds(call->registry);
    json_t *all = json_own(arena, json_pack("{s:O, s:O}", "experiment", experiment_rows(arena),
                                            "model", model_rows(arena)));
    json_t *names = json_own(arena, json_object());
    for (int k = 0; k < kinds.count; k++) {
        json_object_set(all, kinds.items[k]->name, component_rows(call, kinds.items[k]));
        json_object_set_new(names, kinds.items[k]->name, json_string(kinds.items[k]->help));
    }
    if (option_given(call, "json")) {
        print_json(arena, all);
        return;
    }
    puts("Experiments, for `kiln train NAME`:\n");
    print_table(arena, json_object_get(all, "experiment"));
    puts("\nModels, for `model=NAME`:\n");
    print_table(arena, json_object_get(all, "model"));
    puts("\nKinds of component, for `kiln list KIND`:\n");
    print_pairs(arena, names);
}

SuggestionList list_topics(const Invocation *call) {
    SuggestionList topics = {0};
    PUSH(call->arena, &topics, (Suggestion){"experiment", "what `kiln train NAME` takes"});
    PUSH(call->arena, &topics, (Suggestion){"model", "what `model=NAME` takes"});
    KindList kinds = registry_kinds(call->registry);
    for (int i = 0; i < kinds.count; i++)
        PUSH(call->arena, &topics, (Suggestion){kinds.items[i]->name, kinds.items[i]->help});
    return topics;
}

static bool run(Invocation *call, Error *error) {
    if (!(call->registry = call_registry_with_plugins(call, error))) return false;
    if (!call->words.count) {
        list_everything(call);
        return true;
    }
    const char *word = call->words.items[0];
    const Kind *kind = kind_find(call->registry, word);
    if (kind || str_equal(word, "experiment") || str_equal(word, "experiments")) {
        json_t *rows = str_starts_with(word, "model") ? model_rows(call->arena)
                       : kind                         ? component_rows(call, kind)
                                                      : experiment_rows(call->arena);
        (option_given(call, "json") ? print_json : print_table)(call->arena, rows);
        return true;
    }
    SuggestionList topics = list_topics(call);
    StringList names = {0};
    for (int i = 0; i < topics.count; i++)
        PUSH(call->arena, &names, topics.items[i].word);
    fail(error, ERROR_CONFIG, "there is no kind %s", word);
    return hint_nearest(error, word, names);
}

const Command list_command = {
    "list",
    "[KIND]",
    "the experiments, or the components of a kind",
    "Experiments are those in ./experiments and the built-in ones. KIND is experiment, model, or "
    "a\n"
    "kind of component such as layer, loss or optimizer. plugins=[FILE] adds a plugin's.\n",
    .options = {JSON_OPTION},
    .most_words = 1,
    .takes_plugins = true,
    .run = run,
};
