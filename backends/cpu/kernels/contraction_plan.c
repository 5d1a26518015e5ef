// Cuts a contraction into boxes for the threads, and each box into blocks that fit the caches.
#include "backends/cpu/kernels/contraction.h"

#include <math.h>

enum { MOST_PACKED_COLUMNS = 256 };

static int64_t innermost_stride(const Extent *extent, int operand) {
    return extent->rank ? extent->strides[operand][extent->rank - 1] : 1;
}

static int64_t box_volume(Box box) {
    return box.batch * box.rows * box.columns * box.depth;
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
    double threads = (double)box_volume(parts);
    double packing = plan->of.b_packed ? 0.1 : plan->of.b_column_stride == 1 ? 1.4 : 1.7;
    double each = rows * columns * depth / 16 +
                  0.3 * rows * depth * ceil(columns / MOST_PACKED_COLUMNS) +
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

static int64_t even_step(const Extent *extent, int operand) {
    const int64_t *strides = extent->strides[operand];
    for (int axis = 1; axis < extent->rank; axis++)
        if (strides[axis - 1] != strides[axis] * extent->sizes[axis]) return 0;
    return innermost_stride(extent, operand);
}

// Narrow, whole rows at even steps are as good as packed.
static BSource source_of_b(const ContractionPlan *plan) {
    const Contraction *of = &plan->of;
    if (of->b_packed) return B_PACKED;
    int64_t step = plan->b_step;
    bool whole = of->b_column_stride == 1 && of->columns % plan->cpu->isa->matrix->lanes == 0;
    bool near = step <= plan->cpu->isa->matrix->panel_width || plan->size.rows <= 2 * SLIVER;
    return step && whole && near ? B_IN_PLACE : B_BY_BLOCKS;
}

static bool rows_ascend(const Extent *rows) {
    int64_t reach = 0;
    for (int axis = rows->rank - 1; axis >= 0; axis--) {
        if (rows->strides[OPERAND_A][axis] <= reach) return false;
        reach += (rows->sizes[axis] - 1) * rows->strides[OPERAND_A][axis];
    }
    return true;
}

// A block of A stays in the second-level cache while the panels of B pass by.
static void choose_blocks(ContractionPlan *plan, Box box) {
    int64_t panel = plan->cpu->isa->matrix->panel_width;
    int64_t room = plan->cpu->cache_bytes / 2 / (int64_t)sizeof(float);
    int64_t a_step = innermost_stride(&plan->of.depth, OPERAND_A);
    // Far-apart steps of A would each take a cache line, and compete for the same few sets.
    const Extent *rows = &plan->of.rows;
    bool tall = innermost_stride(rows, OPERAND_A) == 1 && rows_ascend(rows);
    plan->packs_a = tall && a_step >= 64 && box.columns > panel;
    Box *block = &plan->block;
    block->rows = even_block(box.rows, MOST_BLOCK_ROWS, SLIVER);
    block->columns = even_block(
        box.columns, plan->b_source == B_PACKED ? box.columns : MOST_PACKED_COLUMNS, panel);
    int64_t deepest =
        room / (block->rows + (plan->b_source == B_PACKED ? 2 * panel : block->columns));
    bool dense_steps = plan->packs_a || a_step < 16;
    block->depth = even_block(box.depth, min_i64(deepest, dense_steps ? MOST_BLOCK_DEPTH : 128), 4);
}

static int64_t bytes_of(int64_t floats) {
    return round_up(floats * (int64_t)sizeof(float), BUFFER_ALIGNMENT);
}

// As PackLoops has it, with an odd number of fours so that the rows fall into different sets.
static void lay_out_packed_a(ContractionPlan *plan, Arena *arena) {
    int64_t lanes = plan->cpu->isa->matrix->lanes, group = lanes / 4;
    int64_t depth = plan->packed_depth = plan->block.depth | 4;
    int64_t *rows = NEW_ARRAY(arena, int64_t, plan->block.rows),
            *steps = NEW_ARRAY(arena, int64_t, depth);
    for (int64_t m = 0; m < plan->block.rows; m++)
        rows[m] = m / group * group * depth + m % group * 4;
    for (int64_t k = 0; k < depth; k++)
        steps[k] = k / 4 * lanes + k % 4;
    plan->packed_rows = rows;
    plan->packed_steps = steps;
    plan->thread_bytes += bytes_of(round_up(plan->block.rows, lanes) * depth);
}

ContractionPlan *contraction_plan(const Cpu *cpu, Arena *arena, const Contraction *contraction) {
    ContractionPlan *plan = NEW(arena, ContractionPlan);
    *plan = (ContractionPlan){cpu, *contraction};
    const Contraction *of = &plan->of;
    plan->size = (Box){extent_count(&of->batch), extent_count(&of->rows), of->columns,
                       extent_count(&of->depth)};
    Box parts = refine_parts(plan, choose_parts(plan));
    plan->parts = parts;
    plan->part_count = (int)box_volume(parts);
    plan->b_step = even_step(&of->depth, OPERAND_B);
    plan->b_source = source_of_b(plan);
    choose_blocks(plan, largest_share(plan, parts));
    Box block = plan->block;
    if (plan->b_source == B_BY_BLOCKS)
        plan->packed_a_offset = bytes_of(block.depth * block.columns);
    plan->thread_bytes = plan->packed_a_offset;
    if (plan->packs_a) lay_out_packed_a(plan, arena);
    plan->scratch_bytes =
        cpu->threads * plan->thread_bytes + bytes_of((plan->parts.depth - 1) * c_count(plan));
    return plan;
}

int64_t contraction_least_rows(const Cpu *cpu, int64_t bytes_passed) {
    return bytes_passed <= cpu->cache_bytes / 4 ? 4 * SLIVER : 64;
}
