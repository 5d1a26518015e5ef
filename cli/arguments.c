// Sorts a command's arguments into options, overrides and words.
#include "cli/command.h"

#include "cli/output.h"
#include "core/base/file.h"
#include "core/base/secrets.h"
#include "core/config/hydra_block.h"
#include "core/train/run/run_folder.h"

#include <stdlib.h>

static int option_index(const Command *command, const char *name) {
    for (int i = 0; command->options[i].name; i++)
        if (str_equal(command->options[i].name, name)) return i;
    return -1;
}

bool option_given(const Invocation *call, const char *name) {
    int index = option_index(call->command, name);
    return index >= 0 && call->values[index].count;
}

StringList option_values(const Invocation *call, const char *name) {
    int index = option_index(call->command, name);
    return index < 0 ? (StringList){0} : call->values[index];
}

const char *option_value(const Invocation *call, const char *name) {
    StringList values = option_values(call, name);
    if (!values.count) return NULL;
    const char *last = values.items[values.count - 1];
    return last[0] ? last : NULL;
}

bool option_count(const Invocation *call, const char *name, int64_t usual, int64_t most,
                  int64_t *count, Error *error) {
    const char *text = option_value(call, name);
    char *end = NULL;
    *count = text ? strtoll(text, &end, 10) : usual;
    return !text || (!*end && *count >= 1 && *count <= most) ||
           fail(error, ERROR_CONFIG, "--%s takes a count from 1 to %lld, but got %s", name,
                (long long)most, text);
}

bool refuse_options(const Invocation *call, const char *const *names, const char *reason,
                    Error *error) {
    for (; *names; names++)
        if (option_given(call, *names))
            return fail(error, ERROR_CONFIG, "--%s would do nothing, since %s", *names, reason);
    return true;
}

static const ForeignName hydra_options[] = {
    {"--cfg", "`kiln config` prints the config"},
    {"--info", "`kiln config --tree` prints the defaults tree"},
    {"--config-path", "write --config-dir"},
    {"-cp", "write --config-dir"},
    {"-cd", "write --config-dir"},
    {"-cn", "write --config-name"},
};

static bool refuse_option(Invocation *call, const char *typed, const char *value, Error *error) {
    fail(error, ERROR_CONFIG, "%s has no option %s", call->command->name, typed);
    for (int i = 0; i < COUNT_OF(hydra_options); i++)
        if (str_equal(typed, hydra_options[i].name)) error_hint(error, "%s", hydra_options[i].hint);
    char *key = str_copy(call->arena, typed + strspn(typed, "-"));
    for (char *dash; (dash = strchr(key, '-'));)
        *dash = '_';
    for (const Field *field = settings_record.fields; field->type; field++)
        if (call->command->takes_overrides && str_equal(field->name, key))
            error_hint(error, "a setting is written %s=%s", key, value ? value : "VALUE");
    for (const Field *field = generation_record.fields; field->type; field++)
        if (call->command->takes_overrides && str_equal(field->name, key))
            error_hint(error, "that is the setting generation.%s=%s", key, value ? value : "VALUE");
    StringList known = {0};
    for (const Option *option = call->command->options; option->name; option++)
        PUSH(call->arena, &known, str_format(call->arena, "--%s", option->name));
    PUSH(call->arena, &known, "--help");
    return hint_nearest(error, typed, known);
}

// The letter's option, if a value is attached to it as in -n5. `-json` is a slip for --json.
static const Option *option_with_value(const Invocation *call, const char *argument) {
    const Option *option = command_option(call->command, (char[]){'-', argument[1], '\0'});
    bool is_slip = command_option(call->command, str_format(call->arena, "-%s", argument));
    return option && option->value && !is_slip ? option : NULL;
}

static bool refuse_stream(const Invocation *call, const char *what, Error *error) {
    fail(error, ERROR_CONFIG, "%s cannot take - for %s: the standard streams are for plain text",
         call->command->name, what);
    return error_hint(error, "name a file or folder; one that is called - is ./-");
}

static bool names_path(const Option *option) {
    static const char *paths[] = {"FILE", "PATH", "DIR", "RUN", "WEIGHTS"};
    return option->value && strings_contain((StringList){paths, COUNT_OF(paths)}, option->value);
}

