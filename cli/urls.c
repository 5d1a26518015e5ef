// Downloads what a command's words and options name by URL.
#include "cli/urls.h"

#include "core/train/run/remote_runs.h"

static bool refuse_config(const char *url, Error *error) {
    fail(error, ERROR_CONFIG, "%s: a config is not read from a server", url);
    return error_hint(error, "download it, and read it as you would a script");
}

static bool fetch(const char **word, bool names_run, Error *error) {
    if (!is_url(*word)) return true;
    if (str_ends_with(*word, ".yaml") || str_ends_with(*word, ".yml"))
        return refuse_config(*word, error);
    *word =
        remote_fetch(*word, (FetchOptions){.chooser = names_run ? &model_chooser : NULL}, error);
    return *word;
}

static bool fetch_option(const Option *option, StringList values, Error *error) {
    bool names_run = str_equal(option->name, "checkpoint") || str_equal(option->name, "from");
    bool is_read =
        names_run || str_equal(option->name, "questions") || str_equal(option->name, "prompts");
    for (int i = 0; i < values.count; i++) {
        if (is_read && !fetch(&values.items[i], names_run, error)) return false;
        if (!is_url(values.items[i])) continue;
        if (str_starts_with(option->name, "config-")) return refuse_config(values.items[i], error);
        if (str_starts_with(option->name, "output"))
            return fail(error, ERROR_CONFIG, "--%s takes a local path, not %s", option->name,
                        values.items[i]);
    }
    return true;
}

bool call_fetch_urls(Invocation *call, Error *error) {
    const Command *command = call->command;
    for (int i = 0; command->options[i].name; i++)
        if (!fetch_option(&command->options[i], call->values[i], error)) return false;
    if (command == &train_command || command == &check_command)
        return !call->words.count || !is_url(call->words.items[0]) ||
               option_given(call, "resume") || refuse_config(call->words.items[0], error);
    if (command == &sync_command || (!command->takes_overrides && command != &checkpoint_command))
        return true;
    for (int i = 0; i < call->words.count; i++) {
        bool is_data = command == &data_command || (command == &predict_command && i > 0);
        if (!fetch(&call->words.items[i], !is_data && !option_given(call, "last"), error))
            return false;
    }
    return true;
}
