// What a finished run says last: how long it took, its best value, and what to type next.
#pragma once

#include "core/train/setup/setup.h"
#include "core/train/sweep/ranking.h"

void say_closing(Arena *arena, const Setup *setup, const char *folder);
// The same for a sweep, of its best job.
void say_sweep_closing(Arena *arena, const SweepFolder *sweep, Ranking ranking);
