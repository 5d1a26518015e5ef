// Translates a model's nodes in turn.
#include "core/base/utf8.h"
#include "core/onnx/import/call.h"
#include "core/onnx/import/patterns.h"

// One node of a file can become thousands.
enum { MOST_NODES = 1000000 };

static OnnxValue *define(Import *import, const char *name, OnnxValue value) {
    Arena *arena = import->scope.build->graph->arena;
    byte_map_add(&import->indices, bytes_of_text(name), 0)->value = import->values.count;
    OnnxValue *kept = arena_copy(arena, &value, sizeof value);
    PUSH(arena, &import->values, kept);
    return kept;
}

static void fill_transposed(const Init *init, uint64_t key, Array to) {
    Arena *arena = arena_new();
    Array stored = array_new(arena, to.dtype, ((const Array *)init->data)->shape);
    init_array(init->data).fill(init, key, stored);
    View turned = {stored.data, to.dtype, to.shape, {1, to.shape.dims[0]}},
         whole = view_of_array(to);
    view_copy(&whole, &turned);
    arena_free(arena);
}

static OnnxValue stored_value(Import *import, StoredTensor stored) {
    Build *build = import->scope.build;
    Graph *graph = build->graph;
    // A variable outlives this graph, and gets its first value when it is first used.
    Array *array = NEW(build->store->arena, Array);
    if (!onnx_tensor_array(import->model->file, stored.proto, !lacks_elements(stored.proto), array,
                           &graph->error))
        return (OnnxValue){.tensor = graph->poison};
    OnnxValue value = {array->dtype, array->shape};
    Variable own = stored.declaration;
    if (!shape_count(array->shape)) return value;
    if (own.role == VARIABLE_LITERAL) {
        value.tensor = array->data ? k_literal(graph, *array)
                                   : graph_fail(graph, "\"%s\" has no elements", stored.key);
        return value;
    }
    own.shape =
        stored.is_transposed ? SHAPE(array->shape.dims[1], array->shape.dims[0]) : array->shape;
    own.init = stored.is_transposed ? (Init){fill_transposed, .data = array} : init_array(array);
    Variable *variable = nn_variable(import->scope, own.name, own);
    variable->frozen |= import->use.freezes && variable->role == VARIABLE_PARAMETER;
    value.tensor = k_float(k_read(graph, variable));
    if (stored.is_transposed) value.tensor = k_transpose(value.tensor, 0, 1);
    return value;
}

static const OnnxValue *look_up(Import *import, const char *name) {
    const MapEntry *entry = byte_map_find(&import->indices, bytes_of_text(name));
    if (entry && import->values.items) return import->values.items[entry->value];
    const StoredTensor *stored = stored_get(&import->model->stored, name);
    if (stored) return define(import, name, stored_value(import, *stored));
    Tensor poison = graph_fail(import->scope.build->graph, "no earlier node makes \"%s\"", name);
    return define(import, name, (OnnxValue){.tensor = poison});
}

// Until opset 7, `axis` said where the second input's axes lie among the first's.
static Tensor aligned_input(const Call *call, int index, Tensor first) {
    Tensor x = input(call, index);
    int64_t axis = int_attribute(call, "axis", -1);
    while (axis >= 0 && axis + x->shape.rank < first->shape.rank && !call_failed(call))
        x = k_unsqueeze(x, -1);
    return x;
}

static Tensor apply(const Translation *translation, Call *call) {
    if (translation->build) return translation->build(call);
    Tensor y = input(call, 0);
    if (translation->unary) y = translation->unary(y);
    for (int i = 1; translation->binary && i < call->input_count; i++)
        y = translation->binary(y, aligned_input(call, i, y));
    if (translation->gives_bool) call->outputs[0].type = DTYPE_BOOL;
    if (call->outputs[0].type != DTYPE_U8) return y;
    return k_sub(y, k_mul_scalar(k_floor(k_mul_scalar(y, 1.0 / 256)), 256));
}

static Place place_of(const Import *import, const Onnx__NodeProto *node) {
    Graph *graph = import->scope.build->graph;
    const char *layer = layer_with_weights(graph->arena, import->model, node);
    if (!layer) layer = node_module(graph->arena, node);
    if (!layer) layer = node->name && *node->name ? node->name : node->output[0];
    Place place = graph->place;
    place.path = child(import->scope, layer + (*layer == '/')).path;
    place.type = node->op_type;
    return place;
}

// A file's fixed batch can take another size only while the samples stay apart, along the first
// axis.
static void follow_samples(const Call *call, OnnxValue *output) {
    const char *op = call->node->op_type;
    if (!call->import->batch || str_equal(op, "Shape") || str_equal(op, "Size")) return;
    for (int i = 0; i < call->input_count; i++)
        output->has_samples |= has_input(call, i) && call->inputs[i]->has_samples;
    bool picks = (str_starts_with(op, "Gather") || str_starts_with(op, "Scatter")) &&
                 has_input(call, 0) && call->inputs[0]->has_samples &&
                 !int_attribute(call, "axis", 0);
    if (picks || (output->has_samples && output->shape.dims[0] != call->import->batch))
        graph_fail(call->graph, "it does not keep %lld samples apart",
                   (long long)call->import->batch);
}

