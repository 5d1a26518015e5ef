// Variables are the tensors that outlive one run of a plan: parameters, optimizer state, and the
// inputs and outputs through which the host talks to a plan. A store is a named set of them.
//
// Declaring a variable costs no tensor memory. A device gives it memory, and its initial value, on
// first use (core/compile/device.h).
#pragma once

#include "core/base/array.h"
#include "core/base/byte_map.h"

typedef enum {
    VARIABLE_PLAIN,     // inputs, outputs, gradients, optimizer state
    VARIABLE_PARAMETER, // learned
    VARIABLE_BUFFER,    // part of a model but not learned, such as running statistics
    VARIABLE_LITERAL,   // never written; made by k_array
} VariableRole;

// A zeroed Init fills with zeros.
typedef struct Init Init;
struct Init {
    // Sets every element of `array`, which has the variable's logical shape. `key` is a function
    // of the store's seed and the variable's name.
    void (*fill)(const Init *init, uint64_t key, Array array);
    double a, b;
    const void *data;
};

Init init_constant(double value);
Init init_uniform(double low, double high);
Init init_normal(double mean, double deviation);

typedef struct {
    const char *name;
    DType dtype; // float32, int32 or uint8; or bfloat16, which only k_float reads
    Shape shape; // as PyTorch has it
    VariableRole role;
    Init init;
    bool is_filter;        // of a convolution; back ends keep these in an order of their own
    bool is_hidden_matrix; // of a linear layer other than a model's last
    bool inputs_first;     // a linear layer's matrix that is [inputs, outputs]
    bool frozen;           // a parameter that training leaves alone
    // A buffer that does not depend on the samples, so each micro-batch finds it as the step did.
    bool once_a_step;

    uint64_t key; // set by the store
    void *memory; // set by the device
} Variable;

typedef LIST(Variable *) VariableList;

typedef struct {
    Arena *arena;
    uint64_t seed;
    VariableList variables; // in order of creation
    ByteMap indices;        // private: into `variables`, by name
} Store;

Store *store_new(Arena *arena, uint64_t seed);
// A store of just those variables, which stay their own store's too.
Store store_of(Arena *arena, VariableList variables);
// NULL if there is none of that name.
Variable *store_find(const Store *store, const char *name);
// Adds a variable, whose name must be new to the store. The name is copied.
Variable *store_add(Store *store, Variable variable);
// Adds a plain variable of zeros with the type, shape and physical layout of `model`.
Variable *store_add_like(Store *store, const char *name, const Variable *model);

int64_t variable_bytes(const Variable *variable);
int64_t store_bytes(const Store *store);
// Writes the variable's initial value into zeroed host memory, in row-major order.
void variable_fill(const Variable *variable, void *data);
