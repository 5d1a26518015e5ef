// Runs a draft and its model on the same random inputs; private to core/onnx.
#pragma once

#include "core/onnx/verdict.h"
#include "core/onnx/weights.h"

typedef struct {
    const OnnxExport *export;
    Folder *folder;
    const bool *is_dynamic; // by axis
    int opset;
    Declaration encoded; // with columns: the value that they become
} Candidate;

// Fails if the file is wrong. What could not be run is noted in the verdict.
bool trials_run(const Candidate *candidate, const OnnxDraft *draft, Verdict *verdict, Error *error);
