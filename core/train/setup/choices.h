// What the settings that are `auto` came to. A checkpoint keeps it, so that a resume chooses alike.
// `resumed` may be NULL.
#pragma once

#include "core/train/setup/setup.h"

void choices_record(const Setup *setup, CheckpointDraft *draft);

// NULL if there is none.
const char *chosen_text(const Checkpoint *resumed, const char *key);
// 0 if there is none, and 1 for true. What suited another number of ranks counts as none.
int64_t chosen_number(const Checkpoint *resumed, const char *key);
int64_t chosen_ranks(const Checkpoint *resumed);
