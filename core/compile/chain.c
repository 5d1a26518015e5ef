// Makes one instruction of a chain's links, and cuts them down to one piece.
#include "core/compile/chain.h"

#include "core/compile/passes.h"

const Op op_chain = {"chain", OP_BUILT_IN, sizeof(Chain)};

// What a chain's links do with a buffer.
typedef struct {
    Buffer *buffer;
    int uses;
    bool written, summed;
    int operand; // of the chain, or INSIDE
} Use;

typedef LIST(Use) UseList;

static int find_use(Arena *arena, UseList *uses, Buffer *buffer) {
    for (int i = uses->count - 1; i >= 0; i--)
        if (uses->items[i].buffer == buffer) return i;
    PUSH(arena, uses, (Use){buffer, .operand = INSIDE});
    return uses->count - 1;
}

// Leaves each link's `operands` as indices of the uses.
static UseList gather_uses(Arena *arena, const Chain *chain) {
    UseList uses = {0};
    PUSH(arena, &uses, (Use){NULL, .operand = INSIDE}); // for inputs that are left out
    for (int i = 0; i < chain->links.count; i++) {
        Link *link = &chain->links.items[i];
        link->operands = NEW_ARRAY(arena, int, operand_count(&link->instruction));
        for (int j = 0; j < operand_count(&link->instruction); j++) {
            link->operands[j] = find_use(arena, &uses, link->instruction.locations[j].buffer);
            Use *use = &uses.items[link->operands[j]];
            use->uses++;
            use->written |= j >= link->instruction.input_count;
            use->summed |= link_sums(link, j);
        }
    }
    return uses;
}

static bool escapes(const Use *use) {
    return use->buffer && (use->buffer->variable || use->summed || use->uses < use->buffer->uses);
}

Instruction chain_close(Arena *arena, Chain chain) {
    UseList uses = gather_uses(arena, &chain);
    Instruction whole = {&op_chain, arena_copy(arena, &chain, sizeof chain),
                         .views = NEW_ARRAY(arena, View, uses.count),
                         .locations = NEW_ARRAY(arena, Location, uses.count)};
    for (int results = 0; results < 2; results++) {
        for (Use *use = uses.items; use < uses.items + uses.count; use++) {
            if (use->written != results || !escapes(use)) continue;
            use->operand = operand_count(&whole);
            whole.views[use->operand] = view_of_array((Array){DTYPE_U8, SHAPE(use->buffer->bytes)});
            whole.locations[use->operand].buffer = use->buffer;
            ++*(results ? &whole.result_count : &whole.input_count);
        }
    }
    for (const Link *link = chain.links.items; link < chain.links.items + chain.links.count; link++)
        for (int j = 0; j < operand_count(&link->instruction); j++)
            link->operands[j] = uses.items[link->operands[j]].operand;
    return whole;
}

typedef struct {
    const Buffer *whole;
    Buffer *part;
} Twin;

typedef LIST(Twin) TwinList;

static Buffer *twin_of(Arena *arena, TwinList *twins, const Buffer *whole, Buffer fresh) {
    for (int i = twins->count - 1; i >= 0; i--)
        if (twins->items[i].whole == whole) return twins->items[i].part;
    PUSH(arena, twins, (Twin){whole, arena_copy(arena, &fresh, sizeof fresh)});
    return twins->items[twins->count - 1].part;
}

Schedule chain_piece(Arena *arena, const Instruction *instruction, int64_t units) {
    const Chain *chain = instruction->attributes;
    Schedule piece = {0};
    TwinList twins = {0};
    for (int i = 0; i < chain->links.count; i++) {
        const Link *link = &chain->links.items[i];
        Instruction part = instruction_copy(arena, &link->instruction);
        for (int j = 0; j < operand_count(&part); j++) {
            const Buffer *whole = part.locations[j].buffer;
            if (!whole) continue;
            if (link->axes[j] != UNCUT)
                part.views[j].shape.dims[link->axes[j]] = link->rows / chain->units * units;
            bool outside = link->operands[j] != INSIDE;
            if (outside) whole = instruction->locations[link->operands[j]].buffer;
            Buffer fresh = {.bytes = whole->bytes / chain->units * units, .outside = outside};
            part.locations[j].buffer = twin_of(arena, &twins, whole, fresh);
        }
        PUSH(arena, &piece, part);
    }
    pass_reuse_inputs(piece);
    return piece;
}

int64_t chain_plan_piece(Schedule piece) {
    return round_up(pass_plan_memory(piece, true), BUFFER_ALIGNMENT);
}

// Both are cut at the same fractions, so it is enough that each piece has read before it writes.
bool chain_can_overwrite(const Instruction *instruction, int result, const Buffer *buffer) {
    const Chain *chain = instruction->attributes;
    const Link *writer = NULL;
    int written = 0;
    for (int i = 0; i < chain->links.count; i++) {
        const Link *link = &chain->links.items[i];
        for (int j = operand_count(&link->instruction) - 1; j >= 0; j--) {
            int operand = link->operands[j];
            if (operand == result && !writer) {
                writer = link;
                written = j;
            }
            if (operand == INSIDE || instruction->locations[operand].buffer != buffer) continue;
            if (!link_stride(link, j) || operand >= instruction->input_count) return false;
            const Buffer *read = link->instruction.locations[j].buffer;
            if (writer && (link != writer || !can_overwrite(&link->instruction, written, read)))
                return false;
        }
    }
    return writer && !link_sums(writer, written);
}