// `*next` is the index of the argument after the option, and moves past a value that is taken.
static bool parse_option(Invocation *call, const char *argument, int count, char **arguments,
                         int *next, Error *error) {
    const char *typed = str_copy_n(call->arena, argument, strcspn(argument, "="));
    const char *value = argument[strlen(typed)] ? argument + strlen(typed) + 1 : NULL;
    const Option *option = command_option(call->command, argument);
    if (!option && (option = option_with_value(call, argument))) {
        typed = str_copy_n(call->arena, argument, 2);
        value = argument + 2;
    }
    if (!option) return refuse_option(call, typed, value, error);
    if (value && !option->value) return fail(error, ERROR_CONFIG, "%s takes no value", typed);
    bool needs_value = option->value && !option->optional;
    if (!value && needs_value && *next < count) value = arguments[(*next)++];
    if (value ? !value[0] : needs_value)
        return fail(error, ERROR_CONFIG, "%s needs a value: %s", typed, option->value);
    if (option->letter == 'o' && value && str_equal(value, "/dev/stdout")) value = STANDARD_STREAM;
    if (is_standard_stream(value) && names_path(option) && !option->streams)
        return refuse_stream(call, typed, error);
    PUSH(call->arena, &call->values[option - call->command->options], value ? value : "");
    return true;
}

// A path with `=` in it is still a word: a file's always, and a folder's where a RUN is due.
static bool is_override(const Invocation *call, const char *argument) {
    if (call->command->takes_plugins) return str_starts_with(argument, PLUGINS_KEY "=");
    // Over a primary config, as in Hydra, `+experiment=NAME` is a group like any other.
    bool has_primary = call->words.count > command_first_subject(call->command) ||
                       option_given(call, "config-name");
    if (call->command->takes_overrides && has_primary &&
        str_starts_with(argument + (*argument == '+'), "experiment="))
        return true;
    if (is_url(argument)) return false;
    bool word_is_due =
        call->words.count < call->command->least_words || strstr(call->command->usage, "RUN...");
    return call->command->takes_overrides && argument_is_override(argument) &&
           !str_starts_with(argument, "~/") && !path_is_file(argument) &&
           !(word_is_due && path_is_folder(argument));
}

// Whether the argument is, or ends with, the value of an override or option, and that is no number.
static bool ends_with_text(const Invocation *call, const char *argument) {
    bool has_value = strings_contain(call->overrides, argument) ||
                     (command_option(call->command, argument) && strchr(argument, '='));
    const char *value = has_value ? argument + strcspn(argument, "=") : argument;
    for (int i = 0; i < MAX_OPTIONS; i++)
        has_value |= strings_contain(call->values[i], argument);
    char *end;
    strtod(value + (*value == '='), &end);
    return has_value && *end;
}

// The shell splits `dataset.path=My Photos` and `--prompt Who are you`.
static void hint_quotes(const Invocation *call, StringList strays, int count, char **arguments,
                        Error *error) {
    for (int i = 1; i < count && !strchr(strays.items[0], ' '); i++) {
        if (!str_equal(arguments[i], strays.items[0]) || !ends_with_text(call, arguments[i - 1]))
            continue;
        StringList parts = {(const char **)arguments + i - 1, 2};
        while (i - 1 + parts.count < count && strings_contain(strays, parts.items[parts.count]))
            parts.count++;
        error_hint(error, "if it belongs to the value before it, quote them: %s",
                   shell_word(call->arena, str_join(call->arena, parts, " ")));
    }
}

static void refuse_word(const Invocation *call, int count, char **arguments, Error *error) {
    const Command *command = call->command;
    StringList strays = {call->words.items + command->most_words,
                         call->words.count - command->most_words};
    const char *word = strays.items[0];
    fail(error, ERROR_CONFIG, "%s did not expect %s%s", command->name, word,
         command->takes_overrides ? ", which is not of the form key=value" : "");
    for (int i = 0; i + 1 < count; i++) {
        const Option *option = command_option(command, arguments[i]);
        if (option && option->optional && !strchr(arguments[i], '=') &&
            strings_contain(call->words, arguments[i + 1]))
            error_hint(error, "a value of %s is joined to it: %s=%s", arguments[i], arguments[i],
                       shell_word(call->arena, arguments[i + 1]));
    }
    if (command->stray_hint && (path_is_file(word) || path_is_folder(word)))
        error_hint(error, "%s=%s", command->stray_hint, shell_word(call->arena, word));
    hint_quotes(call, strays, count, arguments, error);
    if (command->text_option)
        error_hint(error, "text is given as --%s %s", command->text_option,
                   shell_word(call->arena, str_join(call->arena, strays, " ")));
}

// Of a command whose usage begins with `a|b|c`.
static bool check_action(const Invocation *call, Error *error) {
    const Command *command = call->command;
    if (!command_first_subject(command) || !call->words.count) return true;
    const char *word = call->words.items[0],
               *choices = command_placeholder(call->arena, command, 0);
    StringList actions = {0};
    char *rest = str_copy(call->arena, choices);
    do {
        PUSH(call->arena, &actions, strsep(&rest, "|"));
    } while (rest);
    if (strings_contain(actions, word)) return true;
    fail(error, ERROR_CONFIG, "%s needs one of %s first, but got %s", command->name, choices, word);
    if (command->most_words > 1 && (word_names_run(word) || strpbrk(word, "/.")))
        return error_hint(error, "as in `kiln %s %s %s`", command->name, actions.items[0],
                          shell_word(call->arena, word));
    return hint_nearest(error, word, actions);
}

