// Converts between kiln's types and ONNX's descriptions of tensors.
#include "core/onnx/messages.h"

#define ELEMENT(NAME) ONNX__TENSOR_PROTO__DATA_TYPE__##NAME

static const int elements[] = {
    [DTYPE_F32] = ELEMENT(FLOAT),   [DTYPE_F64] = ELEMENT(DOUBLE),
    [DTYPE_F16] = ELEMENT(FLOAT16), [DTYPE_BF16] = ELEMENT(BFLOAT16),
    [DTYPE_I8] = ELEMENT(INT8),     [DTYPE_I16] = ELEMENT(INT16),
    [DTYPE_I32] = ELEMENT(INT32),   [DTYPE_I64] = ELEMENT(INT64),
    [DTYPE_U8] = ELEMENT(UINT8),    [DTYPE_U16] = ELEMENT(UINT16),
    [DTYPE_U32] = ELEMENT(UINT32),  [DTYPE_U64] = ELEMENT(UINT64),
    [DTYPE_BOOL] = ELEMENT(BOOL),   [DTYPE_TEXT] = ELEMENT(STRING),
};

DType dtype_in_file(DType dtype) {
    return dtype == DTYPE_I32 ? DTYPE_I64 : dtype;
}

int element_type(DType dtype) {
    return elements[dtype];
}

bool dtype_of_element(int element, DType *dtype) {
    for (int i = 0; i < COUNT_OF(elements); i++) {
        *dtype = (DType)i;
        if (elements[i] == element) return true;
    }
    return false;
}

Onnx__StringStringEntryProto *new_entry(Arena *arena, const char *key, const char *value) {
    Onnx__StringStringEntryProto *entry =
        NEW_MESSAGE(arena, Onnx__StringStringEntryProto, ONNX__STRING_STRING_ENTRY_PROTO__INIT);
    entry->key = (char *)key;
    entry->value = (char *)value;
    return entry;
}

static Onnx__TensorShapeProto *new_shape(Arena *arena, const Declaration *declaration) {
    Onnx__TensorShapeProto *shape =
        NEW_MESSAGE(arena, Onnx__TensorShapeProto, ONNX__TENSOR_SHAPE_PROTO__INIT);
    shape->n_dim = (size_t)declaration->type.shape.rank;
    shape->dim = NEW_ARRAY(arena, Onnx__TensorShapeProto__Dimension *, shape->n_dim);
    for (size_t axis = 0; axis < shape->n_dim; axis++) {
        Onnx__TensorShapeProto__Dimension *dim = shape->dim[axis] = NEW_MESSAGE(
            arena, Onnx__TensorShapeProto__Dimension, ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT);
        if (declaration->dim_names[axis]) {
            dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dim->dim_param = (char *)declaration->dim_names[axis];
        } else {
            dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dim->dim_value = declaration->type.shape.dims[axis];
        }
    }
    return shape;
}

Onnx__ValueInfoProto *new_value_info(Arena *arena, const Declaration *declaration) {
    Onnx__TypeProto__Tensor *tensor =
        NEW_MESSAGE(arena, Onnx__TypeProto__Tensor, ONNX__TYPE_PROTO__TENSOR__INIT);
    tensor->has_elem_type = true;
    tensor->elem_type = element_type(declaration->type.dtype);
    tensor->shape = new_shape(arena, declaration);
    Onnx__ValueInfoProto *info =
        NEW_MESSAGE(arena, Onnx__ValueInfoProto, ONNX__VALUE_INFO_PROTO__INIT);
    info->name = (char *)declaration->name;
    info->type = NEW_MESSAGE(arena, Onnx__TypeProto, ONNX__TYPE_PROTO__INIT);
    info->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    info->type->tensor_type = tensor;
    return info;
}

bool declaration_of(Arena *arena, const Onnx__ValueInfoProto *info, Declaration *declaration) {
    if (!info->type || info->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) return false;
    const Onnx__TypeProto__Tensor *tensor = info->type->tensor_type;
    Declaration found = {info->name};
    if (!tensor->shape || tensor->shape->n_dim > MAX_RANK ||
        !dtype_of_element(tensor->elem_type, &found.type.dtype))
        return false;
    found.type.shape.rank = (int)tensor->shape->n_dim;
    for (int axis = 0; axis < found.type.shape.rank; axis++) {
        const Onnx__TensorShapeProto__Dimension *dim = tensor->shape->dim[axis];
        if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
            dim->dim_value >= 0)
            found.type.shape.dims[axis] = dim->dim_value;
        else if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
                 *dim->dim_param)
            found.dim_names[axis] = dim->dim_param;
        else
            found.dim_names[axis] = str_format(arena, "%s_dim_%d", info->name, axis);
    }
    *declaration = found;
    return true;
}

const char *declaration_text(Arena *arena, const Declaration *declaration) {
    TensorType type = declaration->type;
    StringList dims = {0};
    for (int axis = 0; axis < type.shape.rank; axis++)
        PUSH(arena, &dims,
             declaration->dim_names[axis]
                 ? declaration->dim_names[axis]
                 : str_format(arena, "%lld", (long long)type.shape.dims[axis]));
    return str_format(arena, "%s [%s]",
                      type.dtype == DTYPE_TEXT ? "string" : dtype_name(type.dtype),
                      str_join(arena, dims, ", "));
}

int rename_among(char **names, size_t count, const char *from, const char *to) {
    int changed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!str_equal(names[i], from)) continue;
        names[i] = (char *)to;
        changed++;
    }
    return changed;
}
