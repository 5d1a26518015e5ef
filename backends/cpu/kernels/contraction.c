// Cuts a contraction into boxes for the threads, and each box into blocks that fit the caches.
#include "backends/cpu/kernels/contraction.h"

#include <math.h>

enum {
    ROW_BLOCK = 16 * SLIVER,
    MOST_COLUMNS = 256,
    MOST_DEPTH = 768, // a sliver of A must stay in the first-level cache
};

typedef struct {
    int64_t batch, rows, columns, depth;
} Box;

struct ContractionPlan {
    const Cpu *cpu;
    Contraction of;
    Box size, parts;
    int64_t column_block, depth_block;
    bool depthwise, packs_a;
    int64_t thread_bytes; // of scratch
};

void extent_add(Extent *extent, int64_t size, int64_t a_stride, int64_t b_stride,
                int64_t c_stride) {
    if (size == 1) return;
    int64_t strides[] = {a_stride, b_stride, c_stride};
    bool merges = extent->rank > 0;
    for (int operand = 0; merges && operand < 3; operand++)
        merges = extent->strides[operand][extent->rank - 1] == size * strides[operand];
    if (!merges) extent->sizes[extent->rank++] = 1;
    extent->sizes[extent->rank - 1] *= size;
    for (int operand = 0; operand < 3; operand++)
        extent->strides[operand][extent->rank - 1] = strides[operand];
}

static int64_t extent_count(const Extent *extent) {
    int64_t count = 1;
    for (int axis = 0; axis < extent->rank; axis++)
        count *= extent->sizes[axis];
    return count;
}

static int64_t innermost_stride(const Extent *extent, int operand) {
    return extent->rank ? extent->strides[operand][extent->rank - 1] : 1;
}

// The operand's offset at each of `count` positions from `first`.
static void extent_offsets(const Extent *extent, int operand, int64_t first, int64_t count,
                           int64_t *offsets) {
    const int64_t *sizes = extent->sizes, *strides = extent->strides[operand];
    int64_t at[MAX_RANK] = {0}, offset = 0;
    int last = extent->rank - 1;
    for (int axis = last; axis >= 0 && count; axis--) {
        at[axis] = first % sizes[axis];
        first /= sizes[axis];
        offset += at[axis] * strides[axis];
    }
    if (last < 0 && count) offsets[0] = 0;
    for (int64_t done = 0; done < count && last >= 0;) {
        int64_t run = min_i64(sizes[last] - at[last], count - done), stride = strides[last];
        for (int64_t i = 0; i < run; i++, offset += stride)
            offsets[done++] = offset;
        at[last] += run;
        for (int axis = last; axis > 0 && at[axis] == sizes[axis]; axis--) {
            offset += strides[axis - 1] - sizes[axis] * strides[axis];
            at[axis] = 0;
            at[axis - 1]++;
        }
    }
}

static int64_t box_volume(Box box) {
    return box.batch * box.rows * box.columns * box.depth;
}

static int64_t c_count(const ContractionPlan *plan) {
    return plan->size.batch * plan->size.rows * plan->size.columns;
}

// The largest box that a thread gets.
static Box largest_share(const ContractionPlan *plan, Box parts) {
    Box size = plan->size;
    return (Box){
        ceil_div(size.batch, parts.batch), round_up(ceil_div(size.rows, parts.rows), 2),
        round_up(ceil_div(size.columns, parts.columns), plan->cpu->isa->matrix->panel_width),
        ceil_div(size.depth, parts.depth)};
}

// Rough cycles until the last thread is done: products, reading A, packing B, writing C, and
// summing the copies of C if the depth is shared. The kernels around this one share out whole rows,
// so a C that is cut by columns has to move between caches.
static double cost(const ContractionPlan *plan, Box parts) {
    Box box = largest_share(plan, parts);
    double rows = (double)box.rows, columns = (double)box.columns, depth = (double)box.depth;
    double threads = (double)box_volume(parts), packing = plan->of.b_column_stride == 1 ? 0.4 : 0.7;
    double each = rows * columns * depth / 16 + 0.3 * rows * depth * ceil(columns / MOST_COLUMNS) +
                  packing * depth * columns + (parts.columns > 1 ? 1 : 0.3) * rows * columns;
    double summing =
        parts.depth > 1 ? 4000 + 1.5 * (double)(c_count(plan) * parts.depth) / threads : 0;
    return (double)box.batch * each + summing + (threads > 1 ? 2000 + 50 * threads : 0);
}

static Box most_parts(const ContractionPlan *plan) {
    return (Box){plan->size.batch, ceil_div(plan->size.rows, SLIVER),
                 ceil_div(plan->size.columns, plan->cpu->isa->matrix->panel_width),
                 plan->of.fills_c ? max_i64(plan->size.depth / 64, 1) : 1};
}

