// Copies graphs node by node.
#include "core/graph/rewrite.h"

#include "core/graph/op_table.h"

void rewrite_copy(void *context, Graph *to, Tensor node, const Tensor *inputs, Tensor *results) {
    Tensor copy = node->op == &op_read
                      ? k_read(to, ATTRIBUTES(node, Variable *))
                      : graph_add(to, node->op, inputs, node->input_count, node->attributes);
    for (int i = 0; i < node->result_count; i++)
        results[i] = k_result(copy, i);
}

Graph *graph_rewrite(Arena *arena, const Graph *from, RewriteRule *rule, void *context) {
    Graph *to = graph_new(arena);
    if (!graph_check(from, &to->error)) return to;
    Arena *scratch = arena_new();
    const bool *live = graph_live_nodes(scratch, from);
    Tensor *became = NEW_ARRAY(scratch, Tensor, from->nodes.count);
    for (int id = 0; id < from->nodes.count && !failed(&to->error); id++) {
        Tensor node = from->nodes.items[id];
        if (!live[id] || node->op == &op_result) continue;
        Tensor *inputs = NEW_ARRAY(scratch, Tensor, node->input_count);
        for (int i = 0; i < node->input_count; i++)
            inputs[i] = node->inputs[i] ? became[node->inputs[i]->id] : NULL;
        graph_enter(to, node->place);
        rule(context, to, node, inputs, &became[id]);
    }
    graph_enter(to, (Place){0});
    for (int i = 0; i < from->writes.count && !failed(&to->error); i++)
        k_write(from->writes.items[i].variable, became[from->writes.items[i].value->id]);
    arena_free(scratch);
    return to;
}

typedef struct {
    Supports *supports;
    void *context;
    bool changed;
} Expansion;

static void expand_unsupported(void *context, Graph *to, Tensor node, const Tensor *inputs,
                               Tensor *results) {
    Expansion *expansion = context;
    rewrite_copy(NULL, to, node, inputs, results);
    if (failed(&to->error) || !node->op->expand || expansion->supports(expansion->context, node))
        return;
    node->op->expand(results[0], results);
    expansion->changed = true;
}

Graph *graph_expand(Arena *arena, const Graph *graph, Supports *supports, void *context) {
    Expansion expansion = {supports, context};
    Graph *expanded = graph_rewrite(arena, graph, expand_unsupported, &expansion);
    return expansion.changed ? graph_expand(arena, expanded, supports, context) : expanded;
}
