// A model's files, in a folder or on the Hub. Failures are those of hub.h, and after one nothing
// more is found.
#pragma once

#include "core/formats/json.h"
#include "core/net/hub.h"

typedef struct {
    Arena *arena;
    const char *source;
    Hub *hub; // NULL for a folder
    Error *error;
} Repository;

// Unless `may_download`, nothing is contacted or written.
Repository repository_open(Arena *arena, const char *source, bool may_download, Error *error);
// The path of a file; NULL if there is none.
const char *repository_file(const Repository *repository, const char *name);
// The same without a download.
const char *repository_file_at_hand(const Repository *repository, const char *name);
json_t *repository_json(const Repository *repository, const char *name);
// Says that the file is missing. Returns false.
bool repository_fail_missing(const Repository *repository, const char *name);
// Call this once all the files are here: a name that will always mean the same ones.
const char *repository_pin(const Repository *repository);
