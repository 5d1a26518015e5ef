// NVRTC: g++ makes a shared library of the kernels, which passes for their binary after its size.
#include "core/base/file.h"
#include "tests/cuda/stand_in/stand_in.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NVRTC(name) REAL("libnvrtc.so", name)
#define KERNEL_START "\nKERNEL("

// A misaligned load faults on a GPU.
#define COMPILER                                                                                  \
    "g++ -x c++ -std=c++17 -O0 -w -pipe -shared -fPIC -nostdlib -fno-exceptions -fno-gnu-unique " \
    "-fvisibility=hidden -fsanitize=alignment -fsanitize-undefined-trap-on-error "                \
    "-include " PRELUDE

struct _nvrtcProgram {
    Arena *arena;
    const char *source, *log;
    Bytes binary;
};

// No real one has this version, so the two never share a cached binary.
nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = CUDA_VERSION / 1000;
    *minor = 96 + (option("dry") != NULL) + 2 * (option("broken") != NULL);
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult status) {
    return "NVRTC_ERROR_COMPILATION";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name,
                               int count, const char *const *headers, const char *const *names) {
    Arena *arena = arena_new();
    *program = NEW(arena, struct _nvrtcProgram);
    **program = (struct _nvrtcProgram){arena, str_copy(arena, source), ""};
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    arena_free((*program)->arena);
    *program = NULL;
    return NVRTC_SUCCESS;
}

static void compile_for_real(nvrtcProgram own, int count, const char *const *options) {
    const char **words = NEW_ARRAY(own->arena, const char *, count + 1);
    memcpy(words, options, (size_t)count * sizeof *words);
    words[count] = "-Xptxas=-v";
    nvrtcProgram program;
    size_t size;
    NVRTC(nvrtcCreateProgram)(&program, own->source, "kiln.cu", 0, NULL, NULL);
    nvrtcResult status = NVRTC(nvrtcCompileProgram)(program, count + 1, words);
    NVRTC(nvrtcGetProgramLogSize)(program, &size);
    char *log = arena_alloc(own->arena, size);
    NVRTC(nvrtcGetProgramLog)(program, log);
    NVRTC(nvrtcDestroyProgram)(&program);
    REQUIRE(status == NVRTC_SUCCESS && strstr(log, " bytes spill "), "the real NVRTC says:\n%s",
            log);
    for (const char *at = log; (at = strstr(at + 1, " bytes spill "));)
        REQUIRE(str_starts_with(at - 2, " 0"), "a kernel spills registers:\n%s", log);
}

static bool compile_with_gxx(nvrtcProgram program) {
    Arena *arena = program->arena;
    Text source = {.arena = arena};
    text_append(&source, program->source);
    for (const char *at = program->source; (at = strstr(at, KERNEL_START));) {
        at += strlen(KERNEL_START);
        text_printf(&source, "ENTRY(%.*s)\n", (int)strcspn(at, ")"), at);
    }
    const char *temporary = getenv("TMPDIR");
    char *output = path_join(arena, temporary ? temporary : "/tmp", "kiln-kernels-XXXXXX");
    close(mkstemp(output));
    FILE *compiler = popen(str_format(arena, COMPILER " - -o '%s'", output), "we");
    bool is_made = compiler && fputs(source.data, compiler) >= 0 && pclose(compiler) == 0 &&
                   file_read(arena, output, &program->binary, NEW(arena, Error));
    unlink(output);
    return is_made;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    const char *broken = option("broken"), *kernels = strstr(program->source, KERNEL_START);
    count_up(COUNT_COMPILES, 1);
    if (broken && memmem(kernels, strlen(kernels), broken, strcspn(broken, ","))) {
        program->log = "kiln.cu(1): error: this kernel was to fail\n";
        return NVRTC_ERROR_COMPILATION;
    }
    if (option("real")) compile_for_real(program, count, options);
    REQUIRE(option("dry") || compile_with_gxx(program), "g++ cannot compile:%s", kernels);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) {
    *size = strlen(program->log) + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) {
    memcpy(log, program->log, strlen(program->log) + 1);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
    *size = sizeof *size + program->binary.size;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *binary) {
    memcpy(binary, &program->binary.size, sizeof(size_t));
    if (program->binary.size)
        memcpy(binary + sizeof(size_t), program->binary.data, program->binary.size);
    return NVRTC_SUCCESS;
}
