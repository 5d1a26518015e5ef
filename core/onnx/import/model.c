// Finds the part of a file that is needed, its inputs and outputs, and what kiln lacks for it.
#include "core/base/utf8.h"
#include "core/onnx/import/call.h"

typedef struct {
    Arena *arena;
    OnnxModel *model;
    StringList lacking;
} Survey;

const Translation *translation_for(const Onnx__NodeProto *node) {
    static const Translation *const tables[] = {
        elementwise_translations, shape_translations,  index_translations,
        reduction_translations,   matrix_translations, norm_translations,
        window_translations,      resize_translations, recurrent_translations};
    if (node->domain && *node->domain && !str_equal(node->domain, "ai.onnx")) return NULL;
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const Translation *translation = tables[i]; translation->op; translation++)
            if (str_equal(translation->op, node->op_type)) return translation;
    return NULL;
}

static void need(Survey *survey, const char *name) {
    if (*name) byte_map_add(&survey->model->needed, bytes_of_text(name), 0);
}

bool onnx_needs(const OnnxModel *model, const char *name) {
    return byte_map_find(&model->needed, bytes_of_text(name));
}

static void note_lack(Survey *survey, const char *what) {
    enum { MOST_LISTED = 200 };
    if (survey->lacking.count < MOST_LISTED && !strings_contain(survey->lacking, what))
        PUSH(survey->arena, &survey->lacking, what);
}

// Nodes are in an order in which they can run, so one pass from the end finds all.
static void survey_nodes(Survey *survey, const Onnx__GraphProto *graph) {
    for (size_t i = graph->n_node; i-- > 0;) {
        const Onnx__NodeProto *node = graph->node[i];
        bool is_live = false;
        for (size_t k = 0; k < node->n_output; k++)
            is_live |= onnx_needs(survey->model, node->output[k]);
        if (!is_live) continue;
        bool is_foreign = node->domain && *node->domain;
        if (!translation_for(node))
            note_lack(survey, is_foreign
                                  ? str_format(survey->arena, "%s.%s", node->domain, node->op_type)
                                  : node->op_type);
        for (size_t k = 0; k < node->n_input; k++)
            need(survey, node->input[k]);
        for (size_t k = 0; k < node->n_attribute; k++) {
            const Onnx__GraphProto *inner = node->attribute[k]->g;
            for (size_t o = 0; inner && o < inner->n_output; o++)
                need(survey, inner->output[o]->name);
            if (inner) survey_nodes(survey, inner);
        }
    }
}

static OnnxSocket socket_of(Survey *survey, const Onnx__ValueInfoProto *info) {
    const Onnx__TypeProto *type = info->type;
    OnnxSocket socket = {info->name, DTYPE_F32, .first_axis = ""};
    if (!type || !type->value_case) return socket;
    if (type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) {
        note_lack(survey, "sequences, maps and optional values");
        return socket;
    }
    socket.type = onnx_dtype(type->tensor_type->elem_type);
    if (socket.type != DTYPE_F32 && socket.type != DTYPE_F16 && socket.type != DTYPE_I64 &&
        socket.type != DTYPE_I32 && socket.type != DTYPE_U8 && socket.type != DTYPE_BOOL)
        note_lack(survey, str_format(survey->arena, "the type %s",
                                     onnx_type_name(type->tensor_type->elem_type)));
    const Onnx__TensorShapeProto *shape = type->tensor_type->shape;
    if (shape && shape->n_dim > MAX_RANK) note_lack(survey, "tensors of more than 8 axes");
    socket.has_shape = shape && shape->n_dim <= MAX_RANK;
    for (size_t i = 0; socket.has_shape && i < shape->n_dim; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[i];
        bool is_fixed = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        socket.shape.dims[socket.shape.rank++] = is_fixed ? max_i64(dim->dim_value, -1) : -1;
        if (!i && dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM)
            socket.first_axis = dim->dim_param;
    }
    return socket;
}

const char *layer_with_weights(Arena *arena, const OnnxModel *model, const Onnx__NodeProto *node) {
    for (size_t i = 0; i < node->n_input; i++) {
        const StoredTensor *stored = stored_get(&model->stored, node->input[i]);
        if (!stored || stored->declaration.role == VARIABLE_LITERAL) continue;
        const char *name = stored->declaration.name, *dot = strrchr(name, '.');
        return dot ? str_copy_n(arena, name, (size_t)(dot - name)) : name;
    }
    return NULL;
}

