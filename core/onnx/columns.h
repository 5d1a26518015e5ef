// Gives a model of a table one input for each column; private to core/onnx.
#pragma once

#include "core/onnx/builder.h"
#include "core/onnx/export.h"

// Puts the nodes that encode the export's columns before the model's own. They make what was its
// first input, whose place in `inputs` the columns take. Returns that value's name.
const char *columns_lower(Builder *builder, const OnnxExport *export, DeclarationList *inputs,
                          DeclarationList outputs, Error *error);
// Makes up rows, some cells of which are missing or unknown: their columns, as the file takes them,
// and in `encoded`, which is zeroed, what they are to become.
ArrayList columns_example(Arena *arena, const OnnxExport *export, Array encoded);
