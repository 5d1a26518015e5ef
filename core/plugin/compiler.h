// Makes shared libraries of plugins with the system's C compiler, and caches them in
// $KILN_DATA/plugins.
#pragma once

#include "core/plugin/bundle.h"

// The text of kiln.h.
extern const char plugin_header[];

// The program that $CC names, or else cc, gcc or clang, by its absolute path; NULL if there is
// none.
const char *compiler_find(Arena *arena);
// The path of the bundle's shared library, which may be gone once the arena is freed. Failures are
// ERROR_CONFIG, and have the compiler's words.
const char *compiler_library_of(Arena *arena, const Bundle *bundle, Error *error);
