// Graphs of cuDNN's back-end API: describing one, finding a plan for it, and running that.
#pragma once

#include "backends/cuda/module/routine.h"

typedef cudnnBackendDescriptor_t Descriptor;

typedef struct {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count; // 0 ends a list
    const void *values;
} Attribute;

// clang-format off
#define ATTRIBUTE(name, type, Type, ...) \
    {CUDNN_ATTR_##name, CUDNN_TYPE_##type, sizeof((Type[]){__VA_ARGS__}) / sizeof(Type), (Type[]){__VA_ARGS__}}
// clang-format on
#define INTEGERS(name, ...) ATTRIBUTE(name, INT64, int64_t, __VA_ARGS__)
#define DESCRIPTOR(name, descriptor) ATTRIBUTE(name, BACKEND_DESCRIPTOR, Descriptor, descriptor)
#define DATA_TYPE(name, type) ATTRIBUTE(name, DATA_TYPE, cudnnDataType_t, type)

// The first failure stands in `error`, and makes later calls do nothing.
typedef struct DnnGraph DnnGraph;

// A finalized descriptor: DESCRIBE(graph, MATMUL, DATA_TYPE(MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT)).
#define DESCRIBE(graph, type, ...) \
    dnn_describe(graph, CUDNN_BACKEND_##type##_DESCRIPTOR, (Attribute[]){__VA_ARGS__, {0}})
Descriptor dnn_describe(DnnGraph *graph, cudnnBackendDescriptorType_t type,
                        const Attribute *attributes);
void dnn_add_operation(DnnGraph *graph, Descriptor operation);

// Of rank 4.
typedef struct {
    Descriptor descriptor;
    View view;
} DnnTensor;

cudnnDataType_t dnn_type(DType dtype);
// One of the operands that the graph was given. Each must be used once.
DnnTensor dnn_operand(DnnGraph *graph, int index);
// A tensor that is never stored. The view gives its shape and strides.
DnnTensor dnn_virtual(DnnGraph *graph, cudnnDataType_t type, View view);
DnnTensor dnn_scalar(DnnGraph *graph, float value);

typedef struct {
    const char *key; // with the operands, it tells the graph from all others
    void (*build)(DnnGraph *graph, const void *context);
    const void *context;
    OperandList operands;
    int64_t most_workspace_bytes;
} DnnRequest;

// Adds a part that runs the graph. Returns false, and the reason, if cuDNN has no plan for it.
bool dnn_add_part(Routine *routine, DnnRequest request, const char **refusal);
