// Reads YAML as OmegaConf does, and writes YAML and JSON that read back to the same tree.
#pragma once

#include "core/config/value.h"

// Parses one document; an empty one is null. `name` is what errors call the text, which is copied.
Value *yaml_parse(Arena *arena, const char *name, const char *text, Error *error);
// The same for a file in UTF-8 or, with a byte order mark, UTF-16. Failures are ERROR_CONFIG.
Value *yaml_read(Arena *arena, const char *path, Error *error);

// Block style, ending in a line break.
const char *yaml_format(Arena *arena, const Value *value);
// One line with no line break, such as `{a: [1, 2]}`.
const char *yaml_format_inline(Arena *arena, const Value *value);
// Indented, ending in a line break. Floats that are not finite are written as Python writes them.
const char *json_format(Arena *arena, const Value *value);
// The same on one line, with no line break.
const char *json_format_inline(Arena *arena, const Value *value);
