// An entry of the `plugins` setting. A user writes a path. Loading it *pins* it, as
// {path: ABSOLUTE, sha256: DIGEST}, and in that form it means the same code wherever it is read.
// It also lists the plugin's `layers`, if any, which tells without running it if a model needs it.
#pragma once

#include "core/plugin/bundle.h"

// The entries of the setting's value, which may be NULL, or one entry by itself.
ValueList entries_of(Arena *arena, const Value *setting);
// The path as it is written; NULL if the entry is malformed.
const char *entry_path(const Value *entry);
// NULL unless it is pinned.
const char *entry_digest(const Value *entry);
// Reads its files, and runs nothing. Failures are ERROR_CONFIG.
bool entry_read(Arena *arena, const Composition *composition, const Value *entry, Bundle *bundle,
                Error *error);
Value *entry_pinned(Arena *arena, const Value *entry, const Bundle *bundle, StringList layers);
