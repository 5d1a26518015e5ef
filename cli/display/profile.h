// Prints a profiler's report as tables.
#pragma once

#include "core/formats/json.h"
#include "core/train/settings/settings.h"

// The stages of a step, then the tables that the settings name. See core/profile/report.h.
void print_profile(const json_t *report, const ProfilerSettings *settings);
