// A graph is an append-only array of nodes with concrete shapes. It reads variables, computes, and
// writes variables; ops.h has the functions that add to it.
//
// Building never needs a check. The first failure is recorded in `graph->error`, with the layer
// and config line that were current, and from then on every builder returns a harmless poison
// tensor. Look at the error once, at the end.
#pragma once

#include "core/base/error.h"
#include "core/graph/variable.h"

typedef struct Graph Graph;
typedef struct Node Node;
typedef struct Op Op;

// A value in a graph. NULL stands for an optional input that is left out.
typedef const Node *Tensor;
typedef LIST(Tensor) TensorList;

// The part of a training step that a node belongs to.
typedef enum {
    PHASE_MODEL,
    PHASE_BATCH,
    PHASE_LOSS,
    PHASE_EXCHANGE,
    PHASE_GRAD_NORM,
    PHASE_OPTIMIZER
} StepPhase;

// What a node was built for. The strings must outlive the graph.
typedef struct {
    const char *path; // the layer's dotted path; NULL outside any layer
    const char *type; // the layer's name in the registry
    Origin origin;
    bool backward;   // part of the layer's gradient
    StepPhase phase; // after the model's, `path` may name a parameter
} Place;

struct Node {
    Graph *graph;
    int id; // index in the graph; inputs have lower ones
    const Op *op;
    const void *attributes; // the op's own struct
    int input_count;
    Tensor *inputs;
    int result_count; // see k_result
    DType dtype;
    Shape shape;
    Place place;
    int64_t strides[MAX_RANK]; // in elements; set by the compiler's layout pass
};

typedef struct {
    Variable *variable;
    Tensor value;
} Binding;

typedef LIST(Binding) BindingList;

struct Graph {
    Arena *arena;
    LIST(Node *) nodes;
    BindingList reads;  // one per variable that is read
    BindingList writes; // one per variable that is written
    Place place;        // given to new nodes
    Error error;
    Tensor poison;
    ByteMap read_indices, write_indices; // private: where each variable was last put in the lists
};

Graph *graph_new(Arena *arena);
// Sets the place of the nodes that follow, and returns the previous one.
Place graph_enter(Graph *graph, Place place);
// Records a config error at the current place, unless there is one, and returns the poison tensor.
// Follow it with error_hint(&graph->error, ...) to say what to do.
Tensor graph_fail(Graph *graph, const char *format, ...) PRINTF_LIKE(2);
// Copies the graph's error, if it has one, and returns false then.
bool graph_check(const Graph *graph, Error *error);

// The variable's value: what this graph last wrote to it, else what it holds when the plan starts.
Tensor k_read(Graph *graph, Variable *variable);
// The node that has what the variable holds when the plan starts; NULL if there is none.
Tensor graph_find_read(const Graph *graph, const Variable *variable);
// The variable holds `value`, which has its type and shape, when the plan ends.
void k_write(Variable *variable, Tensor value);
// Writes `value` to a new plain variable of the store, or to the one that has this name already.
Variable *k_output(Store *store, const char *name, Tensor value);

// Make a finished graph read, or write, `to` where it did `from`; the two are alike in type, shape
// and layout. That is how a model runs on averaged weights, and how its state is kept pending.
void graph_redirect_reads(Graph *graph, const Variable *from, Variable *to);
void graph_redirect_writes(Graph *graph, const Variable *from, Variable *to);

// Result `index` of an op that has several. Result 0 is the node itself.
Tensor k_result(Tensor node, int index);
// The size of an axis, which counts from the end if negative. A missing axis is an error.
int64_t k_dim(Tensor x, int axis);

// Floating-point operations of a matmul, convolution or attention; 0 for other nodes.
int64_t node_flops(Tensor node);
// Those of all the nodes that a write depends on.
int64_t graph_flops(const Graph *graph);
// live[id] says whether a write depends on the node.
bool *graph_live_nodes(Arena *arena, const Graph *graph);
// readers[id] counts the writes and the live nodes that read the node's first result.
int *graph_count_readers(Arena *arena, const Graph *graph);
// Removes the nodes from `first` on that neither a write nor one of `kept` depends on. Those that
// stay get new ids, and the others may not be used again.
void graph_drop_unused(Graph *graph, int first, TensorList kept);
// One line per node and per write.
const char *graph_text(Arena *arena, const Graph *graph);
