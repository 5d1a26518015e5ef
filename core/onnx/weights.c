// Folds batch norms into weights, and rounds weights to float16.
#include "core/onnx/weights.h"

#include "core/graph/op_table.h"
#include "core/graph/rewrite.h"
#include "core/onnx/ports.h"

#include <math.h>

// The inputs of a norm, of which a layer has the first three.
enum { X, WEIGHT, BIAS, MEAN, VARIANCE, NORM_INPUTS };

struct Fold {
    Folder *folder;
    Variable *layer[BIAS + 1], *norm[NORM_INPUTS]; // NULL for X, and for what is left out
    double eps;
    int axis; // of the weight's output channels
    Variable weight, bias;
};

// An array without data stands for a variable that is left out.
static Array values_of(const Fold *fold, Arena *arena, Variable *variable) {
    Array array = {0};
    if (variable) device_fetch(fold->folder->device, arena, variable, &array, &fold->folder->error);
    return array;
}

static double element_or(Array array, int64_t index, double usual) {
    return array.data ? ((const float *)array.data)[index] : usual;
}

// By channel: weight / sqrt(variance + eps).
static double *scales_of(const Fold *fold, Arena *arena) {
    Array weight = values_of(fold, arena, fold->norm[WEIGHT]);
    Array variance = values_of(fold, arena, fold->norm[VARIANCE]);
    double *scales = NEW_ARRAY(arena, double, fold->bias.shape.dims[0]);
    for (int64_t c = 0; c < fold->bias.shape.dims[0]; c++)
        scales[c] = element_or(weight, c, 1) / sqrt(element_or(variance, c, 1) + fold->eps);
    return scales;
}

static void fill_weight(const Init *init, uint64_t key, Array array) {
    const Fold *fold = init->data;
    Arena *arena = arena_new();
    const double *scales = scales_of(fold, arena);
    Array weight = values_of(fold, arena, fold->layer[WEIGHT]);
    int64_t channels = array.shape.dims[fold->axis], run = 1;
    for (int axis = fold->axis + 1; axis < array.shape.rank; axis++)
        run *= array.shape.dims[axis];
    for (int64_t i = 0, count = shape_count(array.shape); i < count; i++)
        ((float *)array.data)[i] = (float)(element_or(weight, i, 0) * scales[i / run % channels]);
    arena_free(arena);
}

static void fill_bias(const Init *init, uint64_t key, Array array) {
    const Fold *fold = init->data;
    Arena *arena = arena_new();
    const double *scales = scales_of(fold, arena);
    Array own = values_of(fold, arena, fold->layer[BIAS]);
    Array mean = values_of(fold, arena, fold->norm[MEAN]);
    Array shift = values_of(fold, arena, fold->norm[BIAS]);
    for (int64_t c = 0; c < array.shape.dims[0]; c++)
        array_set(array, c,
                  (element_or(own, c, 0) - element_or(mean, c, 0)) * scales[c] +
                      element_or(shift, c, 0));
    arena_free(arena);
}

// False if an input after the first is computed, as under spectral normalisation.
static bool find_variables(Tensor node, Variable **variables) {
    for (int i = WEIGHT; i < node->input_count; i++) {
        if (node->inputs[i] && node->inputs[i]->op != &op_read) return false;
        variables[i] = node->inputs[i] ? ATTRIBUTES(node->inputs[i], Variable *) : NULL;
    }
    return true;
}

static Fold *remember(Folder *folder, Fold wanted, const char *path) {
    for (int i = 0; i < folder->folds.count; i++) {
        Fold *known = folder->folds.items[i];
        if (known->layer[WEIGHT] == wanted.layer[WEIGHT] && known->norm[MEAN] == wanted.norm[MEAN])
            return known;
    }
    Fold *fold = arena_copy(folder->arena, &wanted, sizeof wanted);
    const Variable *weight = fold->layer[WEIGHT];
    fold->weight = (Variable){.name = weight->name,
                              .dtype = DTYPE_F32,
                              .shape = weight->shape,
                              .role = VARIABLE_PARAMETER,
                              .init = {fill_weight, .data = fold},
                              .is_filter = weight->is_filter};
    fold->bias = (Variable){.name = key_join(folder->arena, path ? path : "", "bias"),
                            .dtype = DTYPE_F32,
                            .shape = fold->norm[MEAN]->shape,
                            .role = VARIABLE_PARAMETER,
                            .init = {fill_bias, .data = fold}};
    PUSH(folder->arena, &folder->folds, fold);
    return fold;
}

typedef struct {
    Folder *folder;
    int *readers; // by node id
} Folding;

static Fold *fold_of(const Folding *folding, Tensor norm) {
    if (norm->op != &op_batch_norm_with) return NULL;
    Tensor layer = norm->inputs[X];
    bool is_transposed =
        layer->op == &op_conv_transpose && ATTRIBUTES(layer, Convolution).groups == 1;
    bool is_linear = layer->op == &op_linear && layer->shape.rank == 2;
    Fold fold = {folding->folder, .eps = ATTRIBUTES(norm, double), .axis = is_transposed};
    if (!(layer->op == &op_conv || is_transposed || is_linear) || folding->readers[layer->id] > 1 ||
        !find_variables(layer, fold.layer) || !find_variables(norm, fold.norm))
        return NULL;
    return remember(folding->folder, fold, layer->place.path);
}

static void fold_norm(void *context, Graph *to, Tensor node, const Tensor *inputs,
                      Tensor *results) {
    Fold *fold = fold_of(context, node);
    if (!fold) {
        rewrite_copy(NULL, to, node, inputs, results);
        return;
    }
    Tensor layer = inputs[X];
    graph_enter(to, layer->place);
    Tensor weight = k_read(to, &fold->weight), bias = k_read(to, &fold->bias);
    results[0] = K_OP(*layer->op, layer->attributes, layer->inputs[X], weight, bias);
}

OnnxGraph weights_fold_norms(Arena *arena, Folder *folder, OnnxGraph model) {
    const Graph *graph = model.graph;
    if (failed(&graph->error)) return model;
    Folding folding = {folder, graph_count_readers(arena, graph)};
    return ports_follow(model, graph_rewrite(arena, graph, fold_norm, &folding));
}

bool weight_narrows(const Variable *variable) {
    return variable->role == VARIABLE_PARAMETER && variable->dtype == DTYPE_F32;
}

static void round_read(void *context, Graph *to, Tensor node, const Tensor *inputs,
                       Tensor *results) {
    rewrite_copy(NULL, to, node, inputs, results);
    if (node->op == &op_read && weight_narrows(ATTRIBUTES(node, Variable *)))
        results[0] = k_round(results[0], DTYPE_F16);
}

OnnxGraph weights_round(Arena *arena, OnnxGraph model) {
    return ports_follow(model, graph_rewrite(arena, model.graph, round_read, NULL));
}
