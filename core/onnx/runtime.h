// Runs a file in ONNX Runtime, whose C library is loaded on first use; private to core/onnx.
#pragma once

#include "core/onnx/checks.h"

typedef struct RuntimeSession RuntimeSession;

// Whether there is a library, and it knows the opset.
bool runtime_takes(int opset);
// Closed when the arena is freed. Failures are ERROR_RUN, with the library's own message.
RuntimeSession *runtime_open(Arena *arena, const char *path, int threads, Error *error);
// Computes the outputs of those names, into the arena.
bool runtime_run(Arena *arena, const RuntimeSession *session, ArrayList inputs, StringList names,
                 ArrayList *outputs, Error *error);
