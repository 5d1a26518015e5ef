// The compiler's passes, in the order in which plan_compile runs them.
#pragma once

#include "core/compile/backend.h"

// Puts a batch norm by given statistics into its convolution. It alone comes before graph_expand.
Graph *pass_fold_norms(Arena *arena, const Graph *graph);

// Folds constants, drops operations that change nothing, and shares small repeated ones.
Graph *pass_simplify(Arena *arena, const Graph *graph);

// Rounds the operands and results of the layers' matmuls, convolutions and attention.
const Graph *pass_precision(Arena *arena, const Graph *graph, Precision precision);
// The type that it rounds the node's operands to.
DType precision_of(Precision precision, Tensor node);
// Whether that pass needs the node expanded: a convolution is rounded before its bias is added.
bool precision_splits(Precision precision, Tensor node);

// Has maps compute cheap values again, in place of reading them back.
Graph *pass_repeat(Arena *arena, const Graph *graph);

// Has the backward pass compute most activations again, from a few that are kept. It repeats nodes
// on purpose, so no later pass may share them.
const Graph *pass_recompute(Arena *arena, const Graph *graph);

// Gives every node its strides, and adds the copies that kernels and writes need. Afterwards only
// maps read constants, and each written value fills a buffer of its own, laid out as its variable.
Graph *pass_layout(Arena *arena, const Graph *graph, const Backend *backend);

// Gives the rounded values their half type, so that they are stored in it. No shape rule knows of
// that, so it changes the graph in place, and comes last.
void pass_narrow(Graph *graph);

// Nodes that become one instruction.
typedef struct {
    TensorList nodes; // in order
    Shape shape;      // that a map walks
    bool is_map;
    Tensor rows; // of a staged map: one of the reductions that it reads
} Group;

typedef LIST(Group) GroupList;

// Puts the nodes that compute something into groups, in an order in which these can run. Without
// `fuse`, each is alone.
GroupList pass_fuse(Arena *arena, const Graph *graph, bool fuse);

// Joins the maps around a reduction into one that is staged. It reorders `groups`.
GroupList pass_stage(Arena *arena, const Graph *graph, GroupList groups);

// Turns groups into instructions, and has them write variables in place where that is safe.
Schedule pass_lower(Arena *arena, const Graph *graph, GroupList groups);

// Gathers instructions into chains, and orders the others around those.
Schedule pass_link(Arena *arena, Schedule schedule, const Backend *backend, OpenedBackend device);

// Ends the schedule with each of those float32 variables replaced by its sum over the ranks. They
// are best listed in the order in which they are ready.
Schedule pass_exchange(Arena *arena, Schedule schedule, VariableList summed);

// Lets maps and chains put a result over an input that is not needed again.
void pass_reuse_inputs(Schedule schedule);

// Places each buffer in the workspace, and returns the workspace's size. With `reuse`, buffers that
// are in use at different times may overlap.
int64_t pass_plan_memory(Schedule schedule, bool reuse);

// Shared by the passes.

// The node whose memory `x` is a view of.
Tensor view_root(Tensor x);
// Whether `x` is one number all over.
bool constant_value(Tensor x, double *value);
bool runs_in_map(const Op *op);
void variable_strides(const Backend *backend, const Variable *variable, int64_t *strides);
// Sets `first`, `last`, `uses` and `written` of every buffer.
void schedule_find_lifetimes(Schedule schedule);
// Whether the instruction reads each part of `buffer` before it writes that of operand `result`.
bool can_overwrite(const Instruction *instruction, int result, const Buffer *buffer);
