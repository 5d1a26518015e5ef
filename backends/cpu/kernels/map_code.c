// Chooses a map's loops, and keeps its temporaries in as few tiles as it can.
#include "backends/cpu/kernels/map_code.h"

typedef struct {
    Arena *arena;
    const Isa *isa;
    const Instruction *map;
    MapCode *code;
    MapProgram program;
    // By step.
    Call calls[MAX_MAP_STEPS]; // with steps for arguments; no loop for a step that needs no call
    int last_use[MAX_MAP_STEPS], slot[MAX_MAP_STEPS];
    LIST(int) free_slots;
} Builder;

static const MapStep *step_at(const Builder *builder, int step) {
    return &builder->program.steps.items[step];
}

// The operand that a step is stored in, or -1.
static int result_operand(const Builder *builder, int step) {
    for (int i = 0; i < builder->program.results.count; i++)
        if (builder->program.results.items[i] == step) return builder->map->input_count + i;
    return -1;
}

static int input_of(const Builder *builder, int step) {
    return step_at(builder, step)->op == &op_read ? step_at(builder, step)->arguments[0] : -1;
}

// A map whose results are all where(flag, new, what is there already), as an optimizer's are, need
// not run without the flag, and need not choose with it. Returns the flag's input, or -1.
static int hoist_guard(Builder *builder) {
    const Instruction *map = builder->map;
    int guard = -1, *chosen = NEW_ARRAY(builder->arena, int, map->result_count);
    for (int i = 0; i < map->result_count; i++) {
        const MapStep *where = step_at(builder, builder->program.results.items[i]);
        if (where->op != &op_where) return -1;
        int flag = input_of(builder, where->arguments[0]),
            old = input_of(builder, where->arguments[2]);
        chosen[i] = where->arguments[1];
        if (flag < 0 || (i && flag != guard) || view_span(&map->views[flag]) != 1 || old < 0 ||
            !operands_overlap(map, old, map->input_count + i) ||
            !step_at(builder, chosen[i])->argument_count)
            return -1;
        for (int j = 0; j < i; j++)
            if (chosen[j] == chosen[i]) return -1;
        guard = flag;
    }
    builder->program.results.items = chosen;
    return guard;
}

// From the results back, so that steps which nothing wants get no call.
static void choose_loops(Builder *builder) {
    bool wanted[MAX_MAP_STEPS] = {0};
    for (int i = 0; i < builder->program.results.count; i++)
        wanted[builder->program.results.items[i]] = true;
    for (int i = builder->program.steps.count - 1; i >= 0; i--) {
        if (!wanted[i] || !step_at(builder, i)->argument_count) continue;
        Call call = builder->calls[i] = map_match(builder->isa, &builder->program, i, wanted);
        for (int j = 0; j < call.loop->arity; j++) {
            if (!builder->last_use[call.arguments[j]]) builder->last_use[call.arguments[j]] = i;
            wanted[call.arguments[j]] = true;
        }
    }
}

static SlotKind operand_kind(const Instruction *map, int operand, int64_t rows, int64_t columns) {
    const View *view = &map->views[operand];
    const int64_t *strides = view->strides + view->shape.rank - 2;
    if (view->dtype == DTYPE_F32 && (columns == 1 || strides[1] == 1) &&
        (rows == 1 || strides[0] == columns))
        return SLOT_DIRECT;
    if (operand >= map->input_count) return SLOT_STAGED;
    return strides[1] == 0 && (rows == 1 || strides[0] == 0) ? SLOT_UNIFORM : SLOT_LOADED;
}

static int add_slot(Builder *builder, Slot slot) {
    PUSH(builder->arena, &builder->code->slots, slot);
    return builder->code->slots.count - 1;
}

// Whether writing the operand at this step would destroy an input that a later step reads.
static bool is_still_read(const Builder *builder, int operand, int step) {
    for (int i = 0; i < builder->program.steps.count; i++) {
        const MapStep *read = step_at(builder, i);
        if (read->op == &op_read && builder->last_use[i] > step &&
            operands_overlap(builder->map, read->arguments[0], operand))
            return true;
    }
    return false;
}

static int result_slot(Builder *builder, int step) {
    int operand = result_operand(builder, step);
    if (operand < 0 && builder->free_slots.count)
        return builder->free_slots.items[--builder->free_slots.count];
    if (operand < 0) return add_slot(builder, (Slot){SLOT_TEMPORARY});
    Slot *slot = &builder->code->slots.items[operand];
    if (builder->calls[step].loop->reduction)
        slot->kind = SLOT_TOTALS;
    else if (is_still_read(builder, operand, step))
        slot->kind = SLOT_STAGED;
    return operand;
}

static void emit_call(Builder *builder, int step) {
    MapCode *code = builder->code;
    Call call = builder->calls[step];
    for (int j = 0; j < call.loop->arity; j++) {
        int argument = call.arguments[j], slot = call.arguments[j] = builder->slot[argument];
        if (code->slots.items[slot].kind == SLOT_TEMPORARY && builder->last_use[argument] == step) {
            builder->last_use[argument] = -1; // it may be an argument twice
            PUSH(builder->arena, &builder->free_slots, slot);
        }
    }
    call.result = builder->slot[step] = result_slot(builder, step);
    PUSH(builder->arena, &code->calls, call);
}

bool map_code_has_loops(const Isa *isa, const MapProgram *program) {
    bool wanted[MAX_MAP_STEPS] = {0};
    for (int i = 0; i < program->steps.count; i++)
        if (program->steps.items[i].argument_count && !map_match(isa, program, i, wanted).loop)
            return false;
    return true;
}

void map_code_build(Arena *arena, const Isa *isa, const Instruction *map, int64_t rows,
                    int64_t columns, MapCode *code) {
    const MapProgram *program = map->attributes;
    Builder builder = {arena, isa, map, code, *program};
    code->guard = hoist_guard(&builder);
    choose_loops(&builder);
    for (int i = 0; i < map->input_count + map->result_count; i++)
        add_slot(&builder, (Slot){operand_kind(map, i, rows, columns)});
    for (int i = 0; i < program->steps.count; i++) {
        const MapStep *step = step_at(&builder, i);
        if (step->op == &op_read)
            builder.slot[i] = step->arguments[0];
        else if (step->op == &op_constant)
            builder.slot[i] = add_slot(&builder, (Slot){SLOT_CONSTANT, (float)step->constant});
        else if (builder.calls[i].loop)
            emit_call(&builder, i);
    }
}
