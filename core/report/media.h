// A run folder's files as the page takes them. A file that is no regular one inside the folder, is
// damaged or is too large gives NULL.
#pragma once

#include "core/formats/json.h"

// A NUL follows the bytes; `data` is NULL for such a file.
Bytes media_bytes(Arena *arena, const char *folder, const char *name);
// An object, which the arena owns.
json_t *media_object(Arena *arena, const char *folder, const char *name);

// These give new references to strings.
// A data: URL. A picture that takes many bytes is shrunk, and loses a little as WebP.
json_t *media_picture(const char *folder, const char *name);
// Its start.
json_t *media_text(const char *folder, const char *name);
// Some of the points: their numbers, between commas.
json_t *media_points(const char *folder, const char *name);
