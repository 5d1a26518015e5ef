// Finds out which instruction sets the processor has.
#include "backends/cpu/isa.h"

#include "backends/cpu/cpu.h"

#include <stdlib.h>

static bool always(void) {
    return true;
}

DEFINE_ISA(baseline, always, 32 * 32);

#ifdef __x86_64__
static bool has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}

DEFINE_ISA(avx2, has_avx2, INT64_MAX);
DEFINE_ISA(avx512, has_avx512, INT64_MAX);

static const Isa *const isas[] = {&isa_avx512, &isa_avx2, &isa_baseline};
#elif defined(__aarch64__)
DEFINE_ISA(neon, always, INT64_MAX);

static const Isa *const isas[] = {&isa_neon, &isa_baseline};
#else
static const Isa *const isas[] = {&isa_baseline};
#endif

StringList cpu_instruction_sets(Arena *arena) {
    StringList names = {0};
    for (int i = 0; i < COUNT_OF(isas); i++)
        if (isas[i]->available()) PUSH(arena, &names, isas[i]->name);
    return names;
}

const Isa *isa_choose(Error *error) {
    const char *wanted = getenv("KILN_ISA");
    for (int i = 0; i < COUNT_OF(isas); i++)
        if (isas[i]->available() && (!wanted || !wanted[0] || str_equal(wanted, isas[i]->name)))
            return isas[i];
    Arena *arena = arena_new();
    fail(error, ERROR_CONFIG, "KILN_ISA: this processor has no instruction set named %s", wanted);
    error_hint(error, "choose from %s", str_join(arena, cpu_instruction_sets(arena), ", "));
    arena_free(arena);
    return NULL;
}
