// Loads OpenBLAS at run time: linking it would start its threads, and cost every command its
// start-up time.
#include "backends/cpu/blas.h"

#include "backends/cpu/cpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112 }; // as the CBLAS standard numbers them

static struct {
    void (*sgemm)(int order, int a_form, int b_form, int m, int n, int k, float alpha,
                  const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);
    char *(*config)(void);
    char *(*core)(void);
    void (*set_threads)(int);
    bool loaded;
} blas;

static void load(void) {
    setenv("OPENBLAS_NUM_THREADS", "1", 0);
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!library) return;
    *(void **)&blas.sgemm = dlsym(library, "cblas_sgemm");
    *(void **)&blas.config = dlsym(library, "openblas_get_config");
    *(void **)&blas.core = dlsym(library, "openblas_get_corename");
    *(void **)&blas.set_threads = dlsym(library, "openblas_set_num_threads");
    blas.loaded = blas.sgemm && blas.config && blas.core && blas.set_threads;
    if (blas.loaded) blas.set_threads(1);
}

static bool load_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return blas.loaded;
}

// A release that is older than the processor falls back to its kernels for the Pentium 4.
bool blas_available(void) {
    return load_once() && !strcasestr(blas.core(), "prescott");
}

void blas_multiply(int rows, int columns, int depth, BlasMatrix a, BlasMatrix b, bool accumulate,
                   float *c, int c_stride) {
    blas.sgemm(ROW_MAJOR, a.transposed ? TRANSPOSED : AS_IS, b.transposed ? TRANSPOSED : AS_IS,
               rows, columns, depth, 1, a.data, a.stride, b.data, b.stride, accumulate, c,
               c_stride);
}

const char *cpu_blas_description(Arena *arena) {
    return load_once() ? str_copy(arena, blas.config()) : NULL;
}
