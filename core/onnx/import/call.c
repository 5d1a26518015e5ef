// Reads a node's inputs and attributes.
#include "core/onnx/import/call.h"

bool has_input(const Call *call, int index) {
    return index >= 0 && index < call->input_count && call->inputs[index];
}

Tensor any_input(const Call *call, int index) {
    if (!has_input(call, index)) return graph_fail(call->graph, "it lacks input %d", index + 1);
    if (call->inputs[index]->tensor) return call->inputs[index]->tensor;
    return graph_fail(call->graph,
                      "its input \"%s\" is %s, and kiln has no tensors without elements",
                      call->node->input[index], shape_text(call->inputs[index]->shape).text);
}

Tensor input(const Call *call, int index) {
    return k_float(any_input(call, index));
}

Tensor optional_input(const Call *call, int index) {
    return has_input(call, index) ? input(call, index) : NULL;
}

Shape input_shape(const Call *call, int index) {
    return has_input(call, index) ? call->inputs[index]->shape : any_input(call, index)->shape;
}

FloatList known_tensor(const Call *call, Tensor x, int index) {
    Import *import = call->import;
    const Array *array = known_value(&import->constants, x);
    if (!array && import->use.knows_inputs) {
        array = known_value(&import->with_inputs, x);
        if (import->use.used_inputs) *import->use.used_inputs = true;
    }
    if (array) return (FloatList){array->data, (int)shape_count(array->shape)};
    if (!call_failed(call))
        graph_fail(call->graph,
                   "its input \"%s\" depends on the data or the weights, and kiln needs it "
                   "beforehand",
                   call->node->input[index]);
    return (FloatList){0};
}

FloatList known_input(const Call *call, int index) {
    if (!shape_count(input_shape(call, index))) return (FloatList){0};
    return known_tensor(call, input(call, index), index);
}

bool wants_output(const Call *call, int index) {
    return index < call->output_count && onnx_needs(call->import->model, call->node->output[index]);
}

Tensor set_output(const Call *call, int index, Tensor x) {
    if (index < call->output_count)
        call->outputs[index] = (OnnxValue){call->outputs[index].type, x->shape, x};
    return x;
}

Tensor set_empty_output(const Call *call, int index, Shape shape) {
    call->outputs[index].shape = shape;
    return NULL;
}

const Onnx__AttributeProto *attribute(const Call *call, const char *name) {
    for (size_t i = 0; name && i < call->node->n_attribute; i++)
        if (str_equal(call->node->attribute[i]->name, name)) return call->node->attribute[i];
    return NULL;
}

int64_t int_attribute(const Call *call, const char *name, int64_t usual) {
    const Onnx__AttributeProto *found = attribute(call, name);
    return found ? min_i64(max_i64(found->i, -INT32_MAX), INT32_MAX) : usual;
}

double float_attribute(const Call *call, const char *name, double usual) {
    const Onnx__AttributeProto *found = attribute(call, name);
    return found ? found->f : usual;
}

const char *text_attribute(const Call *call, const char *name, const char *usual) {
    const Onnx__AttributeProto *found = attribute(call, name);
    return found && found->s.len
               ? str_copy_n(call->graph->arena, (char *)found->s.data, found->s.len)
               : usual;
}

int choice_attribute(const Call *call, const char *name, const char *const *choices) {
    const char *text = text_attribute(call, name, choices[0]);
    for (int i = 0; choices[i]; i++)
        if (str_equal(choices[i], text)) return i;
    graph_fail(call->graph, "kiln does not import the %s \"%s\"", name, text);
    return 0;
}

static int axis_among(const Call *call, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    graph_fail(call->graph, "there is no axis %lld among %d", (long long)axis, rank);
    return 0;
}

int axis_attribute(const Call *call, int rank, int usual) {
    return axis_among(call, int_attribute(call, "axis", usual), rank);
}

FloatList given_floats(const Call *call, const char *name, int index) {
    Arena *arena = call->graph->arena;
    const Onnx__AttributeProto *found = attribute(call, name);
    FloatList list = {0};
    if (!found) return has_input(call, index) ? known_input(call, index) : list;
    for (size_t i = 0; i < found->n_ints; i++)
        PUSH(arena, &list, (double)found->ints[i]);
    for (size_t i = 0; i < found->n_floats; i++)
        PUSH(arena, &list, found->floats[i]);
    if (found->has_i || found->has_f)
        PUSH(arena, &list, found->has_i ? (double)found->i : found->f);
    return list;
}

// "To the end" is written as the largest int64, and stays far beyond any size.
IntList given_ints(const Call *call, const char *name, int index) {
    FloatList numbers = given_floats(call, name, index);
    IntList list = {0};
    for (int i = 0; i < numbers.count; i++)
        PUSH(call->graph->arena, &list, (int64_t)fmin(fmax(numbers.items[i], -0x1p50), 0x1p50));
    return list;
}

static bool fits_rank(const Call *call, IntList list) {
    if (list.count > MAX_RANK) graph_fail(call->graph, "a tensor has at most %d axes", MAX_RANK);
    return list.count <= MAX_RANK;
}

Axes given_axes(const Call *call, int index, int rank) {
    IntList list = given_ints(call, "axes", index);
    Axes axes = {0};
    for (int i = 0; i < list.count && fits_rank(call, list); i++)
        axes.items[axes.count++] = axis_among(call, list.items[i], (int)min_i64(rank, MAX_RANK));
    return axes;
}

Shape given_shape(const Call *call, int index) {
    IntList list = given_ints(call, "shape", index);
    Shape shape = {0};
    for (int i = 0; i < list.count && fits_rank(call, list); i++)
        shape.dims[shape.rank++] = list.items[i];
    return shape;
}

float *new_table(const Call *call, int64_t count) {
    enum { MOST_ELEMENTS = 1 << 28 };
    bool is_allowed = (call->import->table_elements += count) <= MOST_ELEMENTS;
    float *table =
        is_allowed ? arena_try_alloc(call->graph->arena, (size_t)count * sizeof *table) : NULL;
    if (!table)
        graph_fail(call->graph, "its table of %lld numbers is too large for the memory",
                   (long long)count);
    return table;
}
