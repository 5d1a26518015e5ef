// cuDNN's descriptors, as lists of attributes.
#pragma once

#include "tests/cuda/stand_in/stand_in.h"

typedef struct {
    cudnnBackendAttributeName_t name;
    int64_t count;
    const void *values;
} Setting;

typedef struct Descriptor Descriptor;
struct Descriptor {
    Arena *arena;
    cudnnBackendDescriptorType_t type;
    LIST(Setting) settings;
    bool is_final;
    void *real;              // its twin in the real library, if that is in use
    const Descriptor *graph; // of an engine's config, or a plan
    int engine;              // without the real library: see `engines`
    int64_t workspace_bytes;
};

// A count of 0 if it was not set.
Setting setting_of(const Descriptor *descriptor, cudnnBackendAttributeName_t name);
// The values of one that must be set.
const void *values_of(const Descriptor *descriptor, cudnnBackendAttributeName_t name);
#define GET(descriptor, name, Type) (*(Type const *)values_of(descriptor, CUDNN_ATTR_##name))

// dnn_operations.c

enum { MOST_TENSORS = 64 };

typedef struct {
    const Descriptor *graph;
    bool is_tf32, is_erratic;
    int count;
    int64_t ids[MOST_TENSORS];
    void *addresses[MOST_TENSORS];
    float scalars[MOST_TENSORS]; // of those given by value, as they were at the call
    void *workspace;
    int64_t workspace_bytes;
} Execution;

// Whether the sizes of a convolution's tensors agree; true of any other operation.
bool operation_fits(const Descriptor *operation);
// A Work. It takes the graph at its word, and matches no pattern.
void execute(void *execution);
