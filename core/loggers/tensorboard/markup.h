// What the text dashboard shows. It is HTML, which stays as it is whether or not the dashboard's
// Markdown is switched on, so nothing in a user's text becomes a link, a picture or a heading.
#pragma once

#include "core/formats/json.h"

const char *markup_of_text(Arena *arena, Bytes text);
// The tables of a profiler's report: see core/profile/report.h.
const char *markup_of_profile(Arena *arena, const json_t *report);
