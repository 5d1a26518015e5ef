// Runs a map tile by tile, so that its temporaries never leave the first-level cache. A tile spans
// the last two axes: part of one long row, or several short ones.
#include "backends/cpu/kernels/map_code.h"

enum { TILE = 1024 };

// An operand's strides along the last two axes, and the size of its elements.
typedef struct {
    int64_t row, column, size;
} Steps;

typedef struct {
    Kernel kernel;
    MapCode code;
    int operand_count;
    Steps *steps;          // by operand
    int64_t height, width; // of the last two axes
    int64_t rows, columns; // of a whole tile
    int64_t row_tiles, column_tiles, tiles, totals;
    // Each part has its own scratch memory, with its own totals for each reduction.
    int64_t part_bytes, streams, cursors, *slot_offsets;
} Map;

// What one part knows about an operand.
typedef struct {
    char *plane;        // an operand's memory at the current index of the leading axes
    const char *loaded; // what its scratch tile was last filled from, as a whole tile
} Cursor;

typedef struct {
    const Map *map;
    const Job *job;
    int64_t row, column, rows, columns; // of the current tile
    Stream *streams;                    // by slot
    Cursor *cursors;                    // by operand
} Walk;

static const Op *reduction_of(const Map *map, int operand) {
    const Instruction *instruction = map->kernel.instruction;
    const MapProgram *program = instruction->attributes;
    return program->steps.items[program->results.items[operand - instruction->input_count]].op;
}

static void *slot_memory(const Job *job, int part, int slot) {
    const Map *map = (const Map *)job->kernel;
    return job->scratch + part * map->part_bytes + map->slot_offsets[slot];
}

static void start_walk(Walk *walk, int part) {
    const Map *map = walk->map;
    for (int i = 0; i < map->code.slots.count; i++) {
        Slot slot = map->code.slots.items[i];
        void *memory = slot_memory(walk->job, part, i);
        walk->streams[i] =
            (Stream){memory, slot.kind != SLOT_UNIFORM && slot.kind != SLOT_CONSTANT};
        if (slot.kind == SLOT_CONSTANT)
            map->kernel.cpu->isa->source->load(memory, &slot.constant, DTYPE_F32, 0, 0, 1,
                                               LOOP_BLOCK);
        if (slot.kind != SLOT_TOTALS) continue;
        double identity = reduction_of(map, i)->identity;
        for (int64_t j = 0, count = view_span(&map->kernel.instruction->views[i]); j < count; j++)
            ((double *)memory)[j] = identity;
    }
}

static void enter_plane(Walk *walk, int part, int64_t plane) {
    const Map *map = walk->map;
    for (int i = 0; i < map->operand_count; i++) {
        const View *view = &walk->job->views[i];
        walk->cursors[i].loaded = NULL;
        char *start = map->code.slots.items[i].kind == SLOT_TOTALS ? slot_memory(walk->job, part, i)
                                                                   : view->data;
        walk->cursors[i].plane =
            start + leading_offset(view, view->shape.rank - 2, plane) * map->steps[i].size;
    }
}

static inline char *tile_address(const Walk *walk, int operand) {
    Steps steps = walk->map->steps[operand];
    return walk->cursors[operand].plane +
           (walk->row * steps.row + walk->column * steps.column) * steps.size;
}

// A broadcast input has the same address in tile after tile, and is then loaded only once.
static void load_operands(Walk *walk) {
    const Map *map = walk->map;
    bool whole = walk->rows == map->rows && walk->columns == map->columns;
    for (int i = 0; i < map->operand_count; i++) {
        SlotKind kind = map->code.slots.items[i].kind;
        char *address = tile_address(walk, i);
        if (kind == SLOT_DIRECT || kind == SLOT_TOTALS) walk->streams[i].data = (float *)address;
        if ((kind != SLOT_LOADED && kind != SLOT_UNIFORM) || walk->cursors[i].loaded == address)
            continue;
        bool uniform = kind == SLOT_UNIFORM;
        map->kernel.cpu->isa->source->load(
            (float *)walk->streams[i].data, address, map->kernel.instruction->views[i].dtype,
            map->steps[i].row, map->steps[i].column, uniform ? 1 : walk->rows,
            uniform ? LOOP_BLOCK : walk->columns);
        walk->cursors[i].loaded = whole || uniform ? address : NULL;
    }
}

