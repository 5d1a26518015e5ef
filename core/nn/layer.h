// The kind of component that maps a tensor to a tensor. A model is a layer.
#pragma once

#include "core/nn/scope.h"
#include "core/registry/registry.h"

typedef struct Family Family; // core/models/family.h

typedef struct {
    Component component;
    Tensor (*forward)(const void *self, Scope scope, Tensor x);
    bool takes_integers;  // else an input of integers becomes float32 first
    const Family *family; // optional: for a model of which others publish weights
} LayerType;

extern const Kind layer_kind;
// The models of core/models/models.h are a second list of this kind.
extern const void *const builtin_layers[];

// Adds the model to the build's graph. A failure is recorded in the graph.
Tensor model_build(Build *build, const Instance *model, Tensor input);

// As graph_enter, for a component that is no layer, such as a loss: errors give its config path.
Place graph_enter_component(Graph *graph, const Instance *instance);

// Names a tensor for later layers, and as `pred/NAME` in the container. Only the same `owner` may
// give that name again, as the copies in a `repeat` do; the latest stands.
void nn_tag(Scope scope, const char *name, Tensor value, const void *owner);
// Keeps `pred/NAME` for a layer's own values, so that no tag can have that name. Returns that key.
const char *nn_claim(Scope scope, const char *name);
// container_penalize under a claimed name, where there is a container.
void nn_penalize(Scope scope, const char *name, Tensor items, double weight, double usual_weight);
bool nn_is_tag_name(const char *name);
#define NN_TAG_RULE                                                                               \
    "use letters, digits and _, and none of x, input, target, pred, prob, logits, model, state, " \
    "step and epoch"
// NAME for `pred/NAME`; any other key itself.
const char *key_without_pred(const char *key);
// What a layer can read beside its input: `input`, which is the model's, an `input/NAME`, a tag as
// TAG or `pred/TAG`, or `state`. NULL if there is no such key.
Tensor nn_find(Scope scope, const char *key);
// The same, but it fails with the nearest keys.
Tensor nn_lookup(Scope scope, const char *key);
// Those of several keys, joined along their features.
Tensor nn_lookup_all(Scope scope, StringList keys);

// Runs a configured layer in `scope`, on `x` unless it names another input.
Tensor nn_apply(Scope scope, const Instance *layer, Tensor x);
// The same for a layer whose output has a tag, and the size that Build.head_sizes gives that name.
// Only the main one falls back on the size of the model's own output.
Tensor nn_head(Scope scope, const Instance *layer, const char *name, bool is_main, Tensor x);
// An output of the model is complete: if its last parameters are a linear layer's, that is a head.
void nn_end_output(Build *build);
// Runs the layers in turn, each in the child scope of its name.
Tensor nn_sequence(Scope scope, InstanceList layers, Tensor x);
