// A model that an ONNX file holds, to be trained as it is or under a new head.
#include "core/models/onnx.h"

#include "core/base/log.h"
#include "core/nn/nn.h"
#include "core/onnx/import/import.h"
#include "core/registry/kept.h"

typedef struct {
    KeptFile *file;
    const char *cut;
    Instance *head;
    bool freeze;
} Onnx;

static const Field fields[] = {
    FIELD_KEPT_FILE(Onnx, file, "the .onnx file", .name = "path"),
    FIELD_STRING(Onnx, cut, null,
                 "ends the model at the tensor of this name, or before the layer; else it ends at "
                 "its first output"),
    FIELD_COMPONENT(Onnx, head, &layer_kind, null, "new layers behind it"),
    FIELD_BOOL(Onnx, freeze, false, "whether all the file's weights stay as they are"),
    {0},
};

// A checkpoint has the weights, so it keeps the rest alone.
static const OnnxFile *open_file(KeptFile *kept, Error *error) {
    if (kept->opened) return kept->opened;
    if (kept->kept.size)
        return kept->opened = onnx_parse(kept->arena, kept->kept, kept->path, error);
    OnnxFile *file = onnx_read(kept->arena, kept->path, error);
    if (!file || !onnx_outline(kept->arena, file, &kept->kept, error)) return NULL;
    StoredTensors stored = stored_find(kept->arena, file);
    int folded = stored_count_folded(&stored);
    if (folded)
        log_warning("the exporter of %s folded %d weight%s, so it may not train as the original "
                    "would; export with optimize=False, or do_constant_folding=False when tracing",
                    kept->path, folded, folded == 1 ? "" : "s");
    return kept->opened = file;
}

static const char *first_few(Arena *arena, StringList names) {
    enum { MOST_NAMED = 8 };
    if (names.count <= MOST_NAMED) return str_join(arena, names, ", ");
    return str_format(arena, "%s and %d more",
                      str_join(arena, (StringList){names.items, MOST_NAMED}, ", "),
                      names.count - MOST_NAMED);
}

// ONNX does not tell a parameter from a buffer.
static void report_guesses(Arena *arena, const OnnxModel *model) {
    StringList learned = {0}, fixed = {0};
    for (int i = 0; i < model->stored.tensors.count; i++) {
        const StoredTensor *stored = &model->stored.tensors.items[i];
        if (onnx_needs(model, stored->key) &&
            (stored->is_guess || stored_is_named_constant(stored)))
            PUSH(arena, stored->is_guess ? &learned : &fixed, stored->key);
    }
    if (learned.count)
        log_info("%s: taken as parameters, which train unless `freeze` names them: %s",
                 model->file->path, first_few(arena, learned));
    if (fixed.count)
        log_info("%s: taken as constants, which do not train: %s", model->file->path,
                 first_few(arena, fixed));
}

// No other component keeps a file.
void onnx_models_report_omissions(const Registry *registry) {
    KeptFiles files = registry_kept_files(registry);
    for (int f = 0; f < files.count; f++) {
        const KeptFile *kept = files.items[f];
        if (!kept->opened) continue;
        StoredTensors stored = stored_find(kept->arena, kept->opened);
        StringList fixed = {0};
        for (int i = 0; i < stored.tensors.count; i++)
            if (stored_is_named_constant(&stored.tensors.items[i]))
                PUSH(kept->arena, &fixed, stored.tensors.items[i].key);
        if (fixed.count)
            log_warning("the constants of %s are left out, and have not changed: %s", kept->path,
                        first_few(kept->arena, fixed));
        log_info("the weights are those of %s, which lacks any unused tensor and a tied weight's "
                 "second name; load them into the original model with strict=False",
                 kept->path);
    }
}

// What a text model takes beside its ids, for data that has nothing else; NULL for another name.
static Tensor usual_input(const char *name, Tensor ids) {
    if (str_equal(name, "position_ids")) return k_broadcast_like(k_iota_like(ids, -1), ids);
    bool is_mask = str_equal(name, "attention_mask");
    if (!is_mask && !str_equal(name, "token_type_ids")) return NULL;
    return k_broadcast_like(k_scalar(ids->graph, is_mask), ids);
}

static OnnxValue feed(Scope scope, const OnnxModel *model, int index, Tensor first) {
    Graph *graph = first->graph;
    const OnnxSocket *socket = &model->inputs.items[index];
    const char *key = str_format(graph->arena, "input/%s", socket->name);
    const Container *container = scope.build->container;
    bool is_given = container && container_find(container, key);
    Tensor x = is_given ? NULL : index ? usual_input(socket->name, first) : first;
    if (!x) x = nn_lookup(scope, key);
    if (!onnx_socket_fits(socket, x->shape)) {
        graph_fail(graph, "the input \"%s\" of %s is %s, but the data gives %s", socket->name,
                   model->file->path, onnx_socket_text(graph->arena, socket),
                   shape_text(x->shape).text);
        error_hint(&graph->error,
                   "give the data that shape, or export the model with dynamic axes");
    }
    return (OnnxValue){socket->type, x->shape,
                       dtype_is_float(socket->type) || x->dtype != DTYPE_I32 ? k_float(x) : x};
}

// Both would share its weights, or fail on their shapes.
static void check_head_name(Scope scope, const OnnxModel *model) {
    for (int i = 0; i < model->stored.tensors.count; i++) {
        const StoredTensor *stored = &model->stored.tensors.items[i];
        if (!str_starts_with(stored->declaration.name, "head.") || !onnx_needs(model, stored->key))
            continue;
        graph_fail(scope.build->graph, "%s has a layer `head` of its own", model->file->path);
        error_hint(&scope.build->graph->error, "replace it with cut=head, or put the model and the "
                                               "new layers in a list");
    }
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const Onnx *config = self;
    Graph *graph = x->graph;
    Error *error = &graph->error;
    bool is_new = !config->file->opened && !config->file->kept.size;
    const OnnxFile *file = failed(error) ? NULL : open_file(config->file, error);
    OnnxModel *model = file ? onnx_model(graph->arena, file, config->cut, true, error) : NULL;
    if (!model) return graph->poison;
    if (is_new && !config->freeze) report_guesses(graph->arena, model);
    OnnxValue *inputs = NEW_ARRAY(graph->arena, OnnxValue, model->inputs.count), output;
    for (int i = 0; i < model->inputs.count; i++)
        inputs[i] = feed(scope, model, i, i ? inputs[0].tensor : x);
    if (config->head) check_head_name(scope, model);
    if (failed(error)) return graph->poison;
    onnx_import(model, scope, (OnnxUse){config->freeze}, inputs, &output);
    if (!output.tensor || !output.shape.rank || output.shape.dims[0] != k_dim(x, 0))
        return graph_fail(
            graph, "its output \"%s\" is %s, which has not one entry for each of %lld samples",
            model->outputs.items[0].name, shape_text(output.shape).text, (long long)k_dim(x, 0));
    x = k_float(output.tensor);
    return config->head ? nn_apply(child(scope, "head"), config->head, x) : x;
}

const LayerType onnx_file_model = {
    COMPONENT("onnx", Onnx, fields, "a model from an ONNX file, with its weights",
              .main_field = "path"),
    .forward = forward,
    .takes_integers = true,
};
