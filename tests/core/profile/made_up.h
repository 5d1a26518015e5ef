// Instructions and recordings with round numbers, for the profiler's tests.
#pragma once

#include "core/compile/timeline.h"
#include "core/profile/recording.h"

// On dense float32 operands, of which the last is the result.
Instruction *made_up_instruction(const Op *op, Place place, const Shape *shapes, int count);

// Steps 4 and 5 on two threads, ten seconds each and one apart. Each waits a second for its data,
// and runs these, whose spans are stored out of order:
//   1 to 2   a private op of layer b, on all threads
//   2 to 6   a matmul of layer b with 600 FLOPs: 3/4 on thread 0, and 1/4 on thread 1 until 4
//   5 to 7   the same in layer a, whole, on thread 1
//   7 to 9   a's gradient, with 600 FLOPs, on all threads
Recording *made_up_recording(void);
