// A sweep's table: on the standard output, as text or JSON, and as CSV in its folder.
#pragma once

#include "cli/command.h"
#include "core/train/sweep/ranking.h"

// The jobs and their values alone.
void print_swept_values(const Invocation *call, const SweepFolder *sweep);
void print_standings(const Invocation *call, const SweepFolder *sweep, Ranking ranking,
                     RunStatus status);
bool write_standings(Arena *arena, const SweepFolder *sweep, Ranking ranking, Error *error);
