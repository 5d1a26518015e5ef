// Prints kernels, and launches them.
#include "backends/cuda/module/kernel.h"

#include <inttypes.h>
#include <stdio.h>

Draft draft_begin(Routine *routine) {
    return (Draft){routine, {.arena = routine->scratch}};
}

const char *draft_pointer_as(Draft *draft, Operand operand, const char *type) {
    int index = 0;
    while (index < draft->operands.count && (draft->operands.items[index].slot != operand.slot ||
                                             draft->operands.items[index].offset != operand.offset))
        index++;
    if (index == draft->operands.count) PUSH(draft->body.arena, &draft->operands, operand);
    return str_format(draft->body.arena, "((%s *)p.at[%d])", type, index);
}

const char *draft_pointer(Draft *draft, Operand operand) {
    return draft_pointer_as(draft, operand, source_type(operand.view.dtype));
}

// The kernel's one parameter is the array of addresses.
static bool launch_kernel(Gpu *gpu, const void *work, void **addresses, Error *error) {
    const Kernel *kernel = work;
    void *parameters[] = {addresses};
    return DRIVER(error, cuLaunchKernel, kernel->function, kernel->blocks, 1, 1, kernel->threads, 1,
                  1, 0, gpu->stream, parameters, NULL);
}

Kernel *part_kernel(const Part *part) {
    return part->launch == launch_kernel ? part->work : NULL;
}

void draft_end(Draft *draft, int64_t blocks, int threads) {
    if (!blocks) return;
    Routine *routine = draft->routine;
    Gpu *gpu = routine->gpu;
    const char *key = str_format(routine->scratch, "%d, %d) { // %" PRId64 " blocks\n%s}\n",
                                 threads, draft->operands.count, blocks, text_string(&draft->body));
    Kernel *kernel = gpu_recall(gpu, key);
    if (!kernel) {
        const char *name =
            str_format(gpu->arena, "%s_%016" PRIx64, routine->instruction->op->name, str_hash(key));
        kernel = gpu_keep(gpu, key, NEW(gpu->arena, Kernel));
        *kernel = (Kernel){name, str_format(gpu->arena, "\nKERNEL(%s, %s", name, key),
                           (unsigned)blocks, (unsigned)threads};
    }
    routine_add(routine, launch_kernel, kernel, draft->operands);
}

void draft_end_for_each(Draft *draft, int64_t count) {
    Text body = {.arena = draft->body.arena};
    text_printf(&body, "const Long i = thread_number();\nif (i >= %" PRId64 ") return;\n%s\n",
                count, text_string(&draft->body));
    draft->body = body;
    int threads = power_of_two_for(count, MOST_THREADS);
    draft_end(draft, ceil_div(count, threads), threads);
}

const char *source_type(DType dtype) {
    static const char *const names[DTYPE_COUNT] = {
        [DTYPE_F32] = "float",
        [DTYPE_F64] = "double",
        [DTYPE_F16] = "float16",
        [DTYPE_BF16] = "bfloat16",
        [DTYPE_I8] = "signed char",
        [DTYPE_I16] = "short",
        [DTYPE_I32] = "int",
        [DTYPE_I64] = "Long",
        [DTYPE_U8] = "unsigned char",
        [DTYPE_U16] = "unsigned short",
        [DTYPE_U32] = "unsigned",
        [DTYPE_U64] = "Bits64",
        [DTYPE_BOOL] = "unsigned char",
    };
    return names[dtype];
}

ShortText source_float(double value) {
    float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    ShortText text;
    snprintf(text.text, sizeof text.text, "__uint_as_float(0x%" PRIx32 "U)", bits);
    return text;
}

int power_of_two_for(int64_t count, int most) {
    int power = 1;
    while (power < count && power < most)
        power *= 2;
    return power;
}
