// Writes a lowered model and its weights to disk; private to core/onnx.
#pragma once

#include "core/onnx/builder.h"
#include "core/onnx/export.h"

// An input or output of the file.
typedef struct {
    const char *name;
    TensorType type;
    const char *dim_names[MAX_RANK]; // NULL where the size is fixed
    bool is_text;                    // strings, whatever the type says
} Declaration;

typedef LIST(Declaration) DeclarationList;

bool onnx_write(const OnnxExport *export, const Builder *lowered, DeclarationList inputs,
                DeclarationList outputs, const char *path, Error *error);