static Box choose_parts(const ContractionPlan *plan) {
    int64_t threads = plan->cpu->threads;
    Box most = most_parts(plan);
    Box best = {1, 1, 1, 1};
    for (int64_t batch = 1; batch <= min_i64(most.batch, threads); batch++) {
        for (int64_t depth = 1; depth <= min_i64(most.depth, threads / batch); depth++) {
            int64_t left = threads / batch / depth;
            for (int64_t columns = 1; columns <= min_i64(most.columns, left); columns++) {
                Box parts = {batch, max_i64(1, min_i64(most.rows, left / columns)), columns, depth};
                if (cost(plan, parts) < cost(plan, best)) best = parts;
            }
        }
    }
    return best;
}

// Cuts the threads' boxes further, for faster cores to take over, where that adds little work.
static Box refine_parts(const ContractionPlan *plan, Box coarse) {
    Box best = coarse, most = most_parts(plan);
    double allowed = 1.03 * cost(plan, coarse);
    for (int64_t cuts = 2; cuts <= PARTS_PER_THREAD && box_volume(coarse) > 1; cuts++) {
        Box finer[] = {coarse, coarse, coarse};
        finer[0].depth *= cuts;
        finer[1].columns *= cuts;
        finer[2].rows *= cuts;
        for (int i = 0; i < COUNT_OF(finer); i++)
            if (finer[i].rows <= most.rows && finer[i].columns <= most.columns &&
                finer[i].depth <= most.depth && (double)cuts * cost(plan, finer[i]) <= allowed)
                best = finer[i];
    }
    return best;
}

// The size of the fewest equal blocks, of at most `most`, that cover `total`.
static int64_t even_block(int64_t total, int64_t most, int64_t multiple) {
    total = max_i64(total, 1);
    return round_up(ceil_div(total, ceil_div(total, most)), multiple);
}

static int64_t packed_b_count(const ContractionPlan *plan) {
    return round_up(plan->depth_block * plan->column_block, MOST_LANES);
}

// A batch of single columns that lie side by side in A and C is one product with vectors of them.
static bool fold_batch_into_columns(Contraction *contraction) {
    const Extent *batch = &contraction->batch;
    if (contraction->columns != 1 || batch->rank != 1 || batch->strides[OPERAND_A][0] != 1 ||
        batch->strides[OPERAND_C][0] != 1 || contraction->bias_batch_stride != 1)
        return false;
    contraction->columns = batch->sizes[0];
    contraction->b_column_stride = batch->strides[OPERAND_B][0];
    contraction->batch = (Extent){0};
    return true;
}

ContractionPlan *contraction_plan(const Cpu *cpu, Arena *arena, const Contraction *contraction) {
    ContractionPlan *plan = NEW(arena, ContractionPlan);
    *plan = (ContractionPlan){cpu, *contraction};
    const Contraction *of = &plan->of;
    plan->depthwise = fold_batch_into_columns(&plan->of);
    plan->size = (Box){extent_count(&of->batch), extent_count(&of->rows), of->columns,
                       extent_count(&of->depth)};
    Box parts = refine_parts(plan, choose_parts(plan)), box = largest_share(plan, parts);
    plan->parts = parts;
    plan->column_block = even_block(box.columns, MOST_COLUMNS, cpu->isa->matrix->panel_width);
    // Far-apart steps of A would each take a cache line, and compete for the same few sets.
    plan->packs_a =
        innermost_stride(&of->depth, OPERAND_A) >= 64 && box.columns >= 64 && !plan->depthwise;
    int64_t room = cpu->cache_bytes / 2 / (int64_t)sizeof(float);
    int64_t deepest = room / (plan->column_block + (plan->packs_a ? ROW_BLOCK : 0));
    bool dense_steps = plan->packs_a || innermost_stride(&of->depth, OPERAND_A) == 1;
    plan->depth_block = even_block(box.depth, min_i64(deepest, dense_steps ? MOST_DEPTH : 128), 4);
    int64_t floats = packed_b_count(plan) + (plan->packs_a ? ROW_BLOCK * plan->depth_block : 0);
    plan->thread_bytes = round_up(floats * (int64_t)sizeof(float), BUFFER_ALIGNMENT);
    return plan;
}

int64_t contraction_scratch_bytes(const ContractionPlan *plan) {
    return plan->cpu->threads * plan->thread_bytes +
           (plan->parts.depth - 1) * c_count(plan) * (int64_t)sizeof(float);
}

typedef struct {
    const ContractionPlan *plan;
    const float *a, *b, *bias;
    float *c;
    char *scratch;
} Job;

// Where the threads with share `index` of the depth put their sums.
static float *copy_of_c(const Job *job, int64_t index) {
    const ContractionPlan *plan = job->plan;
    if (index == 0) return job->c;
    return (float *)(job->scratch + plan->cpu->threads * plan->thread_bytes) +
           (index - 1) * c_count(plan);
}