// The first of the node's inputs that is `derived` from the model's; NULL if none is.
static const char *data_input(const Onnx__NodeProto *node, const ByteMap *derived) {
    for (size_t i = 0; i < node->n_input; i++)
        if (byte_map_find(derived, bytes_of_text(node->input[i]))) return node->input[i];
    return NULL;
}

static const char *find_cut(Arena *arena, const OnnxModel *model, const char *cut, Error *error) {
    const Onnx__GraphProto *graph = model->file->proto->graph;
    StringList layers = {0}, tensors = {0};
    const char *before_layer = NULL;
    ByteMap derived = {arena};
    for (size_t i = 0; i < graph->n_input; i++)
        if (!stored_get(&model->stored, graph->input[i]->name))
            byte_map_add(&derived, bytes_of_text(graph->input[i]->name), 0);
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__NodeProto *node = graph->node[i];
        for (size_t k = 0; k < node->n_output; k++) {
            if (*cut && str_equal(node->output[k], cut)) return cut;
            PUSH(arena, &tensors, node->output[k]);
        }
        bool reads_data = data_input(node, &derived);
        for (size_t k = 0; reads_data && k < node->n_output; k++)
            byte_map_add(&derived, bytes_of_text(node->output[k]), 0);
        const char *layer = layer_with_weights(arena, model, node);
        if (!layer && str_equal(node->op_type, "MatMul")) layer = node_module(arena, node);
        if (!layer) continue;
        if (!layers.count || !str_equal(layers.items[layers.count - 1], layer))
            PUSH(arena, &layers, layer);
        if (!before_layer && str_picks_path(cut, layer)) before_layer = data_input(node, &derived);
    }
    if (before_layer) return before_layer;
    fail(error, ERROR_CONFIG, "%s has no tensor or layer \"%s\"", model->file->path, cut);
    for (int i = 0; i < tensors.count; i++)
        PUSH(arena, &layers, tensors.items[i]);
    hint_nearest(error, cut, layers);
    return NULL;
}

OnnxModel *onnx_model(Arena *arena, const OnnxFile *file, const char *cut, bool first_alone,
                      Error *error) {
    const Onnx__GraphProto *graph = file->proto->graph;
    OnnxModel *model = NEW(arena, OnnxModel);
    *model = (OnnxModel){file, .stored = stored_find(arena, file), .needed = {arena}};
    Survey survey = {arena, model};
    if (cut && !(cut = find_cut(arena, model, cut, error))) return NULL;
    if (cut) PUSH(arena, &model->outputs, (OnnxSocket){cut, DTYPE_F32, .first_axis = ""});
    for (size_t i = 0; !cut && i < (first_alone ? 1 : graph->n_output); i++)
        PUSH(arena, &model->outputs, socket_of(&survey, graph->output[i]));
    for (int i = 0; i < model->outputs.count; i++)
        need(&survey, model->outputs.items[i].name);
    survey_nodes(&survey, graph);
    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = graph->input[i]->name;
        if (onnx_needs(model, name) && !stored_get(&model->stored, name))
            PUSH(arena, &model->inputs, socket_of(&survey, graph->input[i]));
    }
    if (!survey.lacking.count) return model;
    strings_sort(survey.lacking);
    fail(error, ERROR_DATA, "%s uses what kiln does not import: %s", file->path,
         str_join(arena, survey.lacking, ", "));
    error_hint(error, "export the model without those parts, or cut it before them");
    return NULL;
}

const char *onnx_socket_text(Arena *arena, const OnnxSocket *socket) {
    StringList sizes = {0};
    for (int i = 0; i < socket->shape.rank; i++)
        PUSH(arena, &sizes,
             socket->shape.dims[i] >= 0
                 ? str_format(arena, "%lld", (long long)socket->shape.dims[i])
             : !i && *socket->first_axis ? socket->first_axis
                                         : "any");
    return str_format(arena, "[%s]", str_join(arena, sizes, ", "));
}

bool onnx_socket_fits(const OnnxSocket *socket, Shape shape) {
    bool fits = socket->shape.rank == shape.rank;
    for (int i = 1; fits && i < shape.rank; i++)
        fits = socket->shape.dims[i] < 0 || socket->shape.dims[i] == shape.dims[i];
    return fits || !socket->has_shape;
}
