// Attention and its gradient, one block of queries against one tile of keys at a time. The softmax
// is corrected from tile to tile (Milakov and Gimelshein 2018), and a tile that no query of the
// block sees is skipped.
//
// Scores are kept transposed, with a query in each lane. Keys and values are then read where they
// lie, and a head of any depth fills the vectors.
#include "backends/cpu/kernel.h"

#include <math.h>

enum {
    KEY_TILE = 16 * SLIVER,
    DIAGONAL_TILE = QUERY_BLOCK / 2, // a causal mask hides half of the block from the second one
};

// A matrix that the micro-kernel reads as A, or writes as C, through its tables.
typedef struct {
    const int64_t *rows, *columns;
} Tables;

// Each thread's matrices. Those up to the last two have QUERY_BLOCK columns.
enum { QUERIES, SEEDS, RESULTS, SCORES, OF_SCORES, QUERY_ROWS, SEED_ROWS, MATRICES };

typedef struct {
    Kernel kernel;
    bool is_gradient;
    int64_t queries, keys, depth, key_heads, heads_per_key;
    // A task is one key head of one sample, or one of that many `splits` of its query blocks. Each
    // split but the first has its own copy of the keys' and values' gradients.
    int64_t blocks, splits, tasks;
    Tables of_operand[ATTENTION_SEED + 1], of_result, of_block;
    int64_t matrices[MATRICES], thread_bytes, copies; // in scratch memory
} Attend;

typedef struct {
    const Attend *attend;
    const Job *job;
    char *scratch;
    int64_t sample, key_head, split;
    // The current block.
    int64_t head, first;
    Queries queries;
    int32_t least_segment, greatest_segment;
} Task;

static float *matrix(const Task *task, int which) {
    return (float *)(task->scratch + task->attend->matrices[which]);
}

static int result_index(const Task *task, int result) {
    return task->attend->kernel.instruction->input_count + result;
}

// One row of [batch, time, heads, depth].
static float *row_of(const Task *task, int operand, int64_t head, int64_t time) {
    const View *view = &task->job->views[operand];
    const int64_t *strides = view->strides;
    return (float *)view->data + task->sample * strides[0] + time * strides[1] + head * strides[2];
}

static float *key_gradient(const Attend *attend, const Job *job, int64_t split, int which) {
    const View *result = &job->views[attend->kernel.instruction->input_count + which];
    if (split == 0) return result->data;
    return (float *)(job->scratch + attend->copies) +
           (2 * (split - 1) + which - ATTENTION_K) * shape_count(result->shape);
}

static float *key_gradient_row(const Task *task, int which, int64_t key) {
    const Attend *attend = task->attend;
    return key_gradient(attend, task->job, task->split, which) +
           ((task->sample * attend->keys + key) * attend->key_heads + task->key_head) *
               attend->depth;
}

static const MatrixLoops *matrix_loops(const Task *task) {
    return task->attend->kernel.cpu->isa->matrix;
}

static void load_transposed(const Task *task, int which, int operand) {
    task->attend->kernel.cpu->isa->pack->transpose(
        matrix(task, which), QUERY_BLOCK, row_of(task, operand, task->head, task->first),
        task->job->views[operand].strides[1], task->queries.count, task->attend->depth);
}

static void store_transposed(const Task *task, int operand) {
    task->attend->kernel.cpu->isa->pack->transpose(
        row_of(task, operand, task->head, task->first), task->job->views[operand].strides[1],
        matrix(task, RESULTS), QUERY_BLOCK, task->attend->depth, task->queries.count);
}

static void load_packed(const Task *task, int which, int operand) {
    Unpacked rows = {row_of(task, operand, task->head, task->first),
                     task->attend->of_operand[operand].rows, task->queries.count,
                     task->attend->depth, 1};
    task->attend->kernel.cpu->isa->pack->pack_b(matrix(task, which), &rows);
}

static float *logsumexp_at(const Task *task, int operand) {
    const View *view = &task->job->views[operand];
    return (float *)view->data + task->sample * view->strides[0] + task->head * view->strides[1] +
           task->first;
}

