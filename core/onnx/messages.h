// Makes the protobuf messages that all files have; private to core/onnx.
#pragma once

#include "core/graph/op.h"
#include "core/onnx/export.h"
#include "onnx.pb-c.h"

#define NEW_MESSAGE(arena, Type, INIT) ((Type *)arena_copy(arena, &(Type)INIT, sizeof(Type)))

// As the type of an input, strings. An array of them holds pointers.
#define DTYPE_TEXT DTYPE_COUNT

// An input or output of a file.
typedef struct {
    const char *name;
    TensorType type;
    const char *dim_names[MAX_RANK]; // NULL where the size is fixed
} Declaration;

typedef LIST(Declaration) DeclarationList;

int element_type(DType dtype);
// False for a type that kiln lacks.
bool dtype_of_element(int element, DType *dtype);

Onnx__StringStringEntryProto *new_entry(Arena *arena, const char *key, const char *value);
Onnx__ValueInfoProto *new_value_info(Arena *arena, const Declaration *declaration);
// False unless the message gives a tensor's type and rank. A dimension that is not fixed has the
// size 0, and a name.
bool declaration_of(Arena *arena, const Onnx__ValueInfoProto *info, Declaration *declaration);
// "float32 [batch, 3, 224, 224]"
const char *declaration_text(Arena *arena, const Declaration *declaration);
// Returns how many it changed.
int rename_among(char **names, size_t count, const char *from, const char *to);