static bool check_words(const Invocation *call, int count, char **arguments, Error *error) {
    const Command *command = call->command;
    int words = call->words.count;
    // --config-name stands for the experiment, which follows any action.
    int least =
        option_given(call, "config-name") ? command_first_subject(command) : command->least_words;
    if (words < least) {
        const char *missing = command_placeholder(call->arena, command, words);
        fail(error, ERROR_CONFIG, "%s%s%s needs %s%s", command->name, words ? " " : "",
             str_join(call->arena, call->words, " "), strchr(missing, '|') ? "one of " : "its ",
             missing);
    }
    if (words > command->most_words) refuse_word(call, count, arguments, error);
    if (failed(error)) return error_hint(error, "usage: kiln %s %s", command->name, command->usage);
    for (int i = 0; i < words; i++)
        if (is_standard_stream(call->words.items[i]) && (!i || i != command->stream_word))
            return refuse_stream(call, command_placeholder(call->arena, command, i), error);
    return true;
}

bool arguments_parse(Invocation *call, int count, char **arguments, Error *error) {
    bool options_ended = false;
    secrets_take_over(call->arena);
    for (int next = 0; next < count;) {
        const char *argument = secrets_withdraw(call->arena, arguments[next++]);
        if (options_ended || argument[0] != '-' || !argument[1])
            PUSH(call->arena, is_override(call, argument) ? &call->overrides : &call->words,
                 argument);
        else if (str_equal(argument, "--"))
            options_ended = true;
        else if (str_equal(argument, "--help") || str_equal(argument, "-h"))
            return call->wants_help = true;
        else if (!parse_option(call, argument, count, arguments, &next, error))
            return false;
    }
    return check_action(call, error) && check_words(call, count, arguments, error);
}

ConfigRequest call_request(const Invocation *call) {
    ConfigRequest request = {.overrides = call->overrides,
                             .builtins = builtin_configs,
                             .occasion.in_sweep = option_given(call, "multirun")};
    request.config_dirs = option_values(call, "config-dir");
    return request;
}

bool call_experiment(const Invocation *call, bool required, ConfigRequest *request, Error *error) {
    *request = call_request(call);
    int index = command_first_subject(call->command);
    request->experiment = call->words.count > index ? call->words.items[index] : NULL;
    request->config_name = option_value(call, "config-name");
    if (request->experiment && request->config_name)
        return fail(error, ERROR_CONFIG,
                    "%s is not of the form key=value, and --config-name leaves no place for an "
                    "experiment",
                    request->experiment);
    if (request->experiment || request->config_name || !required) return true;
    fail(error, ERROR_CONFIG, "name an experiment");
    return error_hint(error, "`kiln list` shows them; a YAML file's path is one too");
}

bool word_names_run(const char *word) {
    return word && (str_equal(word, "latest") || str_ends_with(word, ".ckpt") || is_url(word) ||
                    run_folder_exists(word) || sweep_folder_exists(word));
}

ConfigRequest call_typed(const Invocation *call) {
    ConfigRequest request = call_request(call);
    request.config_name = option_value(call, "config-name");
    int index = command_first_subject(call->command);
    if (request.config_name || call->words.count <= index) return request;
    const char *word = call->words.items[index], *path = path_expand(call->arena, word);
    bool is_yaml = config_stem(call->arena, word) != word;
    if (!word_names_run(path) && !path_is_folder(path) && (is_yaml || !path_is_file(path)))
        request.experiment = word;
    return request;
}

bool call_sweeps(const Invocation *call, const ConfigRequest *request) {
    ConfigRequest rough = *request;
    rough.outline = true;
    Composition outline;
    return request->occasion.in_sweep ||
           (config_compose(call->arena, call->registry, &settings_record, &rough, &outline,
                           &(Error){0}) &&
            hydra_block_sweeps(call->arena, &outline));
}

const Registry *call_registry_with_plugins(const Invocation *call, Error *error) {
    Arena *arena = call->arena;
    if (!call->overrides.count) return call->registry;
    ConfigRequest request = call_request(call);
    request.saved = value_new(arena, VALUE_MAP, (Origin){0});
    const Config *config = config_load(arena, call->registry, &settings_record, &request, error);
    return config ? config->registry : NULL;
}
