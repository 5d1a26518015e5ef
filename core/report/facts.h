// What a run's folder says beside its journal. Each function adds keys to the run's object, and
// leaves out those whose files it cannot read.
#pragma once

#include "core/formats/json.h"

// `summary`, `overrides`, and `config` with texts as leaves.
void facts_add_outline(Arena *arena, const char *folder, json_t *run);
// After that: `mistakes`, `profile` and `diagram`.
void facts_add_details(Arena *arena, const char *folder, json_t *run);
