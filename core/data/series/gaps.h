// Where time series are interrupted: by steps that have no row, or by missing numbers.
#pragma once

#include "core/data/series/moments.h"

typedef enum { GAPS_SKIP, GAPS_ERROR, GAPS_IGNORE } GapRule;

// Fills the gaps that the layout allows, and logs that. Sets `follows` and `is_whole`. The result
// may be a copy.
Moments *gaps_mark(Arena *arena, Moments *data, Error *error);

// Why a window cannot go on from the moment before this one, of the same series, to this one: "no
// row lies between 3 and 7". For the first of a series, what it lacks.
const char *gap_text(Arena *arena, const Moments *data, int64_t index);
// Warns of the gaps, with the places of the first few; or if they are `fatal`, fails at the first.
bool gaps_report(Arena *arena, const Moments *data, bool fatal, Error *error);

extern const char gaps_hint[];
