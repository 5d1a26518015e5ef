// Measures a policy by whole episodes.
#pragma once

#include "core/rl/moments.h"
#include "core/rl/player.h"

// A zeroed one has no episodes.
typedef struct {
    RunningMoments reward, length, success;
} EpisodeTally;

void episodes_add(EpisodeTally *tally, Episode episode);
// Adds three keys: of the mean return, length and success.
void episodes_add_keys(Arena *arena, const char *prefix, Row *row);
// Sets their values; NaN where none is known.
void episodes_report(const EpisodeTally *tally, Scalar *values);

// A task's `open_trial`, if it keeps its policy first in its `context`. A split's episodes start
// in the same ways each time, and the policy does not explore in them.
Trial *episode_trial_open(const Task *task, const Dataset *dataset, Workshop *workshop,
                          Error *error);
