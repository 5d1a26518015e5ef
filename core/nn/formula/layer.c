// A layer that is written as a formula.
#include "core/nn/formula/formula_graph.h"

typedef struct {
    Scope scope;
    Tensor x;
} Reader;

static Tensor read_key(FormulaBuilder *builder, const char *key, bool required) {
    const Reader *reader = builder->context;
    if (str_equal(key, "x")) return reader->x;
    return (required ? nn_lookup : nn_find)(reader->scope, key);
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    Graph *graph = x->graph;
    FormulaBuilder builder = {graph, read_key, .context = &(Reader){scope, x}};
    Quantity result = formula_build(&builder, formula_of(graph->arena, self));
    if (builder.mixes_samples) nn_note_mixing(scope);
    if (builder.mixes_positions) nn_note_time_mixing(scope);
    if (result.has_batch || failed(&graph->error)) return result.value;
    x = graph_fail(graph, "its formula must give a value for each sample");
    error_hint(&graph->error, "the layer's input is x; reduce along an axis, as in mean(x, dim=1)");
    return x;
}

const LayerType expression_layer = {
    COMPONENT("expression", FormulaFields, formula_fields,
              "a formula of its input x, tags and named inputs", .main_field = "formula",
              .check = formula_check),
    .forward = forward,
    .takes_integers = true,
};
