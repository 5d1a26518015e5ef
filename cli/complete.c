// Completes commands, options and words, from the placeholders in each command's description.
#include "cli/completion.h"

#include "cli/listing/run_list.h"
#include "core/base/file.h"
#include "core/train/run/lookup.h"

#include <ctype.h>

// Beyond this a list helps nobody, and the shell is slow to take it.
enum { MOST_SUGGESTIONS = 2000 };
enum { RUNS_FOR_KEYS = 10 };

static bool has_control(const char *text) {
    while (*text && !iscntrl((unsigned char)*text))
        text++;
    return *text;
}

void complete_with(Completer *completer, const char *text, const char *help) {
    Arena *arena = completer->call->arena;
    SuggestionList *found = &completer->found;
    if (!*text || !str_starts_with(text, completer->rest) || found->count == MOST_SUGGESTIONS)
        return;
    const char *word = str_format(arena, "%s%s", completer->word, text + strlen(completer->rest));
    for (int i = 0; i < found->count; i++)
        if (str_equal(found->items[i].word, word)) return;
    // A line break or tab in a name from the disk would be read as the start of another.
    if (!has_control(word)) PUSH(arena, found, (Suggestion){word, has_control(help) ? "" : help});
}

static void complete_among(Completer *completer, SuggestionList suggestions) {
    for (int i = 0; i < suggestions.count; i++)
        complete_with(completer, suggestions.items[i].word, suggestions.items[i].help);
}

// "yaml|json"
static void complete_choice(Completer *completer, const char *choices) {
    for (; *choices; choices += *choices == '|') {
        size_t length = strcspn(choices, "|");
        complete_with(completer, str_copy_n(completer->call->arena, choices, length), "");
        choices += length;
    }
}

void complete_path(Completer *completer, const char *const *endings) {
    Arena *arena = completer->call->arena;
    const char *start = path_name(completer->rest);
    const char *typed = str_copy_n(arena, completer->rest, (size_t)(start - completer->rest));
    const char *folder = *typed ? path_expand(arena, typed) : ".";
    StringList names = folder_list(arena, folder);
    for (int i = 0; i < names.count && completer->found.count < MOST_SUGGESTIONS; i++) {
        const char *name = names.items[i];
        if (!str_starts_with(name, start) || (*name == '.' && !*start)) continue;
        bool is_folder = path_is_folder(path_join(arena, folder, name));
        bool wanted = is_folder || !endings;
        for (const char *const *ending = endings; !wanted && *ending; ending++)
            wanted = str_ends_with(name, *ending);
        if (wanted)
            complete_with(completer, str_format(arena, "%s%s%s", typed, name, is_folder ? "/" : ""),
                          "");
    }
}

static SearchPath config_dirs(const Invocation *call) {
    SearchPath search = {call->arena};
    StringList folders = call_request(call).config_dirs;
    for (int i = 0; i < folders.count; i++)
        PUSH(call->arena, &search.roots, (SearchRoot){path_expand(call->arena, folders.items[i])});
    return search;
}

static void complete_names(Completer *completer, StringList names) {
    for (int i = 0; i < names.count; i++)
        complete_with(completer, names.items[i], "");
}

void complete_experiment(Completer *completer) {
    ExperimentList usual = experiments_list(completer->call->arena, builtin_configs);
    for (int i = 0; i < usual.count; i++)
        complete_with(completer, usual.items[i].name, usual.items[i].summary);
    SearchPath search = config_dirs(completer->call);
    complete_names(completer, search_options(&search, ""));
    complete_names(completer, search_experiments(&search));
    complete_path(completer, (const char *const[]){".yaml", ".yml", NULL});
}

static void complete_config_name(Completer *completer) {
    SearchPath search = config_dirs(completer->call);
    search_add_usual_roots(&search);
    complete_names(completer, search_options(&search, ""));
}

static void complete_run(Completer *completer) {
    const Invocation *call = completer->call;
    Arena *arena = call->arena;
    complete_with(completer, "latest", "the newest run");
    Whereabouts typed;
    if (whereabouts_load(arena, call->registry, call_request(call), &typed, &(Error){0})) {
        StringList runs = lookup_runs(arena, &(Whereabouts){typed.results_dir});
        size_t skipped = strlen(path_join(arena, typed.results_dir, ""));
        for (int i = 0; i < runs.count; i++) {
            const char *parent = path_parent(arena, runs.items[i]);
            if (strlen(parent) > skipped)
                complete_with(completer, parent + skipped, "its newest run");
        }
    }
    complete_path(completer, (const char *const[]){".ckpt", NULL});
}

// The run whose saved config the overrides apply to; NULL if there is none.
static const char *typed_run(const Invocation *call) {
    for (int i = 0; i < call->words.count; i++) {
        const char *placeholder = command_placeholder(call->arena, call->command, i),
                   *word = call->words.items[i];
        if (placeholder && str_equal(placeholder, "RUN")) return word;
        if (str_equal(word, "latest") || run_folder_exists(word) || sweep_folder_exists(word))
            return word;
    }
    const char *resumed = option_value(call, "resume");
    if (resumed && !str_equal(resumed, "auto")) return resumed;
    return option_given(call, "resume") && !call->words.count ? "latest" : NULL;
}

