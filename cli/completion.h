// Shell completion. The scripts only pass the command line to `kiln __complete`.
#pragma once

#include "cli/command.h"
#include "core/registry/schema.h"

#define COMPLETE_WORD "__complete"

// Prints what the last word of `text`, which ends at the cursor, may become, as that shell's script
// reads it. `replaced` is the end of the line that bash will replace. It never fails.
void completion_answer(Invocation *call, const char *shell_name, const char *text,
                       const char *replaced);

// The search for what one word may become.
typedef struct {
    Invocation *call;     // with the arguments before the word
    const char *word;     // without its quotes
    const char *rest;     // the end of the word that is being completed: what follows `key=`, say
    SuggestionList found; // whole words
} Completer;

// Completes the word after `before`, the arguments that follow the program's name.
void complete_argument(Completer *completer, StringList before);
// Keeps `text` if it continues the rest. One that ends in `=`, `.` or `/` is only a start.
void complete_with(Completer *completer, const char *text, const char *help);
// Folders, and the files that have one of the endings, up to a NULL. With no list, all files.
void complete_path(Completer *completer, const char *const *endings);
void complete_experiment(Completer *completer);

// These look at the config that the call composes to; `run` is its RUN, or NULL.
void complete_override(Completer *completer, const char *run);
void complete_key(Completer *completer, const char *run);

// What `kiln help` takes after the word `first`, or as its first word if that is NULL.
SuggestionList help_topics(const Invocation *call, const char *first);
// What `kiln list` takes.
SuggestionList list_topics(const Invocation *call);
