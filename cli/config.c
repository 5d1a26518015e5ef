// kiln config: prints the composed config.
#include "cli/command.h"
#include "core/config/resolve.h"
#include "core/config/yaml.h"

#include <stdio.h>

static bool has_missing(const Value *value) {
    for (int i = 0; i < value->children.count; i++)
        if (has_missing(value->children.items[i])) return true;
    return value_is_missing(value);
}

// A config with `???` in it cannot be checked yet, and printing it is how a user finds those.
static const Value *load_tree(const Invocation *call, const ConfigRequest *request, Error *error) {
    Arena *arena = call->arena;
    bool resolved = option_given(call, "resolve");
    Composition composition;
    if (!config_compose(arena, call->registry, &settings_record, request, &composition, error))
        return NULL;
    bool checked = !request->config_name && !has_missing(composition.tree);
    if (checked && !config_load(arena, call->registry, &settings_record, request, error))
        return NULL;
    return resolved ? resolve(arena, composition.tree, NULL, error) : composition.tree;
}

static bool run(Invocation *call, Error *error) {
    static const char *formats[] = {"yaml", "json"};
    const char *format = option_value(call, "format");
    if (format && !str_equal(format, formats[0]) && !str_equal(format, formats[1])) {
        fail(error, ERROR_CONFIG, "--format: there is no format %s", format);
        return hint_nearest(error, format, (StringList){formats, COUNT_OF(formats)});
    }
    ConfigRequest request;
    const Value *tree =
        call_experiment(call, true, &request, error) ? load_tree(call, &request, error) : NULL;
    if (!tree) return false;
    bool json = option_given(call, "json") || (format && str_equal(format, "json"));
    fputs(json ? json_format(call->arena, tree) : yaml_format(call->arena, tree), stdout);
    return true;
}

const Command config_command = {
    "config",
    "EXPERIMENT [OVERRIDE...] [--resolve] [--format yaml|json]",
    "print the composed config",
    "With --config-name this is plain Hydra composition: none of kiln's defaults, no short forms\n"
    "and no check of keys.\n",
    .options = {{"resolve", NULL, "replace each ${...} by its value"},
                {"format", "yaml|json", "yaml unless given"},
                {"json", NULL, "the same as --format json"},
                CONFIG_DIR_OPTION,
                CONFIG_NAME_OPTION},
    .most_words = 1,
    .takes_overrides = true,
    .run = run,
};
