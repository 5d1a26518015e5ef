// The export that only language models have.
#pragma once

#include "core/train/trained.h"

// Writes a folder that `transformers` loads.
bool export_huggingface(const Trained *trained, const char *folder, Error *error);
// Refuses a folder that holds anything else.
bool export_check_folder(Arena *arena, const char *folder, Error *error);
