// One library that stands in for the driver, NVRTC, cuBLASLt, cuDNN, NCCL and NVML, so that the
// shipped host code and kernels run without a GPU. It is strict: what a GPU would punish now and
// then, it punishes every time, by ending the process. It calls on core/ in the program that loads
// it.
//
// STAND_IN lists words, with commas, that change it:
//   gpus=N, capability=N, driver=N, cudnn=N   what it reports, in place of 1, 90 and the headers'
//   memory=BYTES     larger allocations fail, though it reports more as free
//   no_algorithm, no_epilogue        cuBLASLt has none at all, or none with a bias
//   no_plan, no_first_plan           cuDNN has none at all, or only as a fallback
//   broken=TEXT      kernels that hold the text do not compile
//   no_capture       a capture ends in an error
//   no_nvml          NVML does not start
//   mig              the GPU is an instance of MIG, which has no figure for its use
//   counts           prints how many launches, graphs, waits and uploaded bytes there were
//   real=FOLDER      the NVRTC there compiles too, and the cuDNN there makes the plans
//   dry              nothing is computed, and whatever is read back is 1
#pragma once

#include "backends/cuda/module/headers.h"
#include "core/graph/view.h"

// The text after the word's `=`, up to the end of STAND_IN; NULL if the word is not there.
const char *option(const char *word);
int64_t option_number(const char *word, int64_t usual);
// The function of a real library; NULL without `real`.
void *real_function(const char *library, const char *name);
#define REAL(library, name) ((__typeof__(name) *)real_function(library, #name))

#define REQUIRE(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))
_Noreturn void violation(const char *format, ...) PRINTF_LIKE(1);

// memory.c. The host cannot read a GPU's address. This gives one that it can, if the bytes lie in
// one allocation.
void *reach(const void *address, int64_t bytes);
bool is_on_gpu(const void *address);
// A view of the GPU's memory as floats with the same strides, and the way back.
View floats_from(Arena *arena, View remote);
void floats_to(View remote, const View *floats);
// Rounds them as a tensor core does.
void floats_to_tf32(const View *floats);

// streams.c. Work is put off until someone waits for it. It gets a copy of the arguments.
typedef void Work(void *arguments);
CUresult enqueue(CUstream stream, Work *work, const void *arguments, size_t size);
// The same for work that all ranks must do at the same point, which is when its stream is waited
// for.
CUresult enqueue_collective(CUstream stream, Work *work, const void *arguments, size_t size);
// For calls that would void a capture.
void forbid_capture(const char *call);
// Counts an event for `counts`.
typedef enum {
    COUNT_LAUNCHES,
    COUNT_GRAPHS,
    COUNT_WAITS,
    COUNT_UPLOADED,
    COUNT_COMPILES,
    COUNTERS
} Counter;
void count_up(Counter counter, int64_t amount);
