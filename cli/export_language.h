// The exports that only language models have.
#pragma once

#include "core/onnx/export.h"
#include "core/train/trained.h"

// Makes `export` build the model with past keys and values, on the axes batch, sequence and past.
bool export_with_past(const Trained *trained, OnnxExport *export, Error *error);
// Writes a folder that `transformers` loads.
bool export_huggingface(const Trained *trained, const char *folder, Error *error);
// Refuses a folder that holds anything else.
bool export_check_folder(Arena *arena, const char *folder, Error *error);
