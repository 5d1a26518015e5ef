// Other programs that kiln runs. Each has a process group of its own, so that a Ctrl-C reaches kiln
// alone, and so that ending it ends all that it has started. None outlives kiln, even one that is
// killed.
#pragma once

#include "core/base/str.h"

typedef struct Process Process;

// `arguments` end with NULL, and the first is looked for in PATH. The descriptors become its
// standard input and output. Freeing the arena ends it. Failures are ERROR_DATA.
Process *process_start(Arena *arena, const char *const *arguments, int input, int output,
                       Error *error);
// Waits at most that long for its end, and says whether that has come.
bool process_wait(Process *process, double seconds);
// Once it has ended.
bool process_succeeded(const Process *process);
// "exited with 1", "got signal 9 (Killed)"
ShortText process_fate(const Process *process);

// A file in memory that holds those bytes, until the arena is freed; -1 on failure. It stands in
// for a pipe, so that neither side can block the other.
int descriptor_in_memory(Arena *arena, const char *data, size_t size, Error *error);
// Closes a descriptor when the arena is freed. Returns it; it may be -1.
int descriptor_own(Arena *arena, int descriptor);
