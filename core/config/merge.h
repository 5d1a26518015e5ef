// Merges configs into a tree and applies overrides to it, as OmegaConf and Hydra do.
#pragma once

#include "core/config/override.h"
#include "core/config/schema.h"

// A key that an override without `+` added.
typedef struct {
    const char *path;
    Origin origin;
} Addition;

typedef struct {
    Arena *arena;
    const Schema *schema; // may be NULL
    Value *root;
    LIST(Addition) additions;
    Error *error;
    StringList keys; // that lead to the value that is being merged
    int64_t copied;  // values, in place of references and on the way to them
} Merger;

// Merges a copy of `body` in at `package`: mappings key by key, anything else as a whole.
bool merge_config(Merger *merger, const char *package, const Value *body);
bool merge_override(Merger *merger, const Override *override);
// After the last override: fails unless the schema knows each of the additions.
bool merge_check_additions(Merger *merger);
