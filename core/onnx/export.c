// Builds a model at several sizes, and decides which of its axes are dynamic.
#include "core/onnx/export.h"

#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/onnx/assemble.h"
#include "core/onnx/columns.h"
#include "core/onnx/lower.h"
#include "core/onnx/ports.h"
#include "core/onnx/trial.h"

typedef struct {
    const OnnxAxis *axis; // the one at another size; NULL in the first build
    int64_t size;
    OnnxGraph model;
} Build;

typedef struct {
    Arena *arena;
    const OnnxExport *export;
    Folder folder;
    LIST(Build) builds;
    bool *is_dynamic; // by axis
    Builder lowered;  // the first build
} Exporter;

static bool add_build(Exporter *exporter, const OnnxAxis *axis, int64_t size, Error *error) {
    Arena *arena = exporter->arena;
    const OnnxExport *export = exporter->export;
    int64_t *sizes = NEW_ARRAY(arena, int64_t, export->axes.count);
    for (int i = 0; i < export->axes.count; i++)
        sizes[i] = &export->axes.items[i] == axis ? size : export->axes.items[i].sizes[0];
    OnnxGraph model = ports_build(arena, export, sizes);
    if (export->folds_norms) model = weights_fold_norms(arena, &exporter->folder, model);
    model = lower_prepare(arena, model);
    if (!graph_check(model.graph, error)) return false;
    PUSH(arena, &exporter->builds, (Build){axis, size, model});
    return true;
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
static bool lower_all(Exporter *exporter, Error *error) {
    Arena *arena = exporter->arena;
    const Build *builds = exporter->builds.items;
    GraphList graphs = {0};
    for (int i = 0; i < exporter->builds.count; i++) {
        if (!check_same_wiring(&builds[0].model, &builds[i].model, error)) return false;
        PUSH(arena, &graphs, builds[i].model.graph);
    }
    Builder first, other;
    if (!lower(arena, exporter->export, &builds[0].model, graphs, &first, error)) return false;
    for (int i = 1; i < exporter->builds.count; i++)
        if (!lower(arena, exporter->export, &builds[i].model, graphs, &other, error) ||
            !check_same_lowering(&first, &other, error))
            return false;
    exporter->lowered = first;
    return true;
}

// The way out comes before any advice to the author of a layer.
static bool fail_not_dynamic(const OnnxAxis *axis, const Error *problem, Error *error) {
    if (failed(error)) return false;
    *error = *problem;
    *error->hint = '\0';
    error_hint(error, "export.dynamic_axes=false fixes all sizes%s%s",
               *problem->hint ? "; or " : "", problem->hint);
    return error_context(error, "the %s axis cannot be dynamic", axis->name);
}

// An imported model may take single samples only, which the first sizes do not try.
static bool add_first_build(Exporter *exporter, Error *error) {
    Error *problem = NEW(exporter->arena, Error);
    if (add_build(exporter, NULL, 0, problem)) return true;
    const OnnxAxis *axis = exporter->export->axes.items;
    if (exporter->export->axes.count && add_build(exporter, axis, 1, NEW(exporter->arena, Error)))
        return fail_not_dynamic(axis, problem, error);
    *error = *problem;
    return false;
}

// Adds the axis's builds, and lowers again, unless the axis is optional and cannot vary.
static bool add_axis(Exporter *exporter, int index, Error *error) {
    const OnnxAxis *axis = &exporter->export->axes.items[index];
    Error problem = {0};
    int before = exporter->builds.count;
    if (add_build(exporter, axis, axis->sizes[1], &problem)) {
        if (axis->sizes[2]) add_build(exporter, axis, axis->sizes[2], NEW(exporter->arena, Error));
        exporter->is_dynamic[index] = lower_all(exporter, &problem);
    }
    if (exporter->is_dynamic[index]) return true;
    exporter->builds.count = before;
    if (!axis->optional) return fail_not_dynamic(axis, &problem, error);
    log_warning("the %s axis is fixed at %lld: %s", axis->name,
                (long long)(axis->size_in_file ? axis->size_in_file : axis->sizes[0]),
                problem.message);
    return true;
}

static OnnxPortList ports_of(const Build *build, bool are_inputs) {
    return are_inputs ? build->model.inputs : build->model.outputs;
}

// A dimension that is just one dynamic axis has its name; any other that varies, a name of its own.
static const char *name_dim(const Exporter *exporter, bool is_input, int index, int dim) {
    OnnxPort port = ports_of(exporter->builds.items, is_input).items[index];
    int64_t first = port.tensor->shape.dims[dim];
    const OnnxAxis *axis = NULL;
    for (int i = 1; i < exporter->builds.count; i++) {
        const Build *build = &exporter->builds.items[i];
        int64_t size = ports_of(build, is_input).items[index].tensor->shape.dims[dim];
        if (size == first && axis != build->axis) continue;
        if ((axis && axis != build->axis) || first != build->axis->sizes[0] || size != build->size)
            return str_format(exporter->arena, "%s_dim_%d", port.name, dim);
        axis = build->axis;
    }
    return axis ? axis->name : NULL;
}

static DeclarationList declare(const Exporter *exporter, bool are_inputs) {
    OnnxPortList ports = ports_of(exporter->builds.items, are_inputs);
    DeclarationList all = {0};
    for (int i = 0; i < ports.count; i++) {
        Tensor value = ports.items[i].tensor;
        Declaration declaration = {ports.items[i].name,
                                   {dtype_in_file(value->dtype), value->shape}};
        for (int dim = 0; dim < value->shape.rank; dim++)
            declaration.dim_names[dim] = name_dim(exporter, are_inputs, i, dim);
        PUSH(exporter->arena, &all, declaration);
    }
    return all;
}

static void report_changes(const Exporter *exporter) {
    const OnnxExport *export = exporter->export;
    const Builder *lowered = &exporter->lowered;
    if (lowered->opset > export->opset && export->opset)
        log_info("the opset is %d, not %d, since the graph resizes pictures", lowered->opset,
                 export->opset);
    int left = 0;
    for (int i = 0; i < lowered->nodes.count; i++)
        left += str_equal(lowered->nodes.items[i].proto->op_type, "BatchNormalization");
    if (export->folds_norms && left)
        log_info("batch norms that could not be folded into the layer before them: %d", left);
    else if (export->folds_norms && !exporter->folder.folds.count)
        log_warning("there is no batch norm to fold");
}

static bool claim_name(ByteMap *names, const char *name, Error *error) {
    if (!byte_map_add(names, bytes_of_text(name), 0)->value++) return true;
    fail(error, ERROR_CONFIG, "the file has a tensor named %s already", name);
    return error_hint(error, "give the input or output another name");
}

// Each value has a name of its own, which those that the user chose for ports can break.
static bool check_names(const Builder *lowered, DeclarationList inputs, Error *error) {
    ByteMap names = {lowered->arena};
    for (int i = 0; i < inputs.count; i++)
        claim_name(&names, inputs.items[i].name, error);
    for (int i = 0; i < lowered->weights.count; i++)
        claim_name(&names, lowered->weights.items[i].name, error);
    for (int i = 0; i < lowered->nodes.count; i++) {
        const Onnx__NodeProto *node = lowered->nodes.items[i].proto;
        for (size_t k = 0; k < node->n_output; k++)
            if (*node->output[k]) claim_name(&names, node->output[k], error);
    }
    return !failed(error);
}

OnnxPending *onnx_export_pending(Arena *arena, const OnnxExport *export, const char *path,
                                 Error *error) {
    Exporter *exporter = NEW(arena, Exporter);
    *exporter = (Exporter){.arena = arena,
                           .export = export,
                           .folder = {arena, export->device},
                           .is_dynamic = NEW_ARRAY(arena, bool, export->axes.count)};
    if (!add_first_build(exporter, error) || !lower_all(exporter, error)) return NULL;
    for (int i = 0; i < export->axes.count; i++)
        if (!add_axis(exporter, i, error)) return NULL;
    report_changes(exporter);

    Builder *lowered = &exporter->lowered;
    DeclarationList inputs = declare(exporter, true), outputs = declare(exporter, false);
    Candidate candidate = {export, &exporter->folder, exporter->is_dynamic, lowered->opset};
    if (export->columns && inputs.count) {
        candidate.encoded = inputs.items[0];
        candidate.encoded.name = columns_lower(lowered, export, &inputs, outputs, error);
        if (!candidate.encoded.name) return NULL;
    }
    if (!check_names(lowered, inputs, error)) return NULL;
    OnnxPending *pending = NEW(arena, OnnxPending);
    pending->verdict = (Verdict){arena, &export->checks, path, .standard = "the model"};
    pending->draft = draft_write(arena, assemble(export, lowered, inputs, outputs), path, error);
    if (pending->draft && failed(&exporter->folder.error)) *error = exporter->folder.error;
    if (!pending->draft || failed(error)) return NULL;
    return trials_run(&candidate, pending->draft, &pending->verdict, error) ? pending : NULL;
}

bool onnx_export(const OnnxExport *export, const char *path, Error *error) {
    Arena *arena = arena_new();
    const OnnxPending *pending = onnx_export_pending(arena, export, path, error);
    bool is_kept = pending && onnx_keep(pending, error);
    arena_free(arena);
    return is_kept;
}
