// What layers over time share: positions, and attention that knows of packing and of a cache.
#include "core/base/log.h"
#include "core/nn/nn.h"

static Tensor given(Scope scope, const char *key) {
    const Container *container = scope.build->container;
    return container ? container_find(container, key) : NULL;
}

int64_t nn_limit_positions(Scope scope, Tensor x, int64_t limit, const char *field) {
    Build *build = scope.build;
    if (!limit) limit = build->sequence_length ? build->sequence_length : k_dim(x, 1);
    if (k_dim(x, 1) > limit && !failed(&x->graph->error)) {
        graph_fail(x->graph, "the input has %lld positions, but %s is %lld", (long long)k_dim(x, 1),
                   field, (long long)limit);
        if (build->predicts_next && build->training)
            error_hint(&x->graph->error, "text is cut to fit by dataset.max_length=%lld",
                       (long long)limit);
    }
    build->max_positions = build->max_positions ? min_i64(build->max_positions, limit) : limit;
    return limit;
}

Tensor nn_add_positions(Scope scope, Tensor x, int64_t rows, Init init) {
    OpenLayer layer = layer_begin(scope, "position_embedding");
    Tensor table = nn_parameter(scope, "weight", SHAPE(rows, k_dim(x, 2)), init);
    Tensor positions = given(scope, POSITION_KEY);
    return layer_end(
        layer, k_add(x, positions ? k_gather(table, positions) : k_slice_like(table, 0, x, 1)));
}

// Llama 3 slows the long waves by `factor`, and blends into the short ones, which it leaves alone.
static float stretched(float frequency, const RotaryScaling *scaling) {
    if (!scaling->factor) return frequency;
    double waves = (double)scaling->original_max_position_embeddings * frequency / (2 * M_PI);
    double kept =
        (waves - scaling->low_freq_factor) / (scaling->high_freq_factor - scaling->low_freq_factor);
    kept = fmin(fmax(kept, 0), 1);
    return (float)(frequency * (kept + (1 - kept) / scaling->factor));
}

Rotation nn_rotation(Scope scope, Tensor ids, int64_t depth, double theta, RotaryScaling scaling) {
    Array frequencies = array_new(ids->graph->arena, DTYPE_F32, SHAPE(max_i64(depth / 2, 1)));
    for (int64_t i = 0; i < depth / 2; i++)
        array_set(frequencies, i,
                  stretched(1 / powf((float)theta, (float)(2 * i) / (float)depth), &scaling));
    Tensor positions = given(scope, POSITION_KEY);
    positions = positions ? k_float(positions) : k_broadcast_like(k_iota_like(ids, 1), ids);
    Tensor angles = k_mul(k_unsqueeze(positions, 2), k_array(ids->graph, frequencies));
    return (Rotation){k_cos(angles), k_sin(angles)};
}

Qkv nn_split_qkv(Tensor x, int64_t heads) {
    Tensor parts[3];
    k_split(k_unflatten(x, 2, SHAPE(3 * heads, k_dim(x, 2) / (3 * heads))), 2, 3, parts);
    return (Qkv){parts[0], parts[1], parts[2]};
}

Tensor nn_attend(Scope scope, Tensor q, Tensor k, Tensor v, bool causal) {
    Build *build = scope.build;
    Attention attention = {.causal = causal, .segments = given(scope, SEGMENT_KEY)};
    if (!causal) nn_note_time_mixing(scope);
    if (!causal && build->predicts_next && build->training)
        log_warning(
            "the attention at layer %s sees the tokens that it is to predict; give it causal: true",
            scope.path);
    if (build->cache.extend) {
        attention.query_offset = k_squeeze(k_slice(given(scope, POSITION_KEY), 1, 0, 1), 1);
        k = build->cache.extend(build->cache.context, k, attention.query_offset);
        v = build->cache.extend(build->cache.context, v, attention.query_offset);
    }
    return k_attention(q, k, v, attention);
}

// Layers that mix positions and keep the shape say so. Any other has to move the axis of time.
void nn_check_sequence(Build *build) {
    for (int i = 0; i < build->table.count && !build->time_mixing_layer; i++) {
        const LayerRow *row = &build->table.items[i];
        if (row->output.rank < 3 || row->output.dims[1] != build->input_shape.dims[0])
            build->time_mixing_layer = row->path;
    }
    if (!build->time_mixing_layer || !given((Scope){build}, SEGMENT_KEY)) return;
    graph_fail(build->graph, "the layer %s could mix the conversations that share a row",
               build->time_mixing_layer);
    error_hint(&build->graph->error, "set dataset.packing=false");
}