static void translate(Import *import, const Onnx__NodeProto *node) {
    Graph *graph = import->scope.build->graph;
    Call call = {import,
                 graph,
                 node,
                 import->model->file->opset,
                 NEW_ARRAY(graph->arena, const OnnxValue *, node->n_input),
                 (int)node->n_input,
                 NEW_ARRAY(graph->arena, OnnxValue, node->n_output),
                 (int)node->n_output};
    bool is_live = false;
    for (int i = 0; i < call.output_count; i++)
        is_live |= wants_output(&call, i) && !stored_get(&import->model->stored, node->output[i]);
    const Translation *translation = is_live ? translation_for(node) : NULL;
    if (!translation) return;
    Place outer = graph_enter(graph, place_of(import, node));
    for (int i = 0; i < call.input_count; i++)
        if (*node->input[i]) call.inputs[i] = look_up(import, node->input[i]);
    for (int i = 0; has_input(&call, 0) && i < call.output_count; i++)
        call.outputs[i].type = call.inputs[0]->type;
    if (graph->nodes.count > MOST_NODES)
        graph_fail(graph, "the model has grown to more than %d ops", MOST_NODES);
    Tensor first = call_failed(&call) ? NULL : apply(translation, &call);
    if (first && !call_failed(&call))
        set_output(&call, 0, patterns_apply(&import->constants, first));
    for (int i = 0; i < call.output_count; i++) {
        if (!wants_output(&call, i)) continue;
        if (!call.outputs[i].tensor && shape_count(call.outputs[i].shape))
            graph_fail(graph, "kiln does not compute its output %d", i + 1);
        follow_samples(&call, define(import, node->output[i], call.outputs[i]));
    }
    graph_enter(graph, outer);
}

static void translate_all(Import *import, const Onnx__GraphProto *graph) {
    for (size_t i = 0; i < graph->n_node && !failed(&import->scope.build->graph->error); i++)
        translate(import, graph->node[i]);
}

Tensor translate_branch(Call *call) {
    FloatList condition = known_input(call, 0);
    bool holds = condition.count && condition.items[0] != 0;
    const Onnx__AttributeProto *branch = attribute(call, holds ? "then_branch" : "else_branch");
    const Onnx__GraphProto *graph = branch ? branch->g : NULL;
    if (!graph || (int)graph->n_output != call->output_count)
        return graph_fail(call->graph, "it has no branch with its outputs");
    for (size_t i = 0; i < graph->n_initializer; i++)
        define(call->import, graph->initializer[i]->name,
               stored_value(call->import, (StoredTensor){graph->initializer[i]->name,
                                                         graph->initializer[i],
                                                         {.role = VARIABLE_LITERAL}}));
    translate_all(call->import, graph);
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = *look_up(call->import, graph->output[i]->name);
    return call->outputs[0].tensor;
}

// One for each stretch of nodes with one place, if it has parameters or products. Each parameter
// counts where it is first read.
static void add_rows(Build *build, int first) {
    Graph *graph = build->graph;
    bool *is_counted = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
    LayerRow row = {""};
    for (int id = first; id <= graph->nodes.count; id++) {
        Tensor node = id < graph->nodes.count ? graph->nodes.items[id] : NULL;
        if (node && (!node->input_count || node->op == &op_result || !node->place.path)) continue;
        if (!node || !str_equal(node->place.path, row.path)) {
            if (row.parameters || row.flops) PUSH(graph->arena, &build->table, row);
            if (!node) return;
            row = (LayerRow){node->place.path, node->place.type, build->depth};
        }
        for (int i = 0; i < node->input_count; i++) {
            Tensor x = node->inputs[i];
            if (x && x->op == &op_read && ATTRIBUTES(x, Variable *)->role == VARIABLE_PARAMETER &&
                !is_counted[x->id])
                row.parameters += shape_count(x->shape);
            if (x) is_counted[x->id] = true;
        }
        if (node_flops(node) || node->op == &op_norm) row.type = node->op->name;
        row.flops += node_flops(node);
        row.output = node->shape;
        row.value = node;
    }
}

void onnx_import(const OnnxModel *model, Scope scope, OnnxUse use, const OnnxValue *inputs,
                 OnnxValue *outputs) {
    Graph *graph = scope.build->graph;
    int first = graph->nodes.count;
    Import import = {model, scope, use, .with_inputs.reads_inputs = true,
                     .indices = {graph->arena}};
    for (int i = 0; i < model->inputs.count; i++)
        define(&import, model->inputs.items[i].name, inputs[i])->has_samples = true;
    Shape declared = model->inputs.count ? model->inputs.items[0].shape : (Shape){0};
    if (declared.rank && declared.dims[0] > 0 && declared.dims[0] != inputs[0].shape.dims[0]) {
        import.own_batch = declared.dims[0];
        import.batch = inputs[0].shape.dims[0];
    }
    translate_all(&import, model->file->proto->graph);
    TensorList results = {0};
    for (int i = 0; use.stray_indices && i < use.stray_indices->count; i++)
        PUSH(graph->arena, &results, use.stray_indices->items[i]);
    for (int i = 0; i < model->outputs.count; i++) {
        outputs[i] = *look_up(&import, model->outputs.items[i].name);
        if (outputs[i].tensor) PUSH(graph->arena, &results, outputs[i].tensor);
    }
    if (!failed(&graph->error)) {
        graph_drop_unused(graph, first, results);
        add_rows(scope.build, first);
    } else if (import.batch) {
        error_hint(&graph->error,
                   "%s is made for batches of %lld alone; export it with a dynamic batch axis",
                   model->file->path, (long long)import.own_batch);
    }
}
