// kiln's own kernels. Each is printed as CUDA C++ for one set of shapes, and calls on ../kernels/.
#pragma once

#include "backends/cuda/module/routine.h"

enum { WARP = 32, MOST_THREADS = 256 }; // as in common.cuh

typedef struct {
    const char *name, *source;
    unsigned blocks, threads;
    enum { KERNEL_NEW, KERNEL_QUEUED, KERNEL_READY, KERNEL_BROKEN } state;
    CUfunction function;
} Kernel;

typedef LIST(Kernel *) KernelList;

// A kernel that is being printed.
typedef struct {
    Routine *routine;
    Text body;
    OperandList operands;
} Draft;

Draft draft_begin(Routine *routine);
// Makes the operand a parameter, and returns the expression of its pointer.
const char *draft_pointer(Draft *draft, Operand operand);
// The same as a pointer to another type.
const char *draft_pointer_as(Draft *draft, Operand operand, const char *type);
// Adds the kernel to the routine. Equal ones are compiled once.
void draft_end(Draft *draft, int64_t blocks, int threads);
// The same with a thread for each `i` below `count`.
void draft_end_for_each(Draft *draft, int64_t count);

// The type's name in kernels.
const char *source_type(DType dtype);
// An expression that has exactly the float32 nearest to the value.
ShortText source_float(double value);
// The least power of two that is at least `count`, or else `most`.
int power_of_two_for(int64_t count, int most);

// NULL if a library runs the part.
Kernel *part_kernel(const Part *part);

// compiler.c: leaves each kernel ready or broken.
void kernels_compile(Gpu *gpu, KernelList kernels);

// images.c: the initialisers of `Images` and `Window` in images.cuh.
const char *source_images(Draft *draft, Operand operand);
const char *source_window(Draft *draft, int64_t taps, int stride, int dilation, int padding);
