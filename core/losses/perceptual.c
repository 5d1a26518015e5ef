// Perceptual loss: the distance between what a pretrained network's layers make of two images.
#include "core/base/url.h"
#include "core/losses/fixed_network.h"
#include "core/losses/ssim.h"
#include "core/models/pretrained.h"
#include "core/nn/nn.h"

typedef struct {
    const Instance *model;
    const char *weights;
    StringList layers;
    FloatList layer_weights, mean, std;
    enum { DISTANCE_L1, DISTANCE_MSE } distance;
    double data_range;
} Perceptual;

static const Field fields[] = {
    FIELD_COMPONENT(Perceptual, model, &layer_kind, REQUIRED,
                    "the network, such as {vgg: {depth: 16}}"),
    FIELD_PATH(Perceptual, weights, REQUIRED,
               "its weights: a safetensors or PyTorch file, a folder or hf://ORG/NAME"),
    FIELD_STRINGS(Perceptual, layers, REQUIRED,
                  "dotted paths of the layers whose outputs are compared"),
    FIELD_FLOATS(Perceptual, layer_weights, null, "a factor for each of those", .min = 0),
    FIELD_CHOICE(Perceptual, distance, "l1", "between a layer's outputs", WORDS("l1", "mse")),
    FIELD_FLOATS(Perceptual, mean, "[0.485, 0.456, 0.406]",
                 "that the network expects, of pixels from 0 to 1", .length = 3),
    FIELD_FLOATS(Perceptual, std, "[0.229, 0.224, 0.225]", "likewise", .length = 3, .above = 0),
    FIELD_FLOAT(Perceptual, data_range, auto, DATA_RANGE_HELP, .above = 0),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Perceptual *loss = instance->self;
    if (!loss->layers.count) return instance_fail(instance, "layers", error, "needs at least one");
    if (loss->layer_weights.count && loss->layer_weights.count != loss->layers.count)
        return instance_fail(instance, "layer_weights", error,
                             "needs a number for each of the %d layers", loss->layers.count);
    return is_url(loss->weights) || pretrained_is_source(loss->weights) ||
           instance_fail(
               instance, "weights", error,
               "must be a safetensors or PyTorch file, a Hugging Face folder or hf://ORG/NAME");
}

static void add_terms(Arena *arena, LossTerm term, LossTermList *terms) {
    const Perceptual *loss = term.loss->self;
    term.in_pixels = !loss->data_range;
    term.network = NEW(arena, FixedNetwork);
    *term.network = (FixedNetwork){loss->model, loss->weights, store_new(arena, 0)};
    PUSH(arena, terms, term);
}

// A grey image broadcasts to three channels.
static Tensor normalize(const Perceptual *loss, Tensor x) {
    Graph *graph = x->graph;
    if (!nn_require_rank(x, 4, 4, "[batch, channels, height, width]")) return x;
    if (k_dim(x, 1) != 1 && k_dim(x, 1) != 3)
        return graph_fail(graph, "needs grey or RGB images, but they are %s",
                          shape_text(x->shape).text);
    if (loss->data_range) x = k_mul_scalar(x, 1 / loss->data_range);
    return k_div(k_sub(x, k_reshape(loss_values(graph, loss->mean), SHAPE(3, 1, 1))),
                 k_reshape(loss_values(graph, loss->std), SHAPE(3, 1, 1)));
}

static Tensor output_of(Graph *graph, LayerTable table, const char *path) {
    if (failed(&graph->error)) return graph->poison;
    StringList known = {0};
    for (int i = 0; i < table.count; i++) {
        if (str_equal(table.items[i].path, path)) return table.items[i].value;
        if (i) PUSH(graph->arena, &known, table.items[i].path);
    }
    graph_fail(graph, "the network has no layer %s", path);
    hint_nearest(&graph->error, path, known);
    return graph->poison;
}

// The layers after the last that is compared are built too, but nothing reads them, so none runs.
static Tensor *features_of(const LossTerm *term, Tensor images) {
    const Perceptual *loss = term->loss->self;
    Graph *graph = images->graph;
    Build build = {.graph = graph, .store = term->network->store, .output_size = 1000};
    images = normalize(loss, images);
    model_build(&build, loss->model, images);
    Tensor *features = NEW_ARRAY(graph->arena, Tensor, loss->layers.count);
    int last_node = 0;
    for (int i = 0; i < loss->layers.count; i++) {
        features[i] = output_of(graph, build.table, loss->layers.items[i]);
        last_node = (int)max_i64(last_node, features[i]->id);
    }
    fixed_network_note_use(term->network, images, last_node);
    return features;
}

static Tensor sum(const LossTerm *term, Tensor pred, Tensor target, Tensor mask) {
    const Perceptual *loss = term->loss->self;
    Tensor *found = features_of(term, pred);
    Tensor *wanted = features_of(term, k_float(match_target(target, pred->shape, pred)));
    Tensor total = k_scalar(pred->graph, 0);
    for (int i = 0; i < loss->layers.count; i++) {
        Tensor gap = k_sub(found[i], wanted[i]);
        gap = loss->distance == DISTANCE_MSE ? k_square(gap) : k_abs(gap);
        Tensor samples = k_reshape(k_mean(gap, k_axes_from(gap, 1)), SHAPE(-1));
        double factor = loss->layer_weights.count ? loss->layer_weights.items[i] : 1;
        total = k_add(total, k_mul_scalar(loss_total(samples, mask), factor));
    }
    return total;
}

const LossType perceptual_loss = {
    COMPONENT("perceptual", Perceptual, fields,
              "the mean distance between the features of two images, summed over layers",
              .check = check),
    .sum = sum,
    .add_terms = add_terms,
};
