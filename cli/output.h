// Where a command may write. docs/commands.md states the rule that this enforces.
#pragma once

#include "cli/command.h"
#include "core/train/trained/trained.h"

// In place of a file of text, the standard input or output.
#define STANDARD_STREAM "-"

// The path may be NULL.
bool is_standard_stream(const char *path);
// Reads a file, or the standard input; and what messages call it.
bool input_read(Arena *arena, const char *path, Bytes *bytes, Error *error);
const char *input_title(const char *path);

// The paths that a config reads: its data, and the models and weights that it starts from. A
// relative one counts from here and, for a run, from where that was started.
const StringList *config_inputs(Arena *arena, const Config *config);
const StringList *run_inputs(const Trained *trained);

// Refuses one of a run's own files, what the call's words and options name as inputs, and those
// further `inputs`, which may be NULL.
bool output_check(const Invocation *call, const StringList *inputs, const char *path, Error *error);
// The same, and then makes the folder that is to hold it.
bool output_prepare(const Invocation *call, const StringList *inputs, const char *path,
                    Error *error);
// For a folder that is one thing, such as a tokenizer: it must also be new, empty or `is_earlier`,
// an earlier output of the same command.
bool output_check_folder(const Invocation *call, const StringList *inputs, const char *path,
                         bool is_earlier, Error *error);
// Refuses an output that is the input, or is a picture or a published model's file within it.
bool output_spares(const char *path, const char *input, Error *error);
