// The tuned CPU back end. It takes the best instruction set that the processor has, or the one
// that KILN_ISA names.
#pragma once

#include "core/compile/device.h"

extern const Backend cpu_backend;

// The instruction sets that this build can run here, best first.
StringList cpu_instruction_sets(Arena *arena);
// OpenBLAS's version and kernel family, or NULL if it is not installed.
const char *cpu_blas_description(Arena *arena);
