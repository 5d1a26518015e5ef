// Finds a request's primary config, the configs beneath it, and its search path.
#pragma once

#include "core/config/compose.h"

// Fills those parts of the plan, whose search path has no roots yet, and the composition's name and
// file.
bool primary_open(Arena *arena, const ConfigRequest *request, DefaultsPlan *plan,
                  Composition *composition, Error *error);
