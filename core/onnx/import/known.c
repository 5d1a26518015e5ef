// Evaluates nodes on the host, by their ops' own definitions.
#include "core/onnx/import/known.h"

#include <math.h>

enum { MOST_ELEMENTS = 1 << 22, MOST_DEPTH = 512 };
// In elements and products. Sizes are worked out even when all of it is spent.
enum { MOST_WORK = 1 << 28, LITTLE_WORK = 256 };

static const Array unknown;

static void fill_from_array(const Init *init, uint64_t key, Array to) {
    const Array *from = init->data;
    int64_t count = shape_count(to.shape);
    for (int64_t i = 0; !from->data && i < count; i++)
        array_set(to, i, NAN);
    if (from->data) dtype_convert(to.data, to.dtype, from->data, from->dtype, count);
}

Init init_array(const Array *array) {
    return (Init){fill_from_array, .data = array};
}

Tensor k_literal(Graph *graph, Array array) {
    double only = shape_count(array.shape) == 1 ? array_get(array, 0) : NAN;
    if (!isnan(only)) return k_broadcast(k_scalar(graph, only), array.shape);
    Variable literal = {"literal", DTYPE_F32, array.shape, VARIABLE_LITERAL,
                        init_array(arena_copy(graph->arena, &array, sizeof array))};
    return k_read(graph, arena_copy(graph->arena, &literal, sizeof literal));
}

static const Array *evaluate(Knowledge *knowledge, Tensor x, int depth);

static void apply_pointwise(Tensor x, View *inputs, const View *result) {
    for (int i = 0; i < x->input_count; i++)
        inputs[i] = view_broadcast(inputs[i], x->shape);
    FOR_INDEX(index, x->shape) {
        double operands[3];
        for (int i = 0; i < x->input_count; i++)
            operands[i] = view_get(&inputs[i], index);
        // Fractions round as they will on the device, since a floor may follow.
        double value = x->op->scalar(operands);
        view_set(result, index, value == floor(value) ? value : (float)value);
    }
}

static void apply_reduction(Tensor x, const View *input, const View *result) {
    View totals = view_broadcast(*result, input->shape);
    view_fill(result, x->op->identity);
    FOR_INDEX(index, input->shape) {
        view_set(&totals, index,
                 x->op->scalar((double[]){view_get(&totals, index), view_get(input, index)}));
    }
}

static void apply_view(Tensor x, const View *input, const View *result) {
    View seen = {input->data, input->dtype, x->shape};
    int64_t offset = 0;
    x->op->view(x, input->strides, seen.strides, &offset);
    seen.data = (char *)seen.data + offset * dtype_size(seen.dtype);
    view_copy(result, &seen);
}

static void apply_concat(Tensor x, const View *inputs, View place) {
    int axis = ATTRIBUTES(x, int);
    for (const View *part = inputs; part < inputs + x->input_count; part++) {
        place.shape = part->shape;
        view_copy(&place, part);
        place.data = (char *)place.data +
                     part->shape.dims[axis] * place.strides[axis] * dtype_size(place.dtype);
    }
}

static bool is_known_variable(const Knowledge *knowledge, const Variable *variable) {
    return variable->init.fill == fill_from_array &&
           (variable->role == VARIABLE_LITERAL ||
            (variable->role == VARIABLE_PLAIN && knowledge->reads_inputs));
}

static int64_t work_of(Tensor x) {
    int64_t elements = shape_count(x->shape);
    for (int i = 0; i < x->input_count && x->op->kind == OP_REDUCTION; i++)
        if (x->inputs[i]) elements += shape_count(x->inputs[i]->shape);
    return elements + min_i64(node_flops(x), MOST_WORK);
}

static const Array *compute(Knowledge *knowledge, Tensor x, int depth) {
    Arena *arena = x->graph->arena;
    Tensor source = x->op == &op_result ? x->inputs[0] : x;
    const Op *op = source->op;
    if (op == &op_size || op == &op_iota_like || op == &op_split) {
        Tensor results[MAX_RESULTS] = {0};
        op->expand(source, results);
        return evaluate(knowledge, results[x->id - source->id], depth + 1);
    }
    if (source->result_count > 1 || (op->kind == OP_KERNEL && !op->reference) ||
        (op == &op_read && !is_known_variable(knowledge, ATTRIBUTES(x, Variable *))))
        return NULL;
    View *inputs = NEW_ARRAY(arena, View, x->input_count);
    for (int i = 0; i < x->input_count; i++) {
        const Array *input = x->inputs[i] ? evaluate(knowledge, x->inputs[i], depth + 1) : NULL;
        if (x->inputs[i] && !input) return NULL;
        if (input) inputs[i] = view_of_array(*input);
    }
    if (work_of(x) > LITTLE_WORK && (knowledge->work += work_of(x)) > MOST_WORK) return NULL;
    Array array = {x->dtype == DTYPE_I32 ? DTYPE_I32 : DTYPE_F64, x->shape};
    if (!(array.data = arena_try_alloc(arena, (size_t)array_bytes(array)))) return NULL;
    View result = view_of_array(array);
    if (op == &op_constant) array_set(array, 0, ATTRIBUTES(x, double));
    if (op == &op_read) fill_from_array(&ATTRIBUTES(x, Variable *)->init, 0, array);
    if (op == &op_concat) apply_concat(x, inputs, result);
    if (op->kind == OP_POINTWISE) apply_pointwise(x, inputs, &result);
    if (op->kind == OP_REDUCTION) apply_reduction(x, inputs, &result);
    if (op->kind == OP_VIEW) apply_view(x, inputs, &result);
    if (op->kind == OP_KERNEL) op->reference(x->attributes, inputs, &result);
    return arena_copy(arena, &array, sizeof array);
}

static const Array *evaluate(Knowledge *knowledge, Tensor x, int depth) {
    if (failed(&x->graph->error) || depth > MOST_DEPTH || shape_count(x->shape) > MOST_ELEMENTS)
        return NULL;
    while (knowledge->values.count <= x->id)
        PUSH(x->graph->arena, &knowledge->values, NULL);
    const Array *value = knowledge->values.items[x->id];
    if (!value) value = compute(knowledge, x, depth);
    knowledge->values.items[x->id] = value ? value : &unknown;
    return value == &unknown ? NULL : value;
}

const Array *known_value(Knowledge *knowledge, Tensor x) {
    return evaluate(knowledge, x, 0);
}
