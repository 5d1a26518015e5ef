// Gives a model of a table one input for each column; private to core/onnx.
#pragma once

#include "core/formats/table/encoding.h"
#include "core/onnx/writer.h"

// Puts the nodes that encode the columns before the model's own. They make what was its first
// input, whose place in `inputs` the columns take.
bool columns_lower(Builder *builder, const ColumnEncodings *columns, DeclarationList *inputs,
                   DeclarationList outputs, Error *error);
