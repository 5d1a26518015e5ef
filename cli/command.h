// Commands, and the arguments that they are given.
#pragma once

#include "core/compile/device.h"
#include "core/train/settings/settings.h"
#include "core/train/setup/devices.h"

enum { EXIT_STOPPED = 75, MAX_OPTIONS = 16 };

typedef struct {
    const char *name;  // without its dashes
    const char *value; // what --help calls it; NULL for a flag
    const char *help;
    char letter;
    bool optional; // the value is written --name=VALUE, or left out
    bool streams;  // its file is text, so `-` may stand for it
} Option;

typedef struct Command Command;

typedef struct {
    Arena *arena;
    const Command *command;
    const Registry *registry;
    Backends backends, host_backends; // the latter for work too small to want a GPU
    double began;                     // on system_seconds

    StringList words;               // the arguments that are neither options nor overrides
    StringList overrides;           // in the order typed
    StringList values[MAX_OPTIONS]; // of each of the command's options; "" where there is none
    bool wants_help;
    bool is_job;   // of a sweep, in a process of its own
    bool trusts;   // the config is the user's own, or --trust says so
    int exit_code; // for a command that neither succeeds nor fails
} Invocation;

struct Command {
    // Completion reads `usage` up to the first OVERRIDE or option, and the options' values: see
    // complete.c for the placeholders that it knows. If it begins with `a|b|c`, `run` is called
    // only with one of those as the first word.
    const char *name, *usage, *summary;
    const char *details; // for --help: whole lines
    Option options[MAX_OPTIONS];
    int least_words, most_words;
    int stream_word;         // the index of a word for which `-` may stand; 0 if there is none
    const char *stray_hint;  // for a file's path among the overrides
    const char *text_option; // the option that any other stray word was probably meant for
    bool takes_overrides;
    bool takes_plugins; // that one override alone: see call_registry_with_plugins
    bool (*run)(Invocation *call, Error *error);
};

extern const Command train_command, check_command, config_command, eval_command, predict_command,
    generate_command, export_command, data_command, tokenizer_command, checkpoint_command,
    runs_command, report_command, sync_command, list_command, help_command, bridge_command,
    header_command, doctor_command, completion_command;
// Ends with NULL.
extern const Command *const commands[];

#define JSON_OPTION \
    { "json", NULL, "print the result as JSON" }
#define CONFIG_DIR_OPTION \
    { "config-dir", "DIR", "look for configs here first" }
#define CONFIG_NAME_OPTION \
    { "config-name", "NAME", "a primary config as Hydra takes it, for EXPERIMENT" }
#define TRUST_OPTION \
    { "trust", NULL, "run the plugins, commands and Python that someone else's run names" }
#define MULTIRUN_OPTION \
    { "multirun", NULL, "a job for each combination of values, as in lr=0.1,0.01", 'm' }
#define RUN_HELP                                                                                 \
    "RUN is a run folder, a checkpoint file, an experiment's name (its newest run) or latest.\n" \
    "A folder means its best checkpoint if it has one, else its last. A sweep means its best "   \
    "job.\n"

// Fills in the call's words, overrides and values from the arguments after the command's name.
bool arguments_parse(Invocation *call, int count, char **arguments, Error *error);
bool option_given(const Invocation *call, const char *name);
// The last value given; NULL if there is none.
const char *option_value(const Invocation *call, const char *name);

// The option's count from 1 to `most`, or `usual` if it is not given.
bool option_count(const Invocation *call, const char *name, int64_t usual, int64_t most,
                  int64_t *count, Error *error);
// Refuses the first of those options, up to a NULL, that is given: "--NAME would do nothing, since
// REASON".
bool refuse_options(const Invocation *call, const char *const *names, const char *reason,
                    Error *error);

// The overrides, the search path and -m.
ConfigRequest call_request(const Invocation *call);
// The same with the EXPERIMENT or --config-name, of which there may be none unless `required`.
bool call_experiment(const Invocation *call, bool required, ConfigRequest *request, Error *error);
// What the user stands for by typing it: the overrides, and an experiment if one is named, also as
// a RUN.
ConfigRequest call_typed(const Invocation *call);
// Whether the word, which may be NULL, is a RUN that cannot be an experiment.
bool word_names_run(const char *word);
// The values of an option that may be repeated.
StringList option_values(const Invocation *call, const char *name);
// Whether -m or the config's `hydra.mode` asks for a sweep.
bool call_sweeps(const Invocation *call, const ConfigRequest *request);

// NULL if there is no such command.
const Command *command_find(const char *name);
// The option that an argument such as `-o`, `--json` or `--jobs=2` names; NULL if there is none.
const Option *command_option(const Command *command, const char *argument);
// What the usage calls the word of that index, without brackets and dots; NULL past the last.
const char *command_placeholder(Arena *arena, const Command *command, int index);
// The index of the first word that is no action or format.
int command_first_subject(const Command *command);
void command_print_help(const Command *command);
void commands_print_overview(void);

// The call's registry, with the components of the plugins that its overrides list.
const Registry *call_registry_with_plugins(const Invocation *call, Error *error);
// Every built-in component.
Registry *builtin_registry(Arena *arena);
// The kind that a user means by "loss", "losses" or "model"; NULL if there is none.
const Kind *kind_find(const Registry *registry, const char *word);
