// Builds a model at several sizes, and decides which of its axes are dynamic.
#include "core/onnx/export.h"

#include "core/base/log.h"
#include "core/onnx/columns.h"
#include "core/onnx/lower.h"
#include "core/onnx/writer.h"

typedef struct {
    const OnnxAxis *axis; // the one at its second size; NULL in the first build
    OnnxGraph model;
} Build;

typedef LIST(Build) BuildList;

Tensor onnx_input(OnnxGraph *model, const char *name, DType dtype, Shape shape) {
    Arena *arena = model->graph->arena;
    Variable *variable = NEW(arena, Variable);
    *variable = (Variable){str_copy(arena, name), dtype, shape};
    Tensor value = k_read(model->graph, variable);
    PUSH(arena, &model->inputs, (OnnxPort){variable->name, value});
    return value;
}

void onnx_output(OnnxGraph *model, const char *name, Tensor value) {
    Arena *arena = model->graph->arena;
    PUSH(arena, &model->outputs, (OnnxPort){str_copy(arena, name), value});
}

static bool make_build(Arena *arena, const OnnxExport *export, const OnnxAxis *varied, Build *build,
                       Error *error) {
    int64_t *sizes = NEW_ARRAY(arena, int64_t, export->axes.count);
    for (int i = 0; i < export->axes.count; i++)
        sizes[i] = export->axes.items[i].sizes[0];
    if (varied) sizes[varied - export->axes.items] = varied->sizes[1];
    OnnxGraph model = {graph_new(arena)};
    export->build(export->context, &model, sizes);
    if (!graph_check(model.graph, error)) return false;
    *build = (Build){varied, lower_prepare(arena, model)};
    return graph_check(build->model.graph, error);
}

static bool fail_differing(Tensor node, Error *error) {
    Graph blame = {.place = node ? node->place : (Place){0}};
    graph_fail(&blame, "its size is built into the graph");
    error_hint(&blame.error, "take sizes with k_size and the *_like ops, not with k_dim");
    return graph_check(&blame, error);
}

static bool same_wiring(Tensor a, Tensor b) {
    if (a->op != b->op || a->input_count != b->input_count || a->dtype != b->dtype ||
        a->shape.rank != b->shape.rank)
        return false;
    for (int i = 0; i < a->input_count; i++)
        if ((a->inputs[i] ? a->inputs[i]->id : -1) != (b->inputs[i] ? b->inputs[i]->id : -1))
            return false;
    return true;
}

static bool check_same_wiring(const OnnxGraph *first, const OnnxGraph *second, Error *error) {
    const Graph *a = first->graph, *b = second->graph;
    for (int id = 0; id < a->nodes.count && id < b->nodes.count; id++)
        if (!same_wiring(a->nodes.items[id], b->nodes.items[id]))
            return fail_differing(b->nodes.items[id], error);
    bool same = a->nodes.count == b->nodes.count && first->inputs.count == second->inputs.count &&
                first->outputs.count == second->outputs.count;
    return same || fail_differing(NULL, error);
}

static bool same_message(Arena *arena, const Onnx__NodeProto *a, const Onnx__NodeProto *b) {
    size_t size = onnx__node_proto__get_packed_size(a);
    if (size != onnx__node_proto__get_packed_size(b)) return false;
    uint8_t *bytes = arena_alloc(arena, 2 * size);
    onnx__node_proto__pack(a, bytes);
    onnx__node_proto__pack(b, bytes + size);
    return memcmp(bytes, bytes + size, size) == 0;
}

static bool same_weight(const OnnxWeight *a, const OnnxWeight *b) {
    return a->variable == b->variable && shape_equal(a->array.shape, b->array.shape) &&
           (a->variable ||
            memcmp(a->array.data, b->array.data, (size_t)array_bytes(a->array)) == 0);
}

static Tensor first_reader(const Builder *lowered, const char *name) {
    for (int i = 0; i < lowered->nodes.count; i++) {
        OnnxNode node = lowered->nodes.items[i];
        for (size_t k = 0; k < node.proto->n_input; k++)
            if (str_equal(node.proto->input[k], name)) return node.source;
    }
    return NULL;
}

