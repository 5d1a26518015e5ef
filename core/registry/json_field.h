// The parts of a JSON Schema that describe one field; private to core/registry. Functions return
// new references, and take over those that they are given.
#pragma once

#include "core/registry/table.h"

#include <jansson.h>

// The definitions that fields refer to, beside those of the kinds.
json_t *json_field_definitions(void);
// A reference to the definition of that name.
json_t *json_reference(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
// Any of the array's schemas, or `???`, or an interpolation.
json_t *json_any_or_deferred(json_t *forms);

json_t *json_field(Arena *arena, const Field *field);
// A mapping of these fields, in which a key that several have takes what any of them does. Other
// keys are allowed, since an interpolation may read them. `kind` is NULL for a record.
json_t *json_fields(Arena *arena, const Kind *kind, SlotList slots);
