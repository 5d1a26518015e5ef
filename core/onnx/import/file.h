// Reads ONNX files, which may be anyone's. Failures are ERROR_DATA, and name the file.
#pragma once

#include "core/base/array.h"
#include "core/base/file.h"
#include "onnx.pb-c.h"

typedef struct {
    const char *path;
    // It has a graph. The names of values, ops and attributes are never NULL, and may be edited.
    Onnx__ModelProto *proto;
    int opset; // of the standard ops

    // Private.
    Arena *arena;
    struct SideFile *side_files;
} OnnxFile;

OnnxFile *onnx_read(Arena *arena, const char *path, Error *error);
// The same from memory, which it copies. Such a model can have no external data.
OnnxFile *onnx_parse(Arena *arena, Bytes bytes, const char *name, Error *error);

// A tensor's raw or external data, which must lie beside the model. Empty if it has neither.
bool onnx_tensor_bytes(const OnnxFile *file, const Onnx__TensorProto *tensor, Bytes *bytes,
                       Error *error);
// Its type and shape, and with `has_data` its elements, however they are stored.
bool onnx_tensor_array(const OnnxFile *file, const Onnx__TensorProto *tensor, bool has_data,
                       Array *array, Error *error);

// DTYPE_COUNT for an element type that arrays lack.
DType onnx_dtype(int64_t element_type);
// "float32", "string"
const char *onnx_type_name(int64_t element_type);