static void store_staged(const Walk *walk, int operand) {
    Steps steps = walk->map->steps[operand];
    const float *tile = walk->streams[operand].data;
    float *to = (float *)tile_address(walk, operand);
    for (int64_t row = 0; row < walk->rows; row++, tile += walk->columns, to += steps.row) {
        if (steps.column == 1)
            memcpy(to, tile, (size_t)walk->columns * sizeof *to);
        else
            for (int64_t column = 0; column < walk->columns; column++)
                to[column * steps.column] = tile[column];
    }
}

static void run_tile(Walk *walk) {
    const Map *map = walk->map;
    load_operands(walk);
    for (int i = 0; i < map->code.calls.count; i++) {
        const Call *call = &map->code.calls.items[i];
        const Stream *in = walk->streams;
        Stream x[MOST_ARGUMENTS];
        for (int j = 0; j < call->loop->arity; j++)
            x[j] = in[call->arguments[j]];
        void *out = (void *)in[call->result].data;
        if (call->loop->element) {
            call->loop->element(out, x, walk->rows * walk->columns);
        } else {
            Steps steps = map->steps[call->result];
            call->loop->reduction((Totals){out, steps.row, steps.column}, x, walk->rows,
                                  walk->columns);
        }
    }
    for (int i = map->kernel.instruction->input_count; i < map->operand_count; i++)
        if (map->code.slots.items[i].kind == SLOT_STAGED) store_staged(walk, i);
}

static void run_part(void *context, int part, int parts) {
    const Job *job = context;
    const Map *map = (const Map *)job->kernel;
    char *own = job->scratch + part * map->part_bytes;
    Walk walk = {map, job, .streams = (Stream *)(own + map->streams),
                 .cursors = (Cursor *)(own + map->cursors)};
    start_walk(&walk, part);
    Range tiles = share_of(map->tiles, part, parts);
    int64_t plane = tiles.first / map->column_tiles / map->row_tiles;
    walk.row = tiles.first / map->column_tiles % map->row_tiles * map->rows;
    walk.column = tiles.first % map->column_tiles * map->columns;
    for (int64_t tile = tiles.first; tile < tiles.end; tile++) {
        if (tile == tiles.first || (!walk.row && !walk.column)) enter_plane(&walk, part, plane++);
        walk.rows = min_i64(map->rows, map->height - walk.row);
        walk.columns = min_i64(map->columns, map->width - walk.column);
        run_tile(&walk);
        if ((walk.column += map->columns) < map->width) continue;
        walk.column = 0;
        if ((walk.row += map->rows) >= map->height) walk.row = 0;
    }
}

static void merge_totals(void *context, int part, int parts) {
    const Job *job = context;
    const Map *map = (const Map *)job->kernel;
    for (int i = map->kernel.instruction->input_count; i < map->operand_count; i++) {
        if (map->code.slots.items[i].kind != SLOT_TOTALS) continue;
        const View *result = &job->views[i];
        const Op *op = reduction_of(map, i);
        Range range = share_of(view_span(result), part, parts);
        double *totals = slot_memory(job, 0, i);
        for (int other = 1; other < map->kernel.parts; other++) {
            const double *more = slot_memory(job, other, i);
            for (int64_t j = range.first; j < range.end; j++)
                totals[j] = op == &op_sum ? totals[j] + more[j]
                                          : op->scalar((double[]){totals[j], more[j]});
        }
        float *to = result->data;
        bool adds = job->adds && link_sums(job->link, i);
        for (int64_t j = range.first; j < range.end; j++)
            to[j] = (float)(adds ? totals[j] + to[j] : totals[j]);
    }
}

