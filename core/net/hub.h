// The files of a model on the Hugging Face Hub. They go through huggingface_hub's cache folder, in
// its layout, and its environment variables apply.
#pragma once

#include "core/base/str.h"

typedef struct Hub Hub;

// Whether the text begins with hf://.
bool hub_is_address(const char *text);
// `address` is hf://ORG/NAME or hf://datasets/ORG/NAME, with an optional @REVISION. Unless
// `online`, only the cache is read. This contacts nothing yet. Failures are ERROR_CONFIG.
Hub *hub_open(Arena *arena, const char *address, bool online, Error *error);

// Sets `*path` to the file in the cache, or to NULL if the repository lacks it or only the cache
// may be asked. It is downloaded if need be, and appears only with the announced size and hash. The
// first request settles the commit that all files come from. If the Hub cannot be reached, the
// cache answers with a warning. Failures are those of core/net/download.h.
bool hub_file(Hub *hub, const char *name, const char **path, Error *error);
// The same from the cache alone.
const char *hub_cached_file(const Hub *hub, const char *name);
// Fails with the reason that hub_file found no such file.
bool hub_fail_missing(const Hub *hub, const char *name, Error *error);

// Call this once all the files are here. It returns hf://ORG/NAME@COMMIT, and only now moves the
// cache's record of the branch, so that a download that fails leaves an earlier commit usable.
const char *hub_pin(const Hub *hub);
