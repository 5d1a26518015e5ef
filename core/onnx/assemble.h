// Makes a lowered model into the messages of a file; private to core/onnx.
#pragma once

#include "core/onnx/builder.h"
#include "core/onnx/export.h"
#include "core/onnx/writer.h"

// The weights stay on the device until they are written.
OnnxContent assemble(const OnnxExport *export, const Builder *lowered, DeclarationList inputs,
                     DeclarationList outputs);
