// The kind of component that maps a tensor to a tensor. A model is a layer.
#pragma once

#include "core/nn/scope.h"
#include "core/registry/registry.h"

typedef struct {
    Component component;
    Tensor (*forward)(const void *self, Scope scope, Tensor x);
    bool takes_integers; // else an input of integers becomes float32 first
} LayerType;

extern const Kind layer_kind;
// The models of core/models/models.h are a second list of this kind.
extern const void *const builtin_layers[];

// Adds the model to the build's graph. A failure is recorded in the graph.
Tensor model_build(Build *build, const Instance *model, Tensor input);

// As graph_enter, for a component that is no layer, such as a loss: errors give its config path.
Place graph_enter_component(Graph *graph, const Instance *instance);

// Runs a configured layer in `scope`.
Tensor nn_apply(Scope scope, const Instance *layer, Tensor x);
// Runs the layers in turn, each in the child scope of its name.
Tensor nn_sequence(Scope scope, InstanceList layers, Tensor x);