static void run_map(const Job *job) {
    const Map *map = (const Map *)job->kernel;
    if (map->code.guard >= 0 && view_get(&job->views[map->code.guard], AT(0)) == 0) return;
    job_share(job, map->kernel.parts, run_part);
    if (map->totals)
        job_share(job, parts_for(job->kernel->cpu, map->totals, map->totals * map->kernel.parts),
                  merge_totals);
}

static void describe_operands(Map *map, Arena *arena) {
    const Instruction *instruction = map->kernel.instruction;
    map->operand_count = instruction->input_count + instruction->result_count;
    map->steps = NEW_ARRAY(arena, Steps, map->operand_count);
    for (int i = 0; i < map->operand_count; i++) {
        const View *view = &instruction->views[i];
        const int64_t *strides = view->strides + view->shape.rank - 2;
        SlotKind kind = map->code.slots.items[i].kind;
        map->steps[i] = (Steps){strides[0], strides[1],
                                dtype_size(kind == SLOT_TOTALS ? DTYPE_F64 : view->dtype)};
        if (kind == SLOT_TOTALS) map->totals += view_span(view);
    }
}

static int64_t slot_bytes(const Map *map, int slot) {
    switch (map->code.slots.items[slot].kind) {
    case SLOT_DIRECT: return 0;
    case SLOT_UNIFORM:
    case SLOT_CONSTANT: return LOOP_BLOCK * sizeof(float);
    case SLOT_TOTALS:
        return view_span(&map->kernel.instruction->views[slot]) * (int64_t)sizeof(double);
    default: return (map->rows * map->columns + MOST_LANES) * (int64_t)sizeof(float);
    }
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    Shape shape = instruction->views[0].shape;
    Map *map = NEW(arena, Map);
    *map = (Map){{run_map, cpu, instruction},
                 .height = shape.dims[shape.rank - 2],
                 .width = shape.dims[shape.rank - 1]};
    map->columns =
        min_i64(map->width, round_up(ceil_div(map->width, ceil_div(map->width, TILE)), LOOP_BLOCK));
    map->rows = map->columns < map->width ? 1 : min_i64(TILE / map->columns, map->height);
    map->row_tiles = ceil_div(map->height, map->rows);
    map->column_tiles = ceil_div(map->width, map->columns);
    int64_t count = shape_count(shape);
    map->tiles = count / (map->height * map->width) * map->row_tiles * map->column_tiles;
    map_code_build(arena, cpu->isa, instruction, map->rows, map->columns, &map->code);
    describe_operands(map, arena);

    // More parts than there are elements per total would spend their time on the totals.
    int64_t most_parts = min_i64(map->tiles, count / (map->totals + 1));
    map->kernel.parts =
        parts_for(cpu, most_parts, count * (map->code.calls.count + map->operand_count) / 8);
    map->slot_offsets = NEW_ARRAY(arena, int64_t, map->code.slots.count);
    for (int i = 0; i < map->code.slots.count; i++)
        map->slot_offsets[i] = reserve_scratch(instruction, slot_bytes(map, i));
    map->streams = reserve_scratch(instruction, map->code.slots.count * (int64_t)sizeof(Stream));
    map->cursors = reserve_scratch(instruction, map->operand_count * (int64_t)sizeof(Cursor));
    map->part_bytes = instruction->scratch.bytes;
    instruction->scratch.bytes *= map->kernel.parts;
    return &map->kernel;
}

static bool adopt(const Cpu *cpu, Arena *arena, Instruction instruction, Schedule *to) {
    if (!map_code_has_loops(cpu->isa, instruction.attributes)) return false;
    PUSH(arena, to, instruction);
    return true;
}

// Along the outermost axis, unless a maximum is taken over it.
static void cut_map(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    const MapProgram *program = instruction->attributes;
    int axis = instruction->views[0].shape.dims[0] == 1;
    for (int i = 0; i < instruction->result_count; i++)
        if (instruction_results(instruction)[i].strides[axis] == 0 &&
            program->steps.items[program->results.items[i]].op != &op_sum)
            return;
    for (int i = 0; i < operand_count(instruction); i++)
        cut->axes[i] = axis;
}

const Method map_method = {adopt, cut_map, prepare};
