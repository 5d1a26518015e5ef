// Copies a graph while changing it: the frame of every graph-to-graph pass.
#pragma once

#include "core/graph/op.h"

// Builds in `to` what stands for the results of `node`, whose inputs have become `inputs`.
typedef void RewriteRule(void *context, Graph *to, Tensor node, const Tensor *inputs,
                         Tensor *results);

// Applies `rule` to each node that a write depends on, in order, and carries the writes over.
Graph *graph_rewrite(Arena *arena, const Graph *from, RewriteRule *rule, void *context);

// The rule that changes nothing.
RewriteRule rewrite_copy;

typedef bool Supports(void *context, Tensor node);

// Replaces each node that `supports` declines by its expansion, again and again, and drops the
// nodes that no write depends on. A declined node without an expansion stays.
Graph *graph_expand(Arena *arena, const Graph *graph, Supports *supports, void *context);
