// What a command works on: a RUN or an EXPERIMENT, and the overrides that it can heed.
#pragma once

#include "cli/command.h"
#include "core/train/trained/trained.h"

// trained_open for the call's first word, with the refusals that all such commands share.
const Trained *call_open_run(const Invocation *call, const char *const *uses, Error *error);
// After a word was not found as a RUN: says what it is instead, if it can tell. Returns false.
bool explain_no_run(const Invocation *call, const char *word, Error *error);
// Fails if the request's experiment is none, but a RUN.
bool refuse_run_as_experiment(const Invocation *call, const ConfigRequest *request, Error *error);

// Refuses an override that is outside `keys`, up to a NULL, and that no interpolation reads.
bool refuse_unread(const Config *config, const char *const *keys, Error *error);

// The settings that opening a dataset reads.
#define DATA_KEYS                                                                                 \
    "dataset", "tokenizer", "chat_format", "task", "loss", "model", "metrics", "nodes", "phases", \
        "mode", "load_checkpoint_path", "strict", "num_workers", PLUGINS_KEY