static int64_t per_sample(const Task *task, int operand, int64_t absent) {
    const View *view = &task->job->views[operand];
    return view->data ? ((const int32_t *)view->data)[task->sample * view->strides[0]] : absent;
}

static const int32_t *key_segments(const Task *task) {
    const View *view = &task->job->views[ATTENTION_SEGMENTS];
    return view->data ? (const int32_t *)view->data + task->sample * view->strides[0] : NULL;
}

static const AttentionRule *rule_of(const Task *task) {
    return task->attend->kernel.instruction->attributes;
}

static void start_block(Task *task, int64_t block) {
    const Attend *attend = task->attend;
    Queries *queries = &task->queries;
    task->head = task->key_head * attend->heads_per_key + block % attend->heads_per_key;
    task->first = block / attend->heads_per_key * QUERY_BLOCK;
    queries->count = min_i64(QUERY_BLOCK, attend->queries - task->first);
    int64_t keys = min_i64(attend->keys, per_sample(task, ATTENTION_KEY_LENGTH, INT64_MAX));
    int64_t own = per_sample(task, ATTENTION_QUERY_OFFSET, 0) + task->first;
    const int32_t *segments = key_segments(task);
    task->least_segment = INT32_MAX;
    task->greatest_segment = INT32_MIN;
    for (int64_t i = 0; i < queries->count; i++, own++) {
        queries->limits[i] =
            (int32_t)max_i64(rule_of(task)->causal ? min_i64(keys, own + 1) : keys, 0);
        if (!segments) continue;
        int32_t segment = queries->segments[i] = own >= 0 && own < attend->keys ? segments[own] : 0;
        if (segment < task->least_segment) task->least_segment = segment;
        if (segment > task->greatest_segment) task->greatest_segment = segment;
    }
    load_transposed(task, QUERIES, ATTENTION_Q);
}

static bool is_other_segments(const Task *task, const Scores *tile) {
    for (int64_t i = 0; tile->segments && i < tile->keys; i++)
        if (tile->segments[i] >= task->least_segment && tile->segments[i] <= task->greatest_segment)
            return false;
    return tile->segments;
}

// Moves to the next tile that the block sees; start with a zeroed one. False after the last.
static bool next_tile(Task *task, Scores *tile) {
    const int32_t *limits = task->queries.limits, *segments = key_segments(task);
    int64_t end = limits[task->queries.count - 1], common = limits[0] == end ? end : limits[0] - 1;
    do {
        int64_t key = tile->first_key + tile->keys, first_query = 0;
        if (key >= end) return false;
        while (first_query + MOST_LANES < task->queries.count &&
               limits[first_query + MOST_LANES - 1] <= key)
            first_query += MOST_LANES;
        *tile = (Scores){
            .scores = matrix(task, SCORES),
            .queries = &task->queries,
            .first_query = first_query,
            .first_key = key,
            .keys = key < common ? even_block(common - key, KEY_TILE, 1)
                                 : min_i64(DIAGONAL_TILE, end - key),
            .segments = segments ? segments + key : NULL,
            .masked = segments || key >= common,
            .scale = (float)rule_of(task)->scale,
            .depth = task->attend->depth,
        };
    } while (is_other_segments(task, tile));
    return true;
}

// to = rows * by, or to += rows' * by, with the tile's rows of the keys or the values.
static void multiply_by_block(const Task *task, const Scores *tile, int to, int operand,
                              bool transposed, int by) {
    const Attend *attend = task->attend;
    Tables a = attend->of_operand[operand];
    matrix_loops(task)->multiply(&(Block){
        .rows = transposed ? attend->depth : tile->keys,
        .columns = task->queries.count - tile->first_query,
        .depth = transposed ? tile->keys : attend->depth,
        .a = row_of(task, operand, task->key_head, tile->first_key),
        .a_rows = transposed ? a.columns : a.rows,
        .a_steps = transposed ? a.rows : a.columns,
        .b = matrix(task, by) + tile->first_query,
        .b_step = QUERY_BLOCK,
        .b_panel = matrix_loops(task)->panel_width,
        .c = matrix(task, to) + tile->first_query,
        .c_rows = attend->of_block.rows,
        .accumulate = transposed,
        .a_in_fours = !transposed,
        .c_is_cached = true,
    });
}

