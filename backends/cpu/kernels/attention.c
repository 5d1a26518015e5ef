// Attention and its gradient. A task is one key head of one sample. Its queries go in blocks, so
// only a block of the scores exists at a time, and keys that no query of the block sees are
// skipped.
#include "backends/cpu/kernel.h"

#include <math.h>

enum { QUERY_BLOCK = 4 * SLIVER };

typedef struct {
    Kernel kernel;
    bool is_gradient;
    int64_t queries, keys, depth, key_heads, heads_per_key;
    int64_t score_stride;
    int parts;
    // Offsets in each thread's scratch memory.
    int64_t thread_bytes, tables, packed[4], scores[2];
} Attend;

typedef struct {
    float *data;
    int64_t row_stride, column_stride;
} Matrix;

typedef struct {
    const float *data;
    int64_t panel;
} Packed;

// One task, and the current block of its queries.
typedef struct {
    const Attend *attend;
    char *scratch;
    int64_t sample, key_head, head;
    int64_t first, rows; // the queries
    int64_t seen;        // how many keys any of them sees
} Task;

static const View *operand(const Task *task, int index) {
    return &task->attend->kernel.instruction->views[index];
}

static int result_index(const Task *task, int result) {
    return task->attend->kernel.instruction->input_count + result;
}

// [time, depth] of one head, from row `first` on.
static Matrix head_of(const Task *task, int index, int64_t head, int64_t first) {
    const View *view = operand(task, index);
    const int64_t *strides = view->strides;
    return (Matrix){(float *)view->data + task->sample * strides[0] + first * strides[1] +
                        head * strides[2],
                    strides[1], 1};
}

static Matrix query_block(const Task *task, int index) {
    return head_of(task, index, task->head, task->first);
}

static Matrix key_rows(const Task *task, int index) {
    return head_of(task, index, task->key_head, 0);
}

static Matrix score_block(const Task *task, int index) {
    return (Matrix){(float *)(task->scratch + task->attend->scores[index]),
                    task->attend->score_stride, 1};
}

static Matrix transposed(Matrix matrix) {
    return (Matrix){matrix.data, matrix.column_stride, matrix.row_stride};
}

static Packed pack(const Task *task, int slot, Matrix b, int64_t depth, int64_t columns) {
    const MatrixLoops *loops = task->attend->kernel.cpu->isa->matrix;
    float *to = (float *)(task->scratch + task->attend->packed[slot]);
    int64_t *room = (int64_t *)(task->scratch + task->attend->tables);
    loops->pack_b(to, &(Unpacked){b.data, multiples(&room, b.row_stride, depth), depth, columns,
                                  b.column_stride});
    return (Packed){to, depth * loops->panel_width};
}

// `block` gives the sizes, and whether to add to c.
static void multiply(const Task *task, Matrix c, Matrix a, Packed b, Block block) {
    int64_t *room = (int64_t *)(task->scratch + task->attend->tables);
    block.a = a.data;
    block.a_rows = multiples(&room, a.row_stride, block.rows);
    block.a_steps = multiples(&room, a.column_stride, block.depth);
    block.b = b.data;
    block.b_panel = b.panel;
    block.c = c.data;
    block.c_rows = multiples(&room, c.row_stride, block.rows);
    task->attend->kernel.cpu->isa->matrix->multiply(&block);
}

static int64_t per_sample(const Task *task, int index, int64_t absent) {
    const int32_t *values = operand(task, index)->data;
    return values ? values[task->sample] : absent;
}

static int64_t key_of_query(const Task *task, int64_t row) {
    return per_sample(task, ATTENTION_QUERY_OFFSET, 0) + task->first + row;
}

static int64_t keys_seen_by(const Task *task, int64_t row) {
    const AttentionRule *rule = task->attend->kernel.instruction->attributes;
    int64_t count = min_i64(task->attend->keys, per_sample(task, ATTENTION_KEY_LENGTH, INT64_MAX));
    return max_i64(rule->causal ? min_i64(count, key_of_query(task, row) + 1) : count, 0);
}

