// Chooses a map's loops, and keeps its temporaries in as few tiles as it can.
#include "backends/cpu/kernels/map_code.h"

typedef struct {
    Arena *arena;
    const ElementLoops *loops;
    const Instruction *map;
    MapCode *code;
    int count;                 // of steps; the arrays are by step
    Call calls[MAX_MAP_STEPS]; // with steps for arguments; no loop for a step that needs no call
    int uses[MAX_MAP_STEPS], last_use[MAX_MAP_STEPS], slot[MAX_MAP_STEPS];
    LIST(int) free_slots;
} Builder;

static const MapStep *step_at(const Builder *builder, int step) {
    return &((const MapProgram *)builder->map->attributes)->steps.items[step];
}

// The operand that a step is stored in, or -1.
static int result_operand(const Builder *builder, int step) {
    const MapProgram *program = builder->map->attributes;
    for (int i = 0; i < program->results.count; i++)
        if (program->results.items[i] == step) return builder->map->input_count + i;
    return -1;
}

static bool choose_loops(Builder *builder) {
    for (int i = 0; i < builder->count; i++) {
        const MapStep *step = step_at(builder, i);
        if (!step->argument_count) continue;
        Call *call = &builder->calls[i];
        *call = (Call){builder->loops->element_loop(step->op),
                       builder->loops->reduction_loop(step->op), step->argument_count};
        if (!call->element && !call->reduction) return false;
        for (int j = 0; j < step->argument_count; j++)
            builder->uses[call->arguments[j] = step->arguments[j]]++;
    }
    return true;
}

// A product that only a sum or difference uses becomes part of it.
static void contract_products(Builder *builder) {
    const ElementLoops *loops = builder->loops;
    for (int i = 0; i < builder->count; i++) {
        const MapStep *sum = step_at(builder, i);
        for (int side = 0; side < 2 && (sum->op == &op_add || sum->op == &op_sub); side++) {
            int factor = sum->arguments[side];
            const MapStep *product = step_at(builder, factor);
            if (product->op != &op_mul || builder->uses[factor] != 1 ||
                result_operand(builder, factor) >= 0)
                continue;
            ElementLoop *loop = sum->op == &op_add ? loops->multiply_add
                                : side             ? loops->sub_multiply
                                                   : loops->multiply_sub;
            builder->calls[i] =
                (Call){loop,
                       NULL,
                       3,
                       {product->arguments[0], product->arguments[1], sum->arguments[!side]}};
            builder->calls[factor] = (Call){0};
            break;
        }
    }
    for (int i = 0; i < builder->count; i++)
        for (int j = 0; j < builder->calls[i].argument_count; j++)
            builder->last_use[builder->calls[i].arguments[j]] = i;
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
    for (int i = 0; i < builder->count; i++) {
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
    if (builder->calls[step].reduction)
        slot->kind = SLOT_TOTALS;
    else if (is_still_read(builder, operand, step))
        slot->kind = SLOT_STAGED;
    return operand;
}

static void emit_call(Builder *builder, int step) {
    MapCode *code = builder->code;
    Call call = builder->calls[step];
    for (int j = 0; j < call.argument_count; j++) {
        int argument = call.arguments[j], slot = call.arguments[j] = builder->slot[argument];
        Slot *source = &code->slots.items[slot];
        // Reductions read whole tiles.
        if (call.reduction && source->kind == SLOT_UNIFORM) source->kind = SLOT_LOADED;
        if (call.reduction && source->kind == SLOT_CONSTANT) {
            call.arguments[j] = add_slot(builder, (Slot){SLOT_TEMPORARY});
            PUSH(builder->arena, &code->calls,
                 (Call){
                     builder->loops->element_loop(&op_float), NULL, 1, {slot}, call.arguments[j]});
        } else if (source->kind == SLOT_TEMPORARY && builder->last_use[argument] == step) {
            builder->last_use[argument] = -1; // it may be an argument twice
            PUSH(builder->arena, &builder->free_slots, slot);
        }
    }
    call.result = builder->slot[step] = result_slot(builder, step);
    PUSH(builder->arena, &code->calls, call);
}

bool map_code_build(Arena *arena, const Isa *isa, const Instruction *map, int64_t rows,
                    int64_t columns, MapCode *code) {
    const MapProgram *program = map->attributes;
    Builder builder = {arena, isa->element, map, code, program->steps.count};
    if (!choose_loops(&builder)) return false;
    contract_products(&builder);
    for (int i = 0; i < map->input_count + map->result_count; i++)
        add_slot(&builder, (Slot){operand_kind(map, i, rows, columns)});
    for (int i = 0; i < builder.count; i++) {
        const MapStep *step = step_at(&builder, i);
        if (step->op == &op_read)
            builder.slot[i] = step->arguments[0];
        else if (step->op == &op_constant)
            builder.slot[i] = add_slot(&builder, (Slot){SLOT_CONSTANT, (float)step->constant});
        else if (builder.calls[i].argument_count)
            emit_call(&builder, i);
    }
    return true;
}