static void add_to_keys(const Task *task, const Scores *tile, int which, int weights, int rows) {
    const Attend *attend = task->attend;
    int64_t panel = matrix_loops(task)->panel_width;
    matrix_loops(task)->multiply(&(Block){
        .rows = tile->keys,
        .columns = attend->depth,
        .depth = task->queries.count - tile->first_query,
        .a = matrix(task, weights) + tile->first_query,
        .a_rows = attend->of_block.rows,
        .a_steps = attend->of_block.columns,
        .b = matrix(task, rows) + tile->first_query * panel,
        .b_step = panel,
        .b_panel = task->queries.count * panel,
        .c = key_gradient_row(task, which, tile->first_key),
        .c_rows = attend->of_result.rows,
        .accumulate = true,
        .a_in_fours = true,
    });
}

static void clear(float *x, int64_t count) {
    memset(x, 0, (size_t)count * sizeof *x);
}

static void forward(Task *task) {
    const AttentionLoops *loops = task->attend->kernel.cpu->isa->attention;
    Queries *queries = &task->queries;
    for (int i = 0; i < QUERY_BLOCK; i++) {
        queries->tops[i] = -INFINITY;
        queries->sums[i] = 0;
    }
    clear(matrix(task, RESULTS), task->attend->depth * QUERY_BLOCK);
    for (Scores tile = {0}; next_tile(task, &tile);) {
        multiply_by_block(task, &tile, SCORES, ATTENTION_K, false, QUERIES);
        tile.other = matrix(task, RESULTS);
        loops->weigh(&tile);
        multiply_by_block(task, &tile, RESULTS, ATTENTION_V, true, SCORES);
    }
    loops->normalise(queries, matrix(task, RESULTS), task->attend->depth);
    store_transposed(task, result_index(task, 0));
    memcpy(logsumexp_at(task, result_index(task, 1)), queries->tops,
           (size_t)queries->count * sizeof(float));
}

static void backward(Task *task) {
    const AttentionLoops *loops = task->attend->kernel.cpu->isa->attention;
    Queries *queries = &task->queries;
    memcpy(queries->tops, logsumexp_at(task, ATTENTION_LOGSUMEXP),
           (size_t)queries->count * sizeof(float));
    load_transposed(task, SEEDS, ATTENTION_SEED);
    load_transposed(task, RESULTS, ATTENTION_Y);
    loops->expect(queries, matrix(task, RESULTS), matrix(task, SEEDS), task->attend->depth);
    load_packed(task, QUERY_ROWS, ATTENTION_Q);
    load_packed(task, SEED_ROWS, ATTENTION_SEED);
    clear(matrix(task, RESULTS), task->attend->depth * QUERY_BLOCK);
    for (Scores tile = {0}; next_tile(task, &tile);) {
        multiply_by_block(task, &tile, SCORES, ATTENTION_K, false, QUERIES);
        multiply_by_block(task, &tile, OF_SCORES, ATTENTION_V, false, SEEDS);
        tile.other = matrix(task, OF_SCORES);
        loops->differentiate(&tile);
        multiply_by_block(task, &tile, RESULTS, ATTENTION_K, true, OF_SCORES);
        add_to_keys(task, &tile, ATTENTION_K, OF_SCORES, QUERY_ROWS);
        add_to_keys(task, &tile, ATTENTION_V, SCORES, SEED_ROWS);
    }
    store_transposed(task, result_index(task, ATTENTION_Q));
}

// Blocks are dealt back and forth, since a causal mask makes the later ones longer.
static void run_task(Task *task) {
    const Attend *attend = task->attend;
    for (int64_t key = 0; attend->is_gradient && key < attend->keys; key++)
        for (int which = ATTENTION_K; which <= ATTENTION_V; which++)
            clear(key_gradient_row(task, which, key), attend->depth);
    for (int64_t block = 0; block < attend->blocks; block++) {
        int64_t turn = block % (2 * attend->splits);
        if (min_i64(turn, 2 * attend->splits - 1 - turn) != task->split) continue;
        start_block(task, block);
        (attend->is_gradient ? backward : forward)(task);
    }
}

