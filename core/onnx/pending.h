// A file that is written and verified, but still has a temporary name. Freeing its arena removes
// it.
#pragma once

#include "core/base/error.h"

typedef struct OnnxPending OnnxPending;

// Where it can be read until it is kept.
const char *onnx_pending_path(const OnnxPending *pending);
// Gives it its name, and logs what verification found.
bool onnx_keep(const OnnxPending *pending, Error *error);