static void complete_placeholder(Completer *completer, const char *name) {
    bool is_other = str_equal(name, "OTHER");
    if (strchr(name, '|')) complete_choice(completer, name);
    if (is_other || str_equal(name, "EXPERIMENT")) complete_experiment(completer);
    if (is_other || str_equal(name, "RUN")) complete_run(completer);
    if (str_equal(name, "WEIGHTS")) {
        complete_run(completer);
        complete_path(completer, (const char *const[]){".safetensors", ".pt", ".pth", ".pth.tar",
                                                       ".bin", NULL});
    }
    if (str_equal(name, "KEY")) complete_key(completer, typed_run(completer->call));
    if (str_equal(name, "DIR")) complete_path(completer, (const char *const[]){NULL});
    if (str_equal(name, "FILE") || str_equal(name, "PATH") || str_equal(name, "INPUT"))
        complete_path(completer, NULL);
}

// The keys that the newest runs have.
static void complete_run_key(Completer *completer) {
    Arena *arena = completer->call->arena;
    RunList list = {arena, .seen.arena = arena};
    StringList folders = {0}, keys = {0};
    Whereabouts typed;
    if (whereabouts_load(arena, completer->call->registry, call_request(completer->call), &typed,
                         &(Error){0}))
        folders = lookup_runs(arena, &(Whereabouts){typed.results_dir});
    folders.count = (int)min_i64(folders.count, RUNS_FOR_KEYS);
    run_list_add(&list, folders);
    for (int i = 0; i < list.runs.count && i < RUNS_FOR_KEYS; i++)
        listed_run_add_keys(arena, list.runs.items[i], &keys);
    complete_names(completer, keys);
}

static void complete_runs_option(Completer *completer, const char *name) {
    const char *comma = strrchr(completer->rest, ',');
    if (comma) completer->rest = comma + 1;
    if (str_equal(name, "status"))
        complete_choice(completer, RUN_STATES);
    else
        complete_run_key(completer);
}

static void complete_option_value(Completer *completer, const Option *option) {
    static const char *of_runs[] = {"status", "where", "sort", "columns"};
    if (completer->call->command == &runs_command &&
        strings_contain((StringList){of_runs, COUNT_OF(of_runs)}, option->name)) {
        complete_runs_option(completer, option->name);
        return;
    }
    if (str_equal(option->name, "config-name")) complete_config_name(completer);
    if (str_equal(option->name, "split")) complete_choice(completer, "test|val|train");
    if (str_equal(option->name, "cast"))
        complete_choice(completer, "float16|bfloat16|float32|float64");
    if (str_equal(option->name, "entry")) complete_choice(completer, "model|ema|optimizer");
    if (str_equal(option->name, "resume"))
        complete_with(completer, "auto", "the run that this command started, if there is one");
    complete_placeholder(completer, option->value);
}

static void complete_option(Completer *completer) {
    const Invocation *call = completer->call;
    const char *equals = strchr(completer->word, '=');
    if (equals) {
        const Option *option = command_option(call->command, completer->word);
        completer->rest = equals + 1;
        if (option && option->value) complete_option_value(completer, option);
        return;
    }
    for (const Option *option = call->command->options; option->name; option++)
        complete_with(completer, str_format(call->arena, "--%s", option->name), option->help);
    complete_with(completer, "--help", "describe the command");
    const Option *by_letter = command_option(call->command, completer->word);
    if (by_letter) complete_with(completer, completer->word, by_letter->help);
}

static void complete_word(Completer *completer) {
    const Invocation *call = completer->call;
    const char *word = completer->word;
    int count = call->words.count;
    if (call->command == &help_command && count < 2)
        complete_among(completer, help_topics(call, count ? call->words.items[0] : NULL));
    if (call->command == &list_command && !count) complete_among(completer, list_topics(call));

    const char *placeholder = command_placeholder(call->arena, call->command, count);
    if (option_given(call, "config-name")) placeholder = NULL;
    if (placeholder) complete_placeholder(completer, placeholder);
    // While a word is due, keys would bury its few candidates.
    bool word_is_due = placeholder && count < max_i64(1, call->command->least_words) &&
                       !option_given(call, "resume");
    if (call->command == &runs_command)
        complete_with(completer, "results_dir=", "the folder to list");
    else if (call->command->takes_overrides && (!word_is_due || (*word && !completer->found.count)))
        complete_override(completer, typed_run(call));
}

void complete_argument(Completer *completer, StringList before) {
    Invocation *call = completer->call;
    if (!before.count) {
        for (const Command *const *command = commands; *command; command++)
            complete_with(completer, (*command)->name, (*command)->summary);
        if (*completer->word != '-') return;
        complete_with(completer, "--help", "list the commands");
        complete_with(completer, "--version", "print the version");
        return;
    }
    if (!(call->command = command_find(before.items[0]))) return;
    // An unfinished line is bad usage, but what was understood of it stays in the call.
    arguments_parse(call, before.count - 1, (char **)before.items + 1, &(Error){0});
    const char *previous = before.items[before.count - 1];
    bool options_ended = strings_contain(before, "--");
    const Option *waiting =
        options_ended || strchr(previous, '=') ? NULL : command_option(call->command, previous);
    if (waiting && waiting->value && !waiting->optional)
        complete_option_value(completer, waiting);
    else if (*completer->word == '-' && !options_ended)
        complete_option(completer);
    else
        complete_word(completer);
}
