// Runs a contraction, block by block, on the micro-kernel.
#include "backends/cpu/kernels/contraction.h"

typedef struct {
    const ContractionPlan *plan;
    Operands operands;
} Product;

typedef struct {
    Range rows, columns, depth;
} Share;

// Where the threads with share `index` of the depth put their sums.
static float *copy_of_c(const Product *product, int64_t index) {
    const ContractionPlan *plan = product->plan;
    if (index == 0) return product->operands.c;
    return (float *)(product->operands.scratch + plan->cpu->threads * plan->thread_bytes) +
           (index - 1) * c_count(plan);
}

// A B that was packed beforehand comes from far, so each of its panels fetches the next.
static void multiply_by_panels(const MatrixLoops *loops, Block block) {
    const float *after = block.wanted_next;
    for (int64_t left = block.columns, panel = loops->panel_width; left > 0; left -= panel) {
        block.columns = min_i64(panel, left);
        block.wanted_next = left > panel ? block.b + block.b_panel : after;
        loops->multiply(&block);
        if (left <= panel) return;
        block.b += block.b_panel;
        block.c += panel;
        if (block.bias) block.bias += panel;
    }
}

// Multiplies all the rows by one block of B.
static void run_rows(const ContractionPlan *plan, Block block, Range rows, float *packed_a) {
    const MatrixLoops *loops = plan->cpu->isa->matrix;
    int64_t a_rows[MOST_BLOCK_ROWS], c_rows[MOST_BLOCK_ROWS];
    block.a_rows = a_rows;
    block.c_rows = c_rows;
    const float *after = block.wanted_next;
    for (int64_t row = rows.first; row < rows.end; row += plan->block.rows) {
        block.rows = min_i64(plan->block.rows, rows.end - row);
        extent_offsets(&plan->of.rows, OPERAND_A, row, block.rows, a_rows);
        extent_offsets(&plan->of.rows, OPERAND_C, row, block.rows, c_rows);
        Block ready = block;
        if (plan->packs_a) {
            plan->cpu->isa->pack->pack_a(packed_a, plan->packed_depth, &block);
            ready.a = packed_a;
            ready.a_rows = plan->packed_rows;
            ready.a_steps = plan->packed_steps;
            ready.a_in_fours = true;
        }
        if (after && row + block.rows < rows.end) ready.wanted_next = block.b;
        if (after)
            multiply_by_panels(loops, ready);
        else
            loops->multiply(&ready);
    }
}

// Points the block at B from step `k` and column `n` on.
static void find_b(const ContractionPlan *plan, const Operands *operands, int64_t k, int64_t n,
                   Block *block) {
    const MatrixLoops *loops = plan->cpu->isa->matrix;
    int64_t rows[MOST_BLOCK_DEPTH], stride = plan->of.b_column_stride, panel = loops->panel_width;
    block->b_step = panel;
    if (plan->b_source == B_PACKED) {
        block->b = operands->b + n * plan->size.depth + k * panel;
        block->b_panel = plan->size.depth * panel;
        bool is_last = k + block->depth == plan->size.depth;
        block->wanted_next = block->b + (is_last ? -k : block->depth) * panel;
    } else if (plan->b_source == B_IN_PLACE) {
        block->b_step = plan->b_step;
        block->b = operands->b + k * block->b_step + n;
        block->b_panel = panel;
    } else {
        extent_offsets(&plan->of.depth, OPERAND_B, k, block->depth, rows);
        plan->cpu->isa->pack->pack_b(
            (float *)operands->scratch,
            &(Unpacked){operands->b + n * stride, rows, block->depth, block->columns, stride});
        block->b = (const float *)operands->scratch;
        block->b_panel = block->depth * panel;
    }
}

static bool is_in_fours(const int64_t *steps, int64_t count) {
    for (int64_t k = 0; k + 3 < count; k += 4)
        if (steps[k + 1] != steps[k] + 1 || steps[k + 2] != steps[k] + 2 ||
            steps[k + 3] != steps[k] + 3)
            return false;
    return true;
}

// `operands` are those of one matrix of the batch, with one thread's scratch memory.
static void run_share(const ContractionPlan *plan, const Operands *operands, Share share) {
    int64_t a_steps[MOST_BLOCK_DEPTH], k = share.depth.first;
    do { // once even with no depth, to write the bias
        int64_t depth = min_i64(plan->block.depth, share.depth.end - k);
        extent_offsets(&plan->of.depth, OPERAND_A, k, depth, a_steps);
        for (int64_t n = share.columns.first; n < share.columns.end; n += plan->block.columns) {
            Block block = {
                .columns = min_i64(plan->block.columns, share.columns.end - n),
                .depth = depth,
                .a = operands->a,
                .a_steps = a_steps,
                .c = operands->c + n,
                .bias = operands->bias ? operands->bias + n : NULL,
                .a_in_fours = is_in_fours(a_steps, depth),
                .accumulate = operands->adds || k > share.depth.first,
            };
            find_b(plan, operands, k, n, &block);
            run_rows(plan, block, share.rows, (float *)(operands->scratch + plan->packed_a_offset));
        }
        k += depth;
    } while (k < share.depth.end);
}

