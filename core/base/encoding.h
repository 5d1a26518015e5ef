// Text files as people save them.
#pragma once

#include "core/base/file.h"

// A copy of a UTF-8 text, or of a UTF-16 one that has a BOM, as UTF-8 without one. NULL if the
// bytes are no text.
const char *encoding_to_utf8(Arena *arena, Bytes bytes);
// From the encoding that iconv knows by that name. NULL if the bytes are no text in it.
char *encoding_convert(Arena *arena, Bytes bytes, const char *encoding);