// Hides other segments' keys in a row of scores, and returns how many keys are left to look at.
static int64_t mask_row(const Task *task, int64_t row, float *scores) {
    const View *view = operand(task, ATTENTION_SEGMENTS);
    int64_t count = keys_seen_by(task, row), own = key_of_query(task, row);
    if (!view->data) return count;
    const int32_t *segments = (const int32_t *)view->data + task->sample * view->strides[0];
    int32_t segment = own >= 0 && own < task->attend->keys ? segments[own] : 0;
    for (int64_t key = 0; key < count; key++)
        if (segments[key] != segment) scores[key] = -INFINITY;
    return count;
}

static float *logsumexp_at(const Task *task, int index, int64_t row) {
    const View *view = operand(task, index);
    return (float *)view->data + task->sample * view->strides[0] + task->head * view->strides[1] +
           task->first + row;
}

static float scale_of(const Task *task) {
    return (float)((const AttentionRule *)task->attend->kernel.instruction->attributes)->scale;
}

static void clear(float *x, int64_t from, int64_t to) {
    memset(x + from, 0, (size_t)(to - from) * sizeof *x);
}

// Moves to the task's next block of queries; false after the last.
static bool next_block(Task *task) {
    const Attend *attend = task->attend;
    task->first += task->rows;
    if (task->first == attend->queries) {
        task->first = 0;
        task->head++;
    }
    task->rows = min_i64(QUERY_BLOCK, attend->queries - task->first);
    task->seen = keys_seen_by(task, task->rows - 1);
    return task->head < (task->key_head + 1) * attend->heads_per_key;
}

static void forward(Task *task) {
    const Attend *attend = task->attend;
    int64_t depth = attend->depth;
    Packed keys = pack(task, 0, transposed(key_rows(task, ATTENTION_K)), depth, attend->keys);
    Packed values = pack(task, 1, key_rows(task, ATTENTION_V), attend->keys, depth);
    Matrix scores = score_block(task, 0);
    while (next_block(task)) {
        multiply(task, scores, query_block(task, ATTENTION_Q), keys,
                 (Block){task->rows, task->seen, depth});
        for (int64_t row = 0; row < task->rows; row++) {
            float *x = scores.data + row * scores.row_stride;
            int64_t count = mask_row(task, row, x);
            *logsumexp_at(task, result_index(task, 1), row) =
                attend->kernel.cpu->isa->row->softmax(x, count, scale_of(task));
            clear(x, count, task->seen);
        }
        multiply(task, query_block(task, result_index(task, 0)), scores, values,
                 (Block){task->rows, depth, task->seen});
    }
}

static void differentiate_softmax(const Task *task) {
    const RowLoops *loops = task->attend->kernel.cpu->isa->row;
    Matrix y = query_block(task, ATTENTION_Y), seed = query_block(task, ATTENTION_SEED);
    for (int64_t row = 0; row < task->rows; row++) {
        float *scores = score_block(task, 0).data + row * task->attend->score_stride;
        float *gradient = score_block(task, 1).data + row * task->attend->score_stride;
        float logsumexp = *logsumexp_at(task, ATTENTION_LOGSUMEXP, row);
        int64_t count = logsumexp == -INFINITY ? 0 : mask_row(task, row, scores);
        float expected = loops->dot(y.data + row * y.row_stride, seed.data + row * seed.row_stride,
                                    task->attend->depth);
        loops->softmax_grad(scores, gradient, count, scale_of(task), logsumexp, expected);
        clear(scores, count, task->seen);
        clear(gradient, count, task->seen);
    }
}

