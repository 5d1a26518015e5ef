// LSTM and GRU, on [batch, time, features].
#include "core/base/log.h"
#include "core/graph/recurrence.h"
#include "core/nn/nn.h"

typedef struct {
    int hidden_size, num_layers;
    bool bias, batch_first, bidirectional, return_sequences;
    double dropout;
} Recurrent;

static const Field fields[] = {
    FIELD_INT(Recurrent, hidden_size, REQUIRED, "features of the state", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(Recurrent, num_layers, 1, "layers, each of which reads the one before", .min = 1,
              .max = 1000),
    FIELD_BOOL(Recurrent, bias, true, "whether the gates have learned biases"),
    FIELD_BOOL(Recurrent, batch_first, true, "the batch always comes first, so it must be true"),
    FIELD_FLOAT(Recurrent, dropout, 0, "between the layers", .min = 0, .max = 1),
    FIELD_BOOL(Recurrent, bidirectional, false,
               "whether to run backwards too, which doubles the output's features"),
    FIELD_BOOL(Recurrent, return_sequences, true,
               "whether to give every position; if not, the last state of each direction"),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Recurrent *layer = instance->self;
    if (!layer->batch_first)
        return instance_fail(instance, "batch_first", error,
                             "must be true: inputs are [batch, time, features]");
    if (layer->dropout == 0 || layer->num_layers > 1) return true;
    instance_fail(instance, "dropout", error, "would do nothing, since it acts between layers");
    return error_hint(error, "raise num_layers, or add a `dropout` layer after this one");
}

// `name` is completed as in weight_ih_l0_reverse.
static Tensor parameter(Scope scope, const char *name, const char *suffix, Shape shape, Init init) {
    Variable declaration = {.shape = shape,
                            .role = VARIABLE_PARAMETER,
                            .init = init,
                            .is_hidden_matrix = shape.rank == 2};
    Graph *graph = scope.build->graph;
    name = str_format(graph->arena, "%s_%s", name, suffix);
    return k_float(k_read(graph, nn_variable(scope, name, declaration)));
}

static Tensor one_direction(const Recurrent *layer, Scope scope, Tensor x, int depth,
                            Recurrence recurrence) {
    const char *suffix =
        str_format(x->graph->arena, "l%d%s", depth, recurrence.reversed ? "_reverse" : "");
    int64_t width = layer->hidden_size, all = cell_gates(recurrence.cell) * width;
    Init init = init_uniform(-1 / sqrt((double)width), 1 / sqrt((double)width));
    Tensor weight_ih = parameter(scope, "weight_ih", suffix, SHAPE(all, k_dim(x, 2)), init);
    Tensor weight_hh = parameter(scope, "weight_hh", suffix, SHAPE(all, width), init);
    Tensor bias_ih = layer->bias ? parameter(scope, "bias_ih", suffix, SHAPE(all), init) : NULL;
    Tensor bias_hh = layer->bias ? parameter(scope, "bias_hh", suffix, SHAPE(all), init) : NULL;
    return k_recurrence(k_linear(x, weight_ih, bias_ih), weight_hh, bias_hh, recurrence);
}

static Tensor recur(const Recurrent *layer, Scope scope, Tensor x, Cell cell) {
    Build *build = scope.build;
    if (!nn_require_rank(x, 3, 3, "[batch, time, features]")) return x;
    if (scope.spectral_norm) return graph_fail(x->graph, "cannot have a spectral norm");
    nn_note_time_mixing(scope);
    if (layer->bidirectional && build->predicts_next && build->training)
        log_warning("the layer %s is bidirectional, so it sees the tokens that it is to predict",
                    scope.path);
    for (int depth = 0; depth < layer->num_layers; depth++) {
        if (depth && layer->dropout > 0)
            x = nn_dropout(child_at(child(scope, "dropout"), depth), x, layer->dropout);
        bool ends = depth == layer->num_layers - 1 && !layer->return_sequences;
        Tensor y[2];
        for (int reversed = 0; reversed <= layer->bidirectional; reversed++) {
            y[reversed] = one_direction(layer, scope, x, depth, (Recurrence){cell, reversed});
            if (ends) y[reversed] = k_squeeze(k_slice(y[reversed], 1, reversed ? 0 : -1, 1), 1);
        }
        x = k_concat(y, 1 + layer->bidirectional, -1);
    }
    return x;
}

static Tensor lstm(const void *self, Scope scope, Tensor x) {
    return recur(self, scope, x, CELL_LSTM);
}

const LayerType lstm_layer = {
    COMPONENT("lstm", Recurrent, fields, "long short-term memory, over [batch, time, features]",
              .torch_name = "torch.nn.LSTM", .check = check),
    .forward = lstm,
};

static Tensor gru(const void *self, Scope scope, Tensor x) {
    return recur(self, scope, x, CELL_GRU);
}

const LayerType gru_layer = {
    COMPONENT("gru", Recurrent, fields, "gated recurrent units, over [batch, time, features]",
              .torch_name = "torch.nn.GRU", .check = check),
    .forward = gru,
};
