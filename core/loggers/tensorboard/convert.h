// Turns what a run's folder holds into event records, which are appended to `out`. What is missing,
// damaged or a link is passed over.
#pragma once

#include "core/formats/events/events.h"
#include "core/train/journal/entry.h"

// The start of a file: the run's config and model.
void convert_setup(Text *out, const char *folder, double date);
void convert_entry(Text *out, const char *folder, const LogEntry *entry);
// The reports that end after step `*done` and no later than `now`. It moves `*done` to the last.
void convert_profiles(Text *out, const char *folder, int64_t *done, Stamp now);
// The best and the test values in summary.json, and how the run ended.
void convert_summary(Text *out, const char *folder, const json_t *summary, Stamp end);