// Multiplies all the rows by one packed block of B.
static void run_rows(const ContractionPlan *plan, Block block, Range rows, float *packed_a) {
    const MatrixLoops *loops = plan->cpu->isa->matrix;
    int64_t a_rows[ROW_BLOCK], c_rows[ROW_BLOCK], packed_rows[ROW_BLOCK], packed_steps[MOST_DEPTH];
    for (int64_t m = 0; plan->packs_a && m < ROW_BLOCK; m++)
        packed_rows[m] = m / SLIVER * SLIVER * block.depth + m % SLIVER;
    for (int64_t k = 0; plan->packs_a && k < block.depth; k++)
        packed_steps[k] = k * SLIVER;
    block.a_rows = a_rows;
    block.c_rows = c_rows;
    for (int64_t row = rows.first; row < rows.end; row += ROW_BLOCK) {
        block.rows = min_i64(ROW_BLOCK, rows.end - row);
        extent_offsets(&plan->of.rows, OPERAND_A, row, block.rows, a_rows);
        extent_offsets(&plan->of.rows, OPERAND_C, row, block.rows, c_rows);
        Block ready = block;
        if (plan->packs_a) {
            loops->pack_a(packed_a, &block);
            ready.a = packed_a;
            ready.a_rows = packed_rows;
            ready.a_steps = packed_steps;
        }
        loops->multiply(&ready);
    }
}

typedef struct {
    Range rows, columns, depth;
} Share;

// `job` points at one matrix of the batch.
static void run_share(const Job *job, Share share) {
    const ContractionPlan *plan = job->plan;
    float *packed_b = (float *)job->scratch;
    int64_t a_steps[MOST_DEPTH], b_rows[MOST_DEPTH], stride = plan->of.b_column_stride;
    int64_t k = share.depth.first;
    do { // once even with no depth, to write the bias
        int64_t depth = min_i64(plan->depth_block, share.depth.end - k);
        extent_offsets(&plan->of.depth, OPERAND_A, k, depth, a_steps);
        extent_offsets(&plan->of.depth, OPERAND_B, k, depth, b_rows);
        for (int64_t n = share.columns.first; n < share.columns.end; n += plan->column_block) {
            int64_t columns = min_i64(plan->column_block, share.columns.end - n);
            const MatrixLoops *loops = plan->cpu->isa->matrix;
            loops->pack_b(packed_b,
                          &(Unpacked){job->b + n * stride, b_rows, depth, columns, stride});
            Block block = {
                .columns = columns,
                .depth = depth,
                .a = job->a + (plan->depthwise ? n : 0),
                .a_steps = a_steps,
                .b = packed_b,
                .b_panel = depth * loops->panel_width,
                .c = job->c + n,
                .bias = job->bias ? job->bias + n : NULL,
                .accumulate = k > share.depth.first,
                .depthwise = plan->depthwise,
            };
            run_rows(plan, block, share.rows, packed_b + packed_b_count(plan));
        }
        k += depth;
    } while (k < share.depth.end);
}

// Takes the next digit of `*part`, and returns that share of `count`, cut at multiples of `unit`.
static Range take_share(int *part, int64_t parts, int64_t count, int64_t unit) {
    Range units = share_of(ceil_div(count, unit), *part % parts, parts);
    *part /= (int)parts;
    return (Range){units.first * unit, min_i64(units.end * unit, count)};
}

static void run_part(void *context, int part, int parts) {
    const Job *job = context;
    const ContractionPlan *plan = job->plan;
    Job own = {plan, .scratch = job->scratch + pool_thread() * plan->thread_bytes};
    int64_t depth_part = part % plan->parts.depth;
    Share share;
    share.depth = take_share(&part, plan->parts.depth, plan->size.depth, 1);
    share.columns = take_share(&part, plan->parts.columns, plan->size.columns,
                               plan->cpu->isa->matrix->panel_width);
    share.rows = take_share(&part, plan->parts.rows, plan->size.rows, 2);
    Range batch = take_share(&part, plan->parts.batch, plan->size.batch, 1);
    for (int64_t i = batch.first; i < batch.end; i++) {
        int64_t at[3] = {0};
        for (int operand = 0; operand < 3; operand++) {
            extent_offsets(&plan->of.batch, operand, i, 1, &at[operand]);
            at[operand] += plan->of.offsets[operand];
        }
        own.a = job->a + at[OPERAND_A];
        own.b = job->b + at[OPERAND_B];
        own.c = copy_of_c(job, depth_part) + at[OPERAND_C];
        own.bias = job->bias && !depth_part ? job->bias + i * plan->of.bias_batch_stride : NULL;
        run_share(&own, share);
    }
}

static void sum_copies(void *context, int part, int parts) {
    const Job *job = context;
    ElementLoop *add = job->plan->cpu->isa->element->element_loop(&op_add);
    Range range = share_of(c_count(job->plan), part, parts);
    float *c = job->c + range.first;
    for (int64_t i = 1; i < job->plan->parts.depth; i++)
        add(c, (Stream[]){{c, 1}, {copy_of_c(job, i) + range.first, 1}}, range.end - range.first);
}

void contraction_run(const ContractionPlan *plan, const float *a, const float *b, const float *bias,
                     float *c, void *scratch) {
    Job job = {plan, a, b, bias, c, scratch};
    const Cpu *cpu = plan->cpu;
    pool_run(cpu->pool, (int)box_volume(plan->parts), run_part, &job);
    if (plan->parts.depth > 1)
        pool_run(cpu->pool, parts_for(cpu, c_count(plan), c_count(plan) * plan->parts.depth / 4),
                 sum_copies, &job);
}
