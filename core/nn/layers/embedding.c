// Learned tables: of tokens, and of positions.
#include "core/nn/nn.h"

typedef struct {
    int64_t num_embeddings, embedding_dim;
    int padding_idx;
} Embedding;

// Ids are compared as float32, which is exact up to here.
enum { MAX_TOKENS = 1 << 24, NO_PADDING = INT32_MIN };

static const Field embedding_fields[] = {
    FIELD_INT(Embedding, num_embeddings, auto, "rows of the table; auto is what the data needs",
              .min = 1, .max = MAX_TOKENS),
    FIELD_INT(Embedding, embedding_dim, REQUIRED, "size of each row", .min = 1),
    FIELD_INT(Embedding, padding_idx, null, "a row that starts as zeros and gets no gradient",
              .min = -MAX_TOKENS, .max = MAX_TOKENS, .unset = NO_PADDING),
    {0},
};

// Standard normal, but for zeros in row `a`.
static void fill_with_padding(const Init *init, uint64_t key, Array table) {
    Init normal = init_normal(0, 1);
    normal.fill(&normal, key, table);
    int64_t width = table.shape.dims[1];
    for (int64_t i = 0; i < width; i++)
        array_set(table, (int64_t)init->a * width + i, 0);
}

Tensor nn_embedding(Scope scope, Tensor ids, int64_t rows, int64_t width, Init init) {
    OpenLayer layer = layer_begin(scope, "embedding");
    Build *build = scope.build;
    Graph *graph = build->graph;
    if (!rows) rows = build->vocabulary_size;
    if (ids->dtype != DTYPE_I32 && !failed(&graph->error)) {
        graph_fail(graph, "needs token ids, but its input holds %s", dtype_name(ids->dtype));
        error_hint(&graph->error, "make it the first layer, and store the input as int32 or int64");
    }
    if (rows <= 0) graph_fail(graph, "needs num_embeddings, which the data does not tell");
    build->token_count = build->token_count ? min_i64(build->token_count, rows) : rows;
    width = nn_output_size(scope, width, "embedding_dim");
    return layer_end(layer, k_gather(nn_parameter(scope, "weight", SHAPE(rows, width), init), ids));
}

// All of the data's `input`, some of its columns, or anything else.
typedef enum { IDS_TOKENS, IDS_COLUMNS, IDS_OTHERS } IdSource;

static IdSource source_of(const Build *build, Tensor ids) {
    Tensor input = build->container ? container_find(build->container, "input") : NULL, from = ids;
    if (!input) return IDS_TOKENS;
    while (from != input && from->input_count && from->inputs[0]->dtype == DTYPE_I32)
        from = from->inputs[0];
    if (from != input) return IDS_OTHERS;
    return build->predicts_next || shape_count(ids->shape) >= shape_count(input->shape)
               ? IDS_TOKENS
               : IDS_COLUMNS;
}

// The data's `input` is held to the build's `token_count` beforehand, which for columns is the
// largest of their tables. Any other id that names no row gives NaN, and is reported with its
// sample.
static Tensor embed(Scope scope, Tensor ids, int64_t rows, int64_t width, Init init) {
    Build *build = scope.build;
    int64_t token_count = build->token_count;
    IdSource source = source_of(build, ids);
    Tensor x = nn_embedding(scope, ids, rows, width, init);
    if (source == IDS_TOKENS) return x;
    build->token_count = source == IDS_COLUMNS ? max_i64(token_count, rows) : token_count;
    Graph *graph = x->graph;
    Tensor id = k_unsqueeze(k_float(ids), ids->shape.rank);
    Tensor is_known =
        k_mul(k_less(k_scalar(graph, -1), id), k_less(id, k_scalar(graph, (double)rows)));
    return k_where(is_known, x, k_scalar(graph, NAN));
}

static Tensor embedding(const void *self, Scope scope, Tensor ids) {
    const Embedding *layer = self;
    Build *build = scope.build;
    Graph *graph = build->graph;
    int64_t rows = layer->num_embeddings ? layer->num_embeddings : build->vocabulary_size;
    bool padded = layer->padding_idx != NO_PADDING && rows > 0;
    int64_t padding = layer->padding_idx + (layer->padding_idx < 0 ? rows : 0);
    if (padded && (padding < 0 || padding >= rows)) {
        return graph_fail(graph, "padding_idx %d is not one of its %lld rows", layer->padding_idx,
                          (long long)rows);
    }
    Init init = padded ? (Init){fill_with_padding, (double)padding} : init_normal(0, 1);
    Tensor x = embed(scope, ids, rows, layer->embedding_dim, init);
    if (!padded || !build->training) return x;
    Tensor is_padding = k_equal(k_float(ids), k_scalar(graph, (double)padding));
    return k_where(k_unsqueeze(is_padding, ids->shape.rank), k_stop_gradient(x), x);
}

const LayerType embedding_layer = {
    COMPONENT("embedding", Embedding, embedding_fields, "a learned vector for each token id",
              .torch_name = "torch.nn.Embedding"),
    .forward = embedding,
    .takes_integers = true,
};

typedef struct {
    int64_t max_length;
} PositionEmbedding;

static const Field position_fields[] = {
    FIELD_INT(PositionEmbedding, max_length, REQUIRED, "the longest sequence", .min = 1),
    {0},
};

static Tensor position_embedding(const void *self, Scope scope, Tensor x) {
    const PositionEmbedding *layer = self;
    if (!nn_require_rank(x, 3, 3, "[batch, time, width]")) return x;
    int64_t rows = nn_limit_positions(scope, x, layer->max_length, "max_length");
    return nn_add_positions(scope, x, rows, init_normal(0, 0.02));
}

const LayerType position_embedding_layer = {
    COMPONENT("position_embedding", PositionEmbedding, position_fields,
              "adds a learned vector for each position"),
    .forward = position_embedding,
};
