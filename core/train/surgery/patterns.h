// Globs over tensors' names. As in `freeze`, one picks a name if it matches that or a dotted path
// above it.
#pragma once

#include "core/base/str.h"

// What the user typed after an option: GLOB, or GLOB=NEW.
typedef struct {
    const char *option, *text; // for messages
    const char *glob;          // without a dot at its end; an empty one picks all
    const char *replacement;   // likewise; NULL without `=`
} Pattern;

Pattern pattern_parse(Arena *arena, const char *option, const char *text);
bool pattern_picks(Pattern pattern, const char *name);
// Fails with ERROR_CONFIG, and the nearest names, unless it picks one of the names of `owner`.
bool pattern_check(Pattern pattern, StringList names, const char *owner, Error *error);
// Fails if the replacement has a `*` for which the glob has none.
bool pattern_check_stars(Pattern pattern, Error *error);
// The name with the replacement for the path that the glob matches. Each `*` in that stands for
// what the glob's matched, which is as much as it can.
const char *pattern_rename(Arena *arena, Pattern pattern, const char *name);