// With B packed, all the depth of some rows comes before the next rows, whose C is then written to
// memory once.
static void run_bands(const ContractionPlan *plan, const Operands *operands, Share share) {
    Range rows = share.rows;
    bool whole = plan->b_source != B_PACKED || plan->block.depth >= plan->size.depth;
    int64_t band = whole ? plan->size.rows : plan->block.rows;
    for (int64_t row = rows.first; row < rows.end; row += band) {
        share.rows = (Range){row, min_i64(row + band, rows.end)};
        run_share(plan, operands, share);
    }
}

// Takes the next digit of `*part`, and returns that share of `count`, cut at multiples of `unit`.
static Range take_share(int *part, int64_t parts, int64_t count, int64_t unit) {
    Range units = share_of(ceil_div(count, unit), *part % parts, parts);
    *part /= (int)parts;
    return (Range){units.first * unit, min_i64(units.end * unit, count)};
}

static int64_t batch_offset(const Contraction *of, int operand, int64_t index) {
    int64_t offset = 0;
    extent_offsets(&of->batch, operand, index, 1, &offset);
    return offset + of->offsets[operand];
}

static int64_t packed_matrix_floats(const Cpu *cpu, const Contraction *of) {
    return round_up(of->columns, cpu->isa->matrix->panel_width) * extent_count(&of->depth);
}

static void run_part(void *context, int part, int parts) {
    const Product *product = context;
    const ContractionPlan *plan = product->plan;
    const Contraction *of = &plan->of;
    int64_t depth_part = part % plan->parts.depth;
    Share share;
    share.depth = take_share(&part, plan->parts.depth, plan->size.depth, 1);
    share.columns = take_share(&part, plan->parts.columns, plan->size.columns,
                               plan->cpu->isa->matrix->panel_width);
    share.rows = take_share(&part, plan->parts.rows, plan->size.rows, 2);
    Range batch = take_share(&part, plan->parts.batch, plan->size.batch, 1);
    for (int64_t i = batch.first; i < batch.end; i++) {
        Operands own = product->operands;
        own.a += batch_offset(of, OPERAND_A, i);
        own.b +=
            of->b_packed ? i * packed_matrix_floats(plan->cpu, of) : batch_offset(of, OPERAND_B, i);
        own.c = copy_of_c(product, depth_part) + batch_offset(of, OPERAND_C, i);
        own.bias = own.bias && !depth_part ? own.bias + i * of->bias_batch_stride : NULL;
        own.scratch += cpu_thread(plan->cpu) * plan->thread_bytes;
        own.adds &= !depth_part;
        run_bands(plan, &own, share);
    }
}

static void sum_copies(void *context, int part, int parts) {
    const Product *product = context;
    Range range = share_of(c_count(product->plan), part, parts);
    for (int64_t i = 1; i < product->plan->parts.depth; i++)
        add_floats(product->plan->cpu, product->operands.c + range.first,
                   copy_of_c(product, i) + range.first, range.end - range.first);
}

void contraction_run(const ContractionPlan *plan, Operands operands) {
    Product product = {plan, operands};
    const Cpu *cpu = plan->cpu;
    pool_run(cpu->pool, plan->part_count, run_part, &product);
    if (plan->parts.depth > 1)
        pool_run(cpu->pool, parts_for(cpu, c_count(plan), c_count(plan) * plan->parts.depth / 4),
                 sum_copies, &product);
}

const Op op_pack = {"pack", OP_BUILT_IN};

int64_t contraction_packed_floats(const Cpu *cpu, const Contraction *contraction) {
    return extent_count(&contraction->batch) * packed_matrix_floats(cpu, contraction);
}

typedef struct {
    const Cpu *cpu;
    const Contraction *of;
    const float *b;
    float *to;
    int64_t stretches, panels, tasks;
} Packing;

enum { STRETCH = 256 }; // of the depth

static void pack_part(void *context, int part, int parts) {
    const Packing *packing = context;
    const Contraction *of = packing->of;
    const MatrixLoops *loops = packing->cpu->isa->matrix;
    int64_t rows[STRETCH], depth = extent_count(&of->depth), width = loops->panel_width;
    Range tasks = share_of(packing->tasks, part, parts);
    for (int64_t task = tasks.first; task < tasks.end; task++) {
        int64_t panel = task / packing->stretches, k = task % packing->stretches * STRETCH;
        int64_t n = panel % packing->panels * width;
        Unpacked from = {packing->b + batch_offset(of, OPERAND_B, panel / packing->panels) +
                             n * of->b_column_stride,
                         rows, min_i64(STRETCH, depth - k), min_i64(width, of->columns - n),
                         of->b_column_stride};
        extent_offsets(&of->depth, OPERAND_B, k, from.depth, rows);
        packing->cpu->isa->pack->pack_b(packing->to + (panel * depth + k) * width, &from);
    }
}

void contraction_pack(const Cpu *cpu, const Contraction *contraction, const float *b, float *to) {
    Packing packing = {cpu,
                       contraction,
                       b,
                       to,
                       ceil_div(extent_count(&contraction->depth), STRETCH),
                       ceil_div(contraction->columns, cpu->isa->matrix->panel_width)};
    packing.tasks = extent_count(&contraction->batch) * packing.panels * packing.stretches;
    pool_run(cpu->pool, parts_for(cpu, packing.tasks, contraction_packed_floats(cpu, contraction)),
             pack_part, &packing);
}
