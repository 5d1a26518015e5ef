// How a file is verified before it is kept: by ONNX Runtime's library if that is installed, and
// otherwise by kiln's importer.
#pragma once

#include "core/compile/device.h"
#include "core/registry/field.h"

typedef struct {
    bool is_on;
    const Backend *backend; // for the importer
    int threads;
    double tolerance;     // a larger difference, as a share of the norm, is an ERROR_RUN
    IntList batch_sizes;  // empty: 1, and another if the model is small
    int64_t memory_limit; // a file that would need more to run is kept with a warning
} OnnxChecks;

// Loads the library that KILN_ONNXRUNTIME names, which may be `none`; else the system's, else that
// of a Python package. NULL if there is none.
const char *onnx_runtime_version(void);