static bool check_same_lowering(const Builder *a, const Builder *b, Error *error) {
    for (int i = 0; i < a->nodes.count && i < b->nodes.count; i++)
        if (!same_message(a->arena, a->nodes.items[i].proto, b->nodes.items[i].proto))
            return fail_differing(a->nodes.items[i].source, error);
    if (a->nodes.count != b->nodes.count || a->weights.count != b->weights.count)
        return fail_differing(NULL, error);
    for (int i = 0; i < a->weights.count; i++)
        if (!same_weight(&a->weights.items[i], &b->weights.items[i]))
            return fail_differing(first_reader(a, a->weights.items[i].name), error);
    return true;
}

// Lowers every build, and fails unless they all give the same file.
static bool lower_all(Arena *arena, BuildList builds, Builder *lowered, Error *error) {
    GraphList graphs = {0};
    for (int i = 0; i < builds.count; i++) {
        if (!check_same_wiring(&builds.items[0].model, &builds.items[i].model, error)) return false;
        PUSH(arena, &graphs, builds.items[i].model.graph);
    }
    Builder first, other;
    if (!lower(arena, &builds.items[0].model, graphs, &first, error)) return false;
    for (int i = 1; i < builds.count; i++)
        if (!lower(arena, &builds.items[i].model, graphs, &other, error) ||
            !check_same_lowering(&first, &other, error))
            return false;
    *lowered = first;
    return true;
}

// Adds the axis's build, and lowers again, unless the axis is optional and cannot vary.
static bool add_axis(Arena *arena, const OnnxExport *export, const OnnxAxis *axis,
                     BuildList *builds, Builder *lowered, Error *error) {
    Error problem = {0};
    Build build;
    if (make_build(arena, export, axis, &build, &problem)) {
        PUSH(arena, builds, build);
        if (lower_all(arena, *builds, lowered, &problem)) return true;
        builds->count--;
    }
    if (axis->optional) {
        log_warning("the %s axis is fixed at %lld: %s", axis->name, (long long)axis->sizes[0],
                    problem.message);
        return true;
    }
    if (!failed(error)) *error = problem;
    return error_context(error, "the %s axis cannot be dynamic", axis->name);
}

static Tensor port_of(const Build *build, bool is_input, int index) {
    return (is_input ? build->model.inputs : build->model.outputs).items[index].tensor;
}

// A dimension that is just one dynamic axis has its name; any other that varies, a name of its own.
static Declaration declare(Arena *arena, BuildList builds, bool is_input, int index) {
    const OnnxGraph *model = &builds.items[0].model;
    OnnxPort port = (is_input ? model->inputs : model->outputs).items[index];
    Declaration declaration = {port.name, type_of(port.tensor)};
    for (int dim = 0; dim < port.tensor->shape.rank; dim++) {
        for (int i = 1; i < builds.count; i++) {
            const OnnxAxis *axis = builds.items[i].axis;
            int64_t first = port.tensor->shape.dims[dim];
            int64_t second = port_of(&builds.items[i], is_input, index)->shape.dims[dim];
            if (first == second) continue;
            bool is_axis =
                !declaration.dim_names[dim] && first == axis->sizes[0] && second == axis->sizes[1];
            declaration.dim_names[dim] =
                is_axis ? axis->name : str_format(arena, "%s_dim_%d", port.name, dim);
        }
    }
    return declaration;
}

static bool export_in(Arena *arena, const OnnxExport *export, const char *path, Error *error) {
    BuildList builds = {0};
    Build first;
    Builder lowered;
    if (!make_build(arena, export, NULL, &first, error)) return false;
    PUSH(arena, &builds, first);
    if (!lower_all(arena, builds, &lowered, error)) return false;
    for (int i = 0; i < export->axes.count; i++)
        if (!add_axis(arena, export, &export->axes.items[i], &builds, &lowered, error))
            return false;

    DeclarationList inputs = {0}, outputs = {0};
    for (int i = 0; i < first.model.inputs.count; i++)
        PUSH(arena, &inputs, declare(arena, builds, true, i));
    for (int i = 0; i < first.model.outputs.count; i++)
        PUSH(arena, &outputs, declare(arena, builds, false, i));
    if (export->columns && !columns_lower(&lowered, export->columns, &inputs, outputs, error))
        return false;
    return onnx_write(export, &lowered, inputs, outputs, path, error);
}

bool onnx_export(const OnnxExport *export, const char *path, Error *error) {
    Arena *arena = arena_new();
    bool written = export_in(arena, export, path, error);
    arena_free(arena);
    return written;
}
