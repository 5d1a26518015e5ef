// The one table of op cases that every back end and every gradient rule is held to.
#pragma once

#include "core/compile/device.h"
#include "core/graph/ops.h"

enum { MOST_INPUTS = 6 };

typedef enum {
    ABSENT,
    NORMAL,
    POSITIVE,
    CHANNELS_LAST, // normal, of rank 4
    FILTER,        // normal
    INDICES,       // int32 from -1 to `limit`, so some are out of range
    PIXELS,        // uint8
    HALVES,        // normal, in bfloat16
} InputKind;

typedef struct {
    InputKind kind;
    Shape shape;
    int limit;
} CaseInput;

typedef struct OpCase OpCase;
struct OpCase {
    const char *name;
    Tensor (*build)(const OpCase *, const Tensor *x);
    CaseInput inputs[MOST_INPUTS];
    // What `build` needs of these.
    Tensor (*unary)(Tensor);
    Tensor (*binary)(Tensor, Tensor);
    Tensor (*along)(Tensor, int);
    Tensor (*over)(Tensor, Axes);
    Axes axes;
    int number;
    Convolution convolution;
    Pooling pooling;
    Resizing resizing;
};

extern const OpCase op_cases[];
extern const int op_case_count;

// A case on a device: its output y, and the gradients of sum(y * weights) for fixed random weights.
typedef struct {
    Device *device;
    Plan *plan;
    Variable *inputs[MOST_INPUTS], *gradients[MOST_INPUTS]; // NULL where there is none
    Variable *output, *weights;
} Trial;

Trial trial_new(const OpCase *op_case, Device *device, bool with_gradients);
Array trial_fetch(const Trial *trial, Variable *variable);
// Asserts that the two agree within float32 rounding. `what` names the first in a failure.
void assert_close(Array got, Array want, const char *what);
// Holds the output and the gradients of the last of some runs to `want`, within the rounding of the
// device's type.
void assert_device_matches(const OpCase *op_case, const Trial *want, Device *device, int runs);
// With a tiny cache, small cases are cut into the chains and blocks that large ones are.
Backend cramped_cpu(void);
// Runs the case on every CPU instruction set, with one and several threads, and on the reference
// back end with all passes, and holds each to the reference back end with none.
void assert_back_ends_agree(const OpCase *op_case);
