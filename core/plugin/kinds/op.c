// Makes an op of a plugin's kernels and rules.
#include "core/plugin/kinds/op.h"

#include "core/graph/op_table.h"

#include <inttypes.h>

static const KilnOp *described_of(Tensor node) {
    return ATTRIBUTES(node, OpCall).described;
}

static void inputs_for_plugin(Tensor node, KilnTensor *inputs) {
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = tensor_for_plugin(node->inputs[i]);
}

static int infer(Tensor node, TensorType *results) {
    const OpCall *call = node->attributes;
    const char *name = node->op->name;
    KilnShape inputs[KILN_MAX_INPUTS] = {0};
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = shape_for_plugin(node->inputs[i]->shape);
        if (!call->described->shape)
            require_type(node, node->inputs[i], "inputs", DTYPE_F32, node->inputs[0]->shape);
    }
    KilnShape output = inputs[0];
    Error refusal = {0};
    if (call->described->shape &&
        !call->described->shape(call->args, inputs, &output, error_for_plugin(&refusal)))
        graph_fail(node->graph, "%s cannot take %s%s%s", name,
                   shape_text(node->inputs[0]->shape).text, failed(&refusal) ? ": " : "",
                   refusal.message);
    else if (!shape_from_plugin(output, &results[0].shape))
        graph_fail(node->graph, "the output of %s cannot have %d axes", name, output.rank);
    return 1;
}

static KilnArray array_for_plugin(Array array) {
    return (KilnArray){array.data, shape_count(array.shape), shape_for_plugin(array.shape),
                       KILN_DTYPE_FLOAT32};
}

bool plugin_op_run(const OpCall *call, const Array *inputs, Array output, Error *error) {
    KilnArray arrays[KILN_MAX_INPUTS];
    for (int i = 0; i < call->described->input_count; i++)
        arrays[i] = array_for_plugin(inputs[i]);
    memset(output.data, 0, (size_t)array_bytes(output));
    if (!failed(error)) {
        KilnArray result = array_for_plugin(output);
        if (call->described->kernel(call->args, arrays, result, error_for_plugin(error)) &&
            !failed(error))
            return true;
        fail(error, ERROR_RUN, "it did not say why");
        error_context(error, "the kernel of %s failed", call->described->name);
    }
    View view = view_of_array(output);
    view_fill(&view, NAN);
    return false;
}

// The first since the plan began. A back end runs such kernels on the thread that runs the plan.
static _Thread_local Error failure;

static void reference(const void *attributes, const View *inputs, const View *results) {
    const OpCall *call = attributes;
    Array arrays[KILN_MAX_INPUTS];
    for (int i = 0; i < call->described->input_count; i++)
        arrays[i] = (Array){DTYPE_F32, inputs[i].shape, inputs[i].data};
    plugin_op_run(call, arrays, (Array){DTYPE_F32, results[0].shape, results[0].data}, &failure);
}

static bool check_run(Error *error) {
    if (!failed(&failure)) return true;
    if (!failed(error)) *error = failure;
    failure = (Error){0};
    return false;
}

// The arguments are given by their bits, so that any value is exact.
static const char *element_source(Arena *arena, const void *attributes) {
    const OpCall *call = attributes;
    Text source = {.arena = arena};
    text_append(&source, "const float args[] = {");
    for (int i = 0; i < call->described->arg_count; i++) {
        uint32_t bits;
        memcpy(&bits, &(float){(float)call->args[i]}, sizeof bits);
        text_printf(&source, "__uint_as_float(0x%" PRIx32 "U), ", bits);
    }
    text_printf(&source, "0};\n{\n%s\n}", call->described->cuda);
    return text_string(&source);
}

static void expand(Tensor node, Tensor *results) {
    const OpCall *call = node->attributes;
    Graph *graph = node->graph;
    const char *name = node->op->name;
    if (!call->described->expand) {
        results[0] = graph_fail(graph, "the op %s has no form in ONNX", name);
        error_hint(&graph->error, "give it an `expand` in its plugin");
        return;
    }
    KilnTensor inputs[KILN_MAX_INPUTS];
    inputs_for_plugin(node, inputs);
    int first = graph->nodes.count;
    results[0] = tensor_from_plugin(graph, call->described->expand(call->args, inputs));
    for (int id = first; id < graph->nodes.count; id++)
        if (graph->nodes.items[id]->op->expand == expand)
            results[0] = graph_fail(graph, "the expansion of %s applies a plugin's op", name);
    require_type(node, results[0], "expansion", DTYPE_F32, node->shape);
}

