// Two plans share a cache of fixed capacity: one fills it a chunk at a time, and one takes a single
// token and gives logits. Without a cache, one plan runs on the whole sequence.
#include "core/train/trained/decoder.h"

#include "core/train/task/non_finite.h"

enum { CHUNK = 32, FEWEST_IN_A_CHUNK = 4 };

typedef struct {
    Variable *tokens, *positions; // [batch, length]
    Plan *plan;
} Reader;

struct Decoder {
    Arena *arena;
    const Task *task;
    Device *device;
    DecoderOptions options;
    int64_t capacity;
    Store *cache, *scratch;
    int tables;    // of the cache, that the graph being built has used
    Reader chunks; // only with a cache
    Reader last;
    Variable *rows; // without a cache: where each sequence ends, in all the logits
    Variable *logits;

    TokenList *windows, *cached; // by row: what the model is to see, and what the cache is of
    int32_t *host_tokens, *host_positions;
    Array host_logits;
};

static Tensor extend(void *context, Tensor fresh, Tensor starts) {
    Decoder *decoder = context;
    Shape shape = fresh->shape;
    shape.dims[1] = decoder->capacity;
    if (failed(&fresh->graph->error)) return fresh;
    if (decoder->tables == decoder->cache->variables.count)
        store_add(
            decoder->cache,
            (Variable){str_format(decoder->arena, "cache %d", decoder->tables), DTYPE_F32, shape});
    Variable *table = decoder->cache->variables.items[decoder->tables++];
    Tensor all = k_put(k_read(fresh->graph, table), fresh, starts);
    k_write(table, all);
    return all;
}

static Variable *input_new(Decoder *decoder, const char *name, Shape shape) {
    return store_add(store_new(decoder->arena, 0), (Variable){name, DTYPE_I32, shape});
}

static bool compile(Decoder *decoder, Reader *reader, int64_t length, Error *error) {
    Shape shape = SHAPE(decoder->options.batch_size, length);
    *reader = (Reader){input_new(decoder, "input", shape), input_new(decoder, "position", shape)};
    Graph *graph = graph_new(decoder->arena);
    TaskPass pass = task_pass(decoder->task, graph, false);
    container_set(&pass.container, "input", k_read(graph, reader->tokens));
    container_set(&pass.container, POSITION_KEY, k_read(graph, reader->positions));
    if (decoder->options.cached) pass.cache = (KeyCache){extend, decoder};
    decoder->tables = 0;
    task_forward(&pass, NULL);
    Tensor logits = k_flatten(container_get(&pass.container, "pred"), 0, 1);
    if (!decoder->options.cached) logits = k_gather(logits, k_read(graph, decoder->rows));
    if (reader == &decoder->last) decoder->logits = k_output(decoder->scratch, "logits", logits);
    if (decoder->options.averaged) task_read_average(decoder->task, graph);
    reader->plan = plan_compile(decoder->arena, decoder->device, graph, error);
    return reader->plan;
}

static void count_memory(const Decoder *decoder, Workshop *workshop) {
    workshop_count(workshop, decoder->last.plan, decoder->cache);
    workshop_count(workshop, decoder->chunks.plan, decoder->scratch);
}

Decoder *decoder_new(Arena *arena, const Task *task, Device *device, DecoderOptions options,
                     Error *error) {
    const Model *model = task->models.items[0];
    int64_t capacity = model->max_positions && !model->time_mixing_layer
                           ? model->max_positions
                           : task->input_shape.dims[0];
    if (!model->time_mixing_layer) capacity = min_i64(capacity, options.longest);
    options.cached &= !model->time_mixing_layer;
    int64_t rows = options.batch_size, width = options.cached ? min_i64(CHUNK, capacity) : capacity;
    Decoder *decoder = NEW(arena, Decoder);
    *decoder = (Decoder){arena,
                         task,
                         device,
                         options,
                         capacity,
                         store_new(arena, 0),
                         store_new(arena, 0),
                         .windows = NEW_ARRAY(arena, TokenList, rows),
                         .cached = NEW_ARRAY(arena, TokenList, rows),
                         .host_tokens = NEW_ARRAY(arena, int32_t, rows * width),
                         .host_positions = NEW_ARRAY(arena, int32_t, rows * width)};
    decoder->rows = input_new(decoder, "rows", SHAPE(rows));
    if (!compile(decoder, &decoder->last, options.cached ? 1 : capacity, error) ||
        (options.cached && !compile(decoder, &decoder->chunks, width, error)))
        return NULL;
    if (options.workshop) count_memory(decoder, options.workshop);
    decoder->host_logits = array_new(arena, DTYPE_F32, decoder->logits->shape);
    return decoder;
}

