// Makes kiln's own components of those that a plugin describes. Only this folder knows both sides,
// so kiln's types can change while kiln.h stays.
#pragma once

#include "core/data/environments/environment.h"
#include "core/data/normalization.h"
#include "core/losses/loss.h"
#include "core/plugin/kiln.h"
#include "core/plugin/library.h"

// The `self` of a plugin's component.
typedef struct {
    // First, where the code that built-in components share with it looks for them.
    union {
        LabelFields labels;
        NormalizationConfig normalization;
        WorldFields world;
    };
    const Instance *instance;
    const void *described; // the plugin's KilnLoss, KilnLayer, ...
    void *own;             // the struct that the plugin's fields fill
} Adapted;

typedef struct {
    const Kind *kind;
    const void *type; // a LossType, LayerType, ... with all but its component filled in
    size_t type_size;
    const Field *shared;  // optional: those of one member of Adapted's union
    const char *omission; // what the plugin has left out or got wrong, such as "`forward`"; or NULL
} Adaptation;

// Adds a component to the plugin, or records why it cannot. `described` begins its struct.
void adapter_add(KilnPlugin *plugin, const KilnComponent *described, Adaptation adaptation);
// Whether the name is one that configs, logs and kernels can all have.
bool adapter_check_name(KilnPlugin *plugin, const char *what, const char *name);

// Puts the instance's place before what a plugin's function has said, which may be nothing. Returns
// false.
bool adapter_blame(const Instance *instance, ErrorKind kind, Error *error);

// NULL, unless the type is one that no sample can have; then what is wrong with it.
const char *sample_field_from_plugin(const char *name, KilnType type, SampleField *field);
// False if its rank is impossible.
bool shape_from_plugin(KilnShape given, Shape *shape);
KilnShape shape_for_plugin(Shape shape);
// What a plugin's function has returned, which may be NULL by mistake.
Tensor tensor_from_plugin(Graph *graph, KilnTensor given);

static inline KilnTensor tensor_for_plugin(Tensor x) {
    return (KilnTensor)x;
}

static inline KilnError *error_for_plugin(Error *error) {
    return (KilnError *)error;
}
