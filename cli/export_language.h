// The export that only language models have.
#pragma once

#include "core/train/trained/trained.h"

// Writes a folder that `transformers` loads.
bool export_huggingface(const Trained *trained, const char *folder, Error *error);
// Whether that wrote the folder.
bool export_is_earlier(Arena *arena, const char *folder);