int64_t decoder_context(const Decoder *decoder) {
    return decoder->capacity;
}

void decoder_forget(Decoder *decoder) {
    for (int64_t row = 0; row < decoder->options.batch_size; row++)
        decoder->cached[row].count = 0;
}

// Each row gets the tokens that its cache lacks, but for the last `held_back`. What pads a row goes
// to later positions, which no token sees before they are written again.
static bool feed(Decoder *decoder, const Reader *reader, int held_back, Error *error) {
    Shape shape = reader->tokens->shape;
    for (int64_t row = 0, at = 0; row < shape.dims[0]; row++) {
        TokenList window = decoder->windows[row], *cached = &decoder->cached[row];
        for (int position = cached->count; at < (row + 1) * shape.dims[1]; at++, position++) {
            decoder->host_tokens[at] = position < window.count ? window.items[position] : 0;
            decoder->host_positions[at] = position;
            if (position < window.count - held_back)
                PUSH(decoder->arena, cached, window.items[position]);
        }
    }
    Device *device = decoder->device;
    return device_upload(device, reader->tokens, (Array){DTYPE_I32, shape, decoder->host_tokens},
                         error) &&
           device_upload(device, reader->positions,
                         (Array){DTYPE_I32, shape, decoder->host_positions}, error) &&
           plan_run(reader->plan, error);
}

static bool run_cached(Decoder *decoder, Error *error) {
    while (!failed(error)) {
        int64_t most = 0;
        for (int64_t row = 0; row < decoder->options.batch_size; row++)
            most = max_i64(most, decoder->windows[row].count - 1 - decoder->cached[row].count);
        if (!most) return feed(decoder, &decoder->last, 0, error);
        feed(decoder, most >= FEWEST_IN_A_CHUNK ? &decoder->chunks : &decoder->last, 1, error);
    }
    return false;
}

static bool run_whole(Decoder *decoder, Error *error) {
    decoder_forget(decoder);
    for (int64_t row = 0; row < decoder->options.batch_size; row++)
        decoder->host_positions[row] =
            (int32_t)(row * decoder->capacity + decoder->windows[row].count - 1);
    return device_upload(decoder->device, decoder->rows,
                         (Array){DTYPE_I32, decoder->rows->shape, decoder->host_positions},
                         error) &&
           feed(decoder, &decoder->last, 0, error);
}

bool decoder_next(Decoder *decoder, const TokenList *sequences, Array *logits, Error *error) {
    for (int64_t row = 0; row < decoder->options.batch_size; row++) {
        TokenList all = sequences[row], *cached = &decoder->cached[row];
        int start = (int)round_up(max_i64(all.count - decoder->capacity, 0),
                                  ceil_div(decoder->capacity, 2));
        TokenList window = decoder->windows[row] =
            (TokenList){all.items + start, all.count - start};
        int same = 0;
        while (same < cached->count && same < window.count - 1 &&
               cached->items[same] == window.items[same])
            same++;
        cached->count = same;
    }
    *logits = decoder->host_logits;
    return (decoder->options.cached ? run_cached : run_whole)(decoder, error) &&
           device_download(decoder->device, decoder->logits, logits->data, error) &&
           (non_finite_index(*logits) < 0 ||
            fail(error, ERROR_RUN, "the model's logits are not finite"));
}