static void gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    const OpCall *call = node->attributes;
    if (!described_of(node)->gradient) {
        graph_fail(node->graph, "the op %s has no gradient", node->op->name);
        error_hint(&node->graph->error,
                   "give it a `gradient` or an `expand`, or pass its inputs through kiln_detach");
        return;
    }
    KilnTensor inputs[KILN_MAX_INPUTS], given[KILN_MAX_INPUTS] = {0};
    inputs_for_plugin(node, inputs);
    call->described->gradient(call->args, inputs, tensor_for_plugin(node),
                              tensor_for_plugin(seeds[0]), given);
    for (int i = 0; i < node->input_count; i++) {
        grads[i] = (Tensor)given[i];
        require_type(node, grads[i], "gradient", DTYPE_F32, node->inputs[i]->shape);
    }
}

void kiln_add_op(KilnPlugin *plugin, const KilnOp *op) {
    if (!adapter_check_name(plugin, "op", op->name)) return;
    const char *omission =
        !op->kernel                                                ? "a `kernel`"
        : op->input_count < 1 || op->input_count > KILN_MAX_INPUTS ? "an `input_count` from 1 to 8"
        : op->arg_count < 0 || op->arg_count > KILN_MAX_ARGS       ? "an `arg_count` from 0 to 8"
        : op->check_low > op->check_high ? "`check_low` below `check_high`"
                                         : NULL;
    if (omission) {
        fail(&plugin->error, ERROR_CONFIG, "its op %s: it needs %s", op->name, omission);
        return;
    }
    PluginOp *added = NEW(plugin->arena, PluginOp);
    *added = (PluginOp){{.name = op->name,
                         .kind = OP_KERNEL,
                         .attributes_size = sizeof(OpCall),
                         .input_order = ORDER_ROW_MAJOR,
                         .result_order = ORDER_ROW_MAJOR,
                         .infer = infer,
                         .gradient = op->gradient || !op->expand ? gradient : NULL,
                         .expand = expand,
                         .reference = reference,
                         .prefers_kernel = true,
                         .check_run = check_run,
                         .element_source = op->cuda ? element_source : NULL},
                        op,
                        plugin->arena};
    PUSH(plugin->arena, &plugin->ops, added);
}

static bool depends_on_parameter(Tensor x, bool *seen) {
    if (!x || seen[x->id] || x->op == &op_stop_gradient) return false;
    seen[x->id] = true;
    if (x->op == &op_read) return ATTRIBUTES(x, Variable *)->role == VARIABLE_PARAMETER;
    for (int i = 0; i < x->input_count; i++)
        if (depends_on_parameter(x->inputs[i], seen)) return true;
    return false;
}

static bool is_made_of_integers(Tensor x) {
    while (x->op->kind == OP_VIEW || x->op == &op_float)
        x = x->inputs[0];
    return x->dtype == DTYPE_I32;
}

static bool is_like(const OpUse *use, Tensor node) {
    const OpCall *call = node->attributes;
    bool alike = use->is_backward == node->place.backward;
    for (int i = 0; alike && i < call->described->arg_count; i++)
        alike = use->call.args[i] == call->args[i];
    for (int i = 0; alike && i < node->input_count; i++) {
        Shape shape = node->inputs[i]->shape;
        shape.dims[0] = use->inputs[i].dims[0];
        alike = shape_equal(shape, use->inputs[i]);
    }
    return alike;
}

static void note_use(PluginOp *op, Tensor node) {
    int index = 0;
    while (index < op->uses.count && !is_like(&op->uses.items[index], node))
        index++;
    bool is_new = index == op->uses.count;
    if (is_new)
        PUSH(op->arena, &op->uses,
             (OpUse){ATTRIBUTES(node, OpCall), .output = node->shape,
                     .is_backward = node->place.backward});
    OpUse *use = &op->uses.items[index];
    for (int i = 0; i < node->input_count; i++) {
        Arena *arena = arena_new();
        if (is_new) use->inputs[i] = node->inputs[i]->shape;
        use->is_index[i] |= is_made_of_integers(node->inputs[i]);
        use->is_learned[i] |=
            depends_on_parameter(node->inputs[i], NEW_ARRAY(arena, bool, node->id));
        arena_free(arena);
    }
}

KilnTensor kiln_apply(const KilnOp *op, const KilnTensor *inputs, const double *args) {
    PluginOp *added = library_find_op(op);
    if (!added)
        return kiln_refuse(inputs[0], "it applies the op %s, which kiln_add_op has not added",
                           op->name ? op->name : "");
    if (op->arg_count && !args) return kiln_refuse(inputs[0], "%s needs its arguments", op->name);
    Graph *graph = ((Tensor)inputs[0])->graph;
    OpCall call = {op};
    Tensor tensors[KILN_MAX_INPUTS];
    for (int i = 0; i < op->arg_count; i++)
        call.args[i] = args[i];
    for (int i = 0; i < op->input_count; i++)
        tensors[i] = tensor_from_plugin(graph, inputs[i]);
    Tensor node = graph_add(graph, &added->op, tensors, op->input_count, &call);
    if (!failed(&graph->error)) note_use(added, node);
    return tensor_for_plugin(node);
}