static void run_part(void *context, int part, int parts) {
    const Job *job = context;
    const Attend *attend = (const Attend *)job->kernel;
    Task task = {attend, job, job->scratch + cpu_thread(job->kernel->cpu) * attend->thread_bytes};
    Range tasks = share_of(attend->tasks, part, parts);
    for (int64_t i = tasks.first; i < tasks.end; i++) {
        task.split = i % attend->splits;
        task.key_head = i / attend->splits % attend->key_heads;
        task.sample = i / attend->splits / attend->key_heads;
        run_task(&task);
    }
}

static void sum_copies(void *context, int part, int parts) {
    const Job *job = context;
    const Attend *attend = (const Attend *)job->kernel;
    Range range = share_of(shape_count(job->views[ATTENTION_K].shape), part, parts);
    for (int which = ATTENTION_K; which <= ATTENTION_V; which++)
        for (int64_t split = 1; split < attend->splits; split++)
            add_floats(job->kernel->cpu, key_gradient(attend, job, 0, which) + range.first,
                       key_gradient(attend, job, split, which) + range.first,
                       range.end - range.first);
}

static void run_attention(const Job *job) {
    const Attend *attend = (const Attend *)job->kernel;
    job_share(job, attend->kernel.parts, run_part);
    if (attend->is_gradient && attend->splits > 1) job_share(job, attend->kernel.parts, sum_copies);
}

static void make_tables(Attend *attend, Arena *arena) {
    const Instruction *instruction = attend->kernel.instruction;
    int64_t longest = max_i64(KEY_TILE, attend->depth);
    const int64_t *dense = multiples(arena, 1, longest);
    for (int i = 0; i < instruction->input_count; i++)
        if (instruction->views[i].shape.rank == 4)
            attend->of_operand[i] =
                (Tables){multiples(arena, instruction->views[i].strides[1], KEY_TILE), dense};
    attend->of_result = (Tables){multiples(arena, attend->key_heads * attend->depth, KEY_TILE)};
    attend->of_block = (Tables){multiples(arena, QUERY_BLOCK, longest), dense};
}

static int64_t matrix_floats(const Attend *attend, int which) {
    if (which == SCORES || which == OF_SCORES) return min_i64(attend->keys, KEY_TILE) * QUERY_BLOCK;
    if (which < QUERY_ROWS) return attend->depth * QUERY_BLOCK;
    int64_t panel = attend->kernel.cpu->isa->matrix->panel_width;
    return min_i64(attend->queries, QUERY_BLOCK) * round_up(attend->depth, panel);
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const int64_t *q = instruction->views[ATTENTION_Q].shape.dims,
                  *k = instruction->views[ATTENTION_K].shape.dims;
    Attend *attend = NEW(arena, Attend);
    *attend = (Attend){{run_attention, cpu, instruction},
                       instruction->op == &op_attention_grad,
                       q[1],
                       k[1],
                       q[3],
                       k[2],
                       q[2] / k[2]};
    int64_t heads = k[0] * k[2];
    attend->blocks = attend->heads_per_key * ceil_div(attend->queries, QUERY_BLOCK);
    bool enough = heads % cpu->threads == 0 || heads >= 4 * cpu->threads;
    attend->splits =
        enough ? 1 : min_i64(ceil_div(4 * cpu->threads, heads), ceil_div(attend->blocks, 2));
    attend->tasks = heads * attend->splits;
    attend->kernel.parts = parts_for(cpu, attend->tasks, q[0] * q[1] * q[2] * q[3] * k[1] / 8);
    make_tables(attend, arena);

    for (int i = 0; i < MATRICES; i++)
        attend->matrices[i] = reserve_floats(instruction, matrix_floats(attend, i));
    attend->thread_bytes = instruction->scratch.bytes;
    instruction->scratch.bytes *= cpu->threads;
    if (attend->is_gradient)
        attend->copies =
            reserve_floats(instruction, 2 * (attend->splits - 1) * heads * k[1] * k[3]);
    return &attend->kernel;
}

const Method attention_method = {NULL, cut_samples, prepare};
