// Fuzzes formulas, built as a graph.
#include "core/nn/formula/formula_graph.h"
#include "core/nn/layer.h"
#include "tests/fuzz/fuzzer.h"

static Tensor read_key(FormulaBuilder *builder, const char *key, bool required) {
    static Variable inputs[] = {
        {"x", DTYPE_F32, {3, {2, 3, 4}}},    {"pred", DTYPE_F32, {2, {2, 3}}},
        {"target", DTYPE_I32, {1, {2}}},     {"input/mask", DTYPE_U8, {2, {2, 3}}},
        {"model/w", DTYPE_F32, {2, {3, 4}}}, {"step", DTYPE_I32},
    };
    Graph *graph = builder->graph;
    for (int i = 0; i < COUNT_OF(inputs); i++)
        if (str_equal(inputs[i].name, key)) return k_read(graph, &inputs[i]);
    return required ? graph_fail(graph, "there is no such key") : NULL;
}

bool fuzz_expressions(Arena *arena, Bytes input, Error *error) {
    Value *config = value_new(arena, VALUE_MAP, (Origin){0});
    value_set(arena, config, "expression",
              value_string(arena, input_text(arena, input), (Origin){0}));
    const Instance *layer = instantiate(arena, fuzzer_registry(), &layer_kind, config, "", error);
    if (!layer) return false;
    FormulaBuilder builder = {graph_new(arena), read_key};
    const Formula *formula = formula_of(arena, layer->self);
    formula_joins_samples(formula);
    formula_build(&builder, formula);
    return graph_check(builder.graph, error);
}
