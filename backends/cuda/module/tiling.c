// Chooses how a map's threads cover its shape, from the shape and the operands alone.
#include "backends/cuda/module/map.h"

enum {
    ENOUGH_BLOCKS = 1024,  // to fill the largest GPUs
    MULTIPROCESSORS = 128, // about, in those
    MOST_STAGED_THREADS = 2 * MOST_THREADS,
};

// Of values in a thread's registers; more would spill.
enum { MOST_IN_LANES = 96, MOST_LOADED = 64 };

// Turns of a thread's loop.
enum {
    LEAST_TURNS = 4,         // to be worth a thread
    LEAST_SPLIT_TURNS = 8,   // to be worth a block
    MOST_UNSPLIT_TURNS = 31, // before a second kernel is worth it
    MOST_UNROLLED = 8,
};

// Enough for the widest access to its narrowest floats, if the registers suffice.
static int choose_lanes(int64_t length, Traffic traffic) {
    int lanes = WIDEST_ACCESS / dtype_size(traffic.has_halves ? DTYPE_F16 : DTYPE_F32);
    while (lanes > 1 && (length % lanes || lanes * traffic.operands > MOST_IN_LANES))
        lanes /= 2;
    return lanes;
}

// The turns whose loads fit in the registers. With lanes across the rows, the rest needs some too.
static int64_t room_for_turns(const Tiling *tiling, Traffic traffic) {
    int others = reduces_last_axis(tiling) ? 0 : traffic.operands - traffic.streams;
    int64_t room = (MOST_LOADED / tiling->lanes - others) / max_i64(traffic.streams, 1);
    return max_i64(min_i64(room, MOST_UNROLLED), 1);
}

// A row takes a warp, or more if that would take many turns. One with stages is best held in
// registers. If it is too long for that, large blocks keep few under way, and so in the cache.
static void tile_dense_rows(Tiling *tiling, Traffic traffic, bool is_staged) {
    int64_t turns = is_staged ? min_i64(LEAST_TURNS, room_for_turns(tiling, traffic)) : LEAST_TURNS;
    int64_t worthwhile = ceil_div(tiling->reduced_count, turns);
    tiling->along = power_of_two_for(max_i64(worthwhile, min_i64(tiling->reduced_count, WARP)),
                                     is_staged ? MOST_STAGED_THREADS : MOST_THREADS);
    tiling->across =
        power_of_two_for(tiling->kept_count / MULTIPROCESSORS, MOST_THREADS / tiling->along);
}

// Neighbouring threads take neighbouring rows: a cache line's worth, or a sector's if the tensor is
// so small that this would leave few blocks.
static void tile_strided_rows(Tiling *tiling) {
    enum { LINE = 128, SECTOR = 32, SMALL = 1 << 16 };
    int least_across = (shape_count(tiling->shape) < SMALL ? SECTOR : LINE) / WIDEST_ACCESS;
    int64_t worthwhile = ceil_div(tiling->reduced_count, LEAST_TURNS);
    tiling->along = power_of_two_for(
        worthwhile, MOST_THREADS / power_of_two_for(tiling->kept_count, least_across));
    tiling->across = power_of_two_for(tiling->kept_count, MOST_THREADS / tiling->along);
}

static int64_t choose_splits(const Tiling *tiling) {
    int64_t blocks = max_i64(ceil_div(tiling->kept_count, tiling->across), 1);
    int64_t turns = ceil_div(tiling->reduced_count, tiling->along);
    if (turns <= MOST_UNSPLIT_TURNS) return 1;
    return max_i64(min_i64(ENOUGH_BLOCKS / blocks, turns / LEAST_SPLIT_TURNS), 1);
}

// As many turns as the registers hold, evened out over the rounds that this takes.
static int choose_unrolling(const Tiling *tiling, Traffic traffic) {
    int64_t turns = ceil_div(tiling->reduced_count, tiling->along * tiling->splits);
    return (int)ceil_div(turns, ceil_div(turns, room_for_turns(tiling, traffic)));
}

Tiling tiling_choose(Shape shape, unsigned reduced, Traffic traffic, bool is_staged) {
    int64_t *last = &shape.dims[shape.rank - 1];
    int lanes = choose_lanes(*last, traffic);
    *last /= lanes;
    Tiling tiling = {shape, lanes, reduced, 1, 1};
    for (int axis = 0; axis < shape.rank; axis++)
        *(reduced >> axis & 1 ? &tiling.reduced_count : &tiling.kept_count) *= shape.dims[axis];
    if (reduces_last_axis(&tiling))
        tile_dense_rows(&tiling, traffic, is_staged);
    else
        tile_strided_rows(&tiling);
    tiling.splits = is_staged ? 1 : choose_splits(&tiling);
    tiling.unrolled = choose_unrolling(&tiling, traffic);
    return tiling;
}
