// Most of a step treats each sample, or each token, by itself. A *chain* is a run of such
// instructions that is done one piece of the rows at a time, from its first instruction to its
// last. A piece stays in its thread's cache, threads do not wait for each other in between, and a
// value that only the chain reads is never stored whole.
//
// That one idea gives a matmul its activation and residual, a convolution its norm and pooling, and
// the last projection its cross-entropy.
#pragma once

#include "core/compile/schedule.h"

// An input that every piece reads whole, or a result that is the sum of the pieces' results. So is
// an operand whose stride along the rows is 0.
enum { UNCUT = -1 };

// How a back end can run an instruction in pieces.
typedef struct {
    int *axes;          // by operand: the axis that has the rows, or UNCUT, as it starts
    int64_t least_rows; // in a piece that is still efficient; starts as 1
} RowCut;

enum { INSIDE = -1 };

typedef struct {
    Instruction instruction; // on all the rows
    const int *axes;
    int64_t rows;
    int *operands; // by operand: the chain's operand that holds it, or INSIDE
} Link;

// The rows of every link divide into `units` equal parts, and a piece is a range of those.
typedef struct {
    LIST(Link) links;
    int64_t units;
    int64_t pieces; // as many as make one fit the cache, if the links allow that many
    int64_t most_pieces;
    // Whether each thread takes pieces of its own. Otherwise the threads share each link of each
    // piece, which spares them their own copies of large sums.
    bool parallel;
} Chain;

// Its operands are whole buffers, as bytes.
extern const Op op_chain; // Chain

// The elements from one row of the operand to the next; 0 if it is uncut.
static inline int64_t link_stride(const Link *link, int operand) {
    int axis = link->axes[operand];
    return axis == UNCUT ? 0 : link->instruction.views[operand].strides[axis];
}

static inline bool link_sums(const Link *link, int operand) {
    return operand >= link->instruction.input_count && !link_stride(link, operand);
}

// Sets the links' `operands`, and makes the instruction that stands for them all.
Instruction chain_close(Arena *arena, Chain chain);
// The links as instructions on a piece of that many units, ready for a back end to prepare. The
// buffers that are not `outside` are the piece's own.
Schedule chain_piece(Arena *arena, const Instruction *instruction, int64_t units);
// Places a prepared piece's own buffers, and returns the bytes that they take.
int64_t chain_plan_piece(Schedule piece);
// Whether result `result` of the chain may lie on its input `buffer`.
bool chain_can_overwrite(const Instruction *instruction, int result, const Buffer *buffer);