static void backward(Task *task) {
    int64_t depth = task->attend->depth, key_count = task->attend->keys;
    Packed key_columns = pack(task, 0, transposed(key_rows(task, ATTENTION_K)), depth, key_count);
    Packed value_columns = pack(task, 1, transposed(key_rows(task, ATTENTION_V)), depth, key_count);
    Packed keys = pack(task, 2, key_rows(task, ATTENTION_K), key_count, depth);
    Matrix of_keys = key_rows(task, result_index(task, ATTENTION_K));
    Matrix of_values = key_rows(task, result_index(task, ATTENTION_V));
    for (int64_t key = 0; key < key_count; key++) {
        clear(of_keys.data + key * of_keys.row_stride, 0, depth);
        clear(of_values.data + key * of_values.row_stride, 0, depth);
    }
    Matrix weights = score_block(task, 0), of_scores = score_block(task, 1);
    while (next_block(task)) {
        Matrix q = query_block(task, ATTENTION_Q), seed = query_block(task, ATTENTION_SEED);
        multiply(task, weights, q, key_columns, (Block){task->rows, task->seen, depth});
        multiply(task, of_scores, seed, value_columns, (Block){task->rows, task->seen, depth});
        differentiate_softmax(task);
        multiply(task, query_block(task, result_index(task, ATTENTION_Q)), of_scores, keys,
                 (Block){task->rows, depth, task->seen});
        Block per_key = {task->seen, depth, task->rows, .accumulate = true};
        multiply(task, of_values, transposed(weights), pack(task, 3, seed, task->rows, depth),
                 per_key);
        multiply(task, of_keys, transposed(of_scores), pack(task, 3, q, task->rows, depth),
                 per_key);
    }
}

static int64_t task_count(const Attend *attend) {
    return attend->kernel.instruction->views[ATTENTION_K].shape.dims[0] * attend->key_heads;
}

static void run_part(void *context, int part, int parts) {
    const Attend *attend = context;
    Range tasks = share_of(task_count(attend), part, parts);
    for (int64_t i = tasks.first; i < tasks.end; i++) {
        Task task = {attend, scratch_at(&attend->kernel, pool_thread() * attend->thread_bytes),
                     i / attend->key_heads, i % attend->key_heads};
        task.head = task.key_head * attend->heads_per_key;
        (attend->is_gradient ? backward : forward)(&task);
    }
}

static void run_attention(Kernel *kernel) {
    pool_run(kernel->cpu->pool, ((Attend *)kernel)->parts, run_part, kernel);
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction, bool is_gradient) {
    const int64_t *q = instruction->views[ATTENTION_Q].shape.dims,
                  *k = instruction->views[ATTENTION_K].shape.dims;
    Attend *attend = NEW(arena, Attend);
    *attend = (Attend){
        {run_attention, cpu, instruction}, is_gradient, q[1], k[1], q[3], k[2], q[2] / k[2]};
    // An odd number of cache lines, so that a column of scores is spread over all the cache's sets.
    attend->score_stride = (ceil_div(attend->keys, 16) | 1) * 16;
    attend->parts = parts_for(cpu, task_count(attend), q[0] * q[1] * q[2] * q[3] * k[1] / 8);

    int64_t panel = cpu->isa->matrix->panel_width, word = sizeof(float);
    int64_t width = round_up(attend->depth, panel);
    int64_t longest = max_i64(max_i64(attend->keys, attend->depth), QUERY_BLOCK);
    attend->tables = reserve_scratch(instruction, 3 * longest * (int64_t)sizeof(int64_t));
    for (int i = 0; i < (is_gradient ? 3 : 2); i++)
        attend->packed[i] =
            reserve_scratch(instruction, round_up(attend->keys, panel) * width * word);
    if (is_gradient) attend->packed[3] = reserve_scratch(instruction, QUERY_BLOCK * width * word);
    for (int i = 0; i <= is_gradient; i++)
        attend->scores[i] = reserve_scratch(instruction, QUERY_BLOCK * attend->score_stride * word);
    attend->thread_bytes = instruction->scratch.bytes;
    instruction->scratch.bytes *= cpu->threads;
    return &attend->kernel;
}

Kernel *prepare_attention(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    return prepare(cpu, arena, instruction, false);
}

Kernel *prepare_attention_grad(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    return prepare(cpu, arena, instruction, true);
}
