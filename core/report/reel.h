// The pictures, texts, points or histograms of one key: the newest, and evenly spaced earlier ones.
#pragma once

#include "core/train/journal/reader.h"

typedef struct Reel Reel;

// For entries of this one's kind and key.
Reel *reel_new(Arena *arena, const LogEntry *like);
// It then has at most `limit` frames, which is 2 or more. A frame's file is not read yet.
void reel_add(Reel *reel, const LogEntry *entry, int limit);
bool reel_has_files(const Reel *reel);
// A new reference; NULL if no frame can be read, or fits. It has as many frames as fit in `share`
// bytes, or else the newest alone if that fits in `most`.
json_t *reel_to_json(Reel *reel, const char *folder, int64_t share, int64_t most, int64_t *spent);
