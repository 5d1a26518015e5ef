// Loads the back ends that are built apart from the program, so that it runs where they cannot.
#pragma once

#include "core/base/str.h"

// For a message, after the file's name.
#define MODULE_IS_MISSING " is not beside it or in ../lib/kiln"

// Beside the program, or in ../lib/kiln from there; NULL if neither place has that file.
const char *module_path(Arena *arena, const char *file);
// The address of `symbol`, a struct that starts with the version of kiln that it was built for.
// It stays loaded. Failures are ERROR_CONFIG.
const void *module_load(const char *path, const char *symbol, Error *error);
