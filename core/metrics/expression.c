// A metric that is written as a formula. Each mean, sum, min or max in it is tallied over the whole
// split, and what stands around those is computed once, on the host.
#include "core/graph/op_table.h"
#include "core/graph/rewrite.h"
#include "core/metrics/metric.h"
#include "core/nn/formula/formula_graph.h"

typedef struct {
    FormulaKeys keys;
    // Of each total, in the order in which they are built: its value, and its Join and count.
    TensorList values, facts;
    const double *known; // on the host: their results, from the next on
} Totals;

static bool has_total(const Formula *formula) {
    for (int i = 0; i < formula->parts.count; i++)
        if (has_total(formula->parts.items[i])) return true;
    return formula_is_total(formula);
}

// One without a total is averaged.
static const Formula *whole_formula(Arena *arena, const FormulaFields *fields) {
    const Formula *formula = formula_of(arena, fields);
    if (has_total(formula)) return formula;
    Formula *mean = arena_copy(arena, &(Formula){FORMULA_CALL, .name = "mean"}, sizeof *mean);
    PUSH(arena, &mean->parts, (Formula *)formula);
    return mean;
}

static Tensor read_outside_totals(FormulaBuilder *builder, const char *key, bool required) {
    if (!required) return NULL;
    Tensor poison =
        graph_fail(builder->graph, "%s stands outside its formula's mean, sum, min or max", key);
    error_hint(&builder->graph->error, "each batch is seen once, so those come last");
    return poison;
}

// How the host joins a total's values for the batches.
typedef enum { JOIN_MEAN, JOIN_SUM, JOIN_MAX, JOIN_MIN } Join;

static Join join_of(const Formula *call) {
    static const char *names[] = {"mean", "sum", "max", "min"};
    return (Join)strings_index((StringList){names, COUNT_OF(names)}, formula_function(call));
}

static Tensor tally_total(FormulaBuilder *outer, const Formula *call) {
    Totals *totals = outer->context;
    Graph *graph = outer->graph;
    FormulaBuilder builder = {graph, formula_read_container, .context = &totals->keys};
    Quantity items = formula_build(&builder, call->parts.items[0]);
    if (builder.mixes_samples) {
        graph_fail(graph,
                   "its formula compares a sample with the others, which lie in other batches");
        error_hint(&graph->error, "a variance is mean(target**2) - mean(target)**2");
    }
    Join join = join_of(call);
    Tensor x = k_flatten(k_unsqueeze(k_float(items.value), 0), 0, -1);
    PUSH(graph->arena, &totals->values,
         join == JOIN_MAX   ? k_max(x, AXES(0))
         : join == JOIN_MIN ? k_neg(k_max(k_neg(x), AXES(0)))
                            : k_sum(x, AXES(0)));
    // Each batch has the same sum of a parameter.
    bool repeats = join == JOIN_SUM && !items.has_batch;
    double facts[] = {repeats ? JOIN_MEAN : join, repeats ? 1 : (double)shape_count(x->shape)};
    PUSH(graph->arena, &totals->facts, k_array(graph, (Array){DTYPE_F64, SHAPE(2), facts}));
    return k_scalar(graph, 1);
}

static Tally tally(const void *self, MetricInput input) {
    Graph *graph = input.container->graph;
    Totals totals = {{input.container, input.pred_key, input.target_key, .in_data_units = true}};
    FormulaBuilder builder = {graph, read_outside_totals, tally_total, &totals};
    const Formula *formula = whole_formula(graph->arena, self);
    formula_warn_of_estimates(&totals.keys, formula);
    if (formula_build(&builder, formula).value->shape.rank)
        graph_fail(graph, "its formula must give one number");
    if (failed(&graph->error)) return (Tally){{graph->poison}, {graph->poison}};
    return (Tally){{k_concat(totals.values.items, totals.values.count, 0)},
                   {k_concat(totals.facts.items, totals.facts.count, 0)}};
}

// It keeps the values, and then the counts of those that are means.
static bool add(MetricTotal *total, Array values, Array facts, Error *error) {
    int64_t size = shape_count(values.shape);
    bool is_first = !total->kept;
    if (is_first) total->kept = NEW_ARRAY(total->arena, double, 2 * size);
    double *kept = total->kept;
    for (int64_t i = 0; i < size; i++) {
        double value = array_get(values, i);
        Join join = (Join)array_get(facts, 2 * i);
        if (join == JOIN_MEAN) kept[size + i] += array_get(facts, 2 * i + 1);
        if (join == JOIN_MEAN || join == JOIN_SUM)
            kept[i] += value;
        else if (is_first || isnan(value) || (join == JOIN_MAX ? value > kept[i] : value < kept[i]))
            kept[i] = value;
    }
    total->count++;
    return true;
}

static Tensor known_total(FormulaBuilder *builder, const Formula *call) {
    return k_scalar(builder->graph, *((Totals *)builder->context)->known++);
}

static bool is_arithmetic(void *context, Tensor node) {
    return node->op->scalar;
}

// Of a graph of scalars that writes one variable.
static double compute(Arena *arena, const Graph *graph) {
    graph = graph_expand(arena, graph, is_arithmetic, NULL);
    double *values = NEW_ARRAY(arena, double, graph->nodes.count);
    for (int id = 0; id < graph->nodes.count; id++) {
        Tensor node = graph->nodes.items[id];
        double inputs[3] = {0};
        for (int i = 0; i < node->input_count && i < COUNT_OF(inputs); i++)
            inputs[i] = values[node->inputs[i]->id];
        values[id] = node->op == &op_constant         ? ATTRIBUTES(node, double)
                     : node->op->kind == OP_POINTWISE ? node->op->scalar(inputs)
                     : node->input_count              ? inputs[0]
                                                      : NAN;
    }
    return values[graph->writes.items[0].value->id];
}

static double value(const void *self, const MetricTotal *total) {
    Arena *arena = total->arena;
    int64_t size = shape_count(total->tally.sum->shape);
    const double *kept = total->kept;
    double *known = NEW_ARRAY(arena, double, size);
    for (int64_t i = 0; i < size; i++)
        known[i] = kept[size + i] ? kept[i] / kept[size + i] : kept[i];
    FormulaBuilder builder = {graph_new(arena), read_outside_totals, known_total,
                              &(Totals){.known = known}};
    k_output(store_new(arena, 0), "value",
             formula_build(&builder, whole_formula(arena, self)).value);
    return compute(arena, builder.graph);
}

const MetricType expression_metric = {
    COMPONENT("expression", FormulaFields, formula_fields,
              "a formula of pred, target and any other key", .main_field = "formula",
              .check = formula_check),
    .tally = tally,
    .add = add,
    .value = value,
    .reads_freely = true,
};
