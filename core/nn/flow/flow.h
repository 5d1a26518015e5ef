// What the layers that arrange other layers share.
#pragma once

#include "core/nn/nn.h"

// A list of layer_kind beside `builtin_layers`.
extern const void *const builtin_flows[];

#define FIELD_LAYERS(Struct, member)                        \
    FIELD_COMPONENTS(Struct, member, &layer_kind, REQUIRED, \
                     "a list, or a mapping of names to layers")

// For `.check`: every list of layers has names that make paths of their own, and none of `taken`,
// which may be NULL.
bool flow_check_names(InstanceList layers, const char *taken, Error *error);
// The same for a field that needs at least one.
bool flow_check_branches(const Instance *instance, const char *field, InstanceList branches,
                         Error *error);

// Runs each branch on `x`, in the child scope of its name. Each may end in a layer that takes its
// size from the data. The list lies in the graph's arena.
Tensor *flow_branches(Scope scope, InstanceList branches, Tensor x);
// Fails unless the branches' outputs have one shape.
bool flow_require_alike(InstanceList branches, const Tensor *outputs);

// The axis of the features: the last of [batch, time, features], and otherwise 1. Joins tensors
// along it, as float32; one with a single number for each sample is one feature.
Tensor flow_join(Tensor *parts, int count);
// What a choice is made from, with the features last: a picture's channels are averaged, and each
// position of a sequence chooses for itself.
Tensor flow_summary(Tensor x);
// Gives `choice`, whose axes lead those of `like` but for a last of size 1, the rank of `like`.
Tensor flow_spread(Tensor choice, Tensor like);

// The values of the `state` layers in a loop or a scan, from one call of its layers to the next.
struct Carry {
    LIST(ContainerEntry) values; // by path
    Tensor reset;                // optional, [batch, 1]: not 0 where this call starts afresh
    Tensor open;                 // the value that the innermost `state` layer has been given
    bool is_read;                // a layer has asked for that
    bool has_ports;              // see StatePort

    // Private.
    int calls;
    Place sized_by_data;
};

// Runs the layers once more on the same weights, with random numbers of their own.
Tensor flow_call(Scope scope, Carry *carry, InstanceList layers, Tensor x);
// Takes the layers since `before` out of the table and the count of parameters, which have them.
void flow_uncount(Build *build, const Build *before);

enum { MOST_CALLS = 1024 }; // which are all in the graph
