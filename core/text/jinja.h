// As much of Jinja as chat templates use, with the settings of `transformers`. A template reaches
// nothing but its variables, and is stopped after a bounded amount of work.
#pragma once

#include "core/formats/json.h"

// Fails with ERROR_DATA if the template raises an exception, or if what it runs needs more of
// Jinja.
const char *jinja_render(Arena *arena, const char *source, const json_t *variables, Error *error);
