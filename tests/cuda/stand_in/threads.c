// Loads and launches kernels. A block's threads are fibers: each runs up to its next barrier before
// the next one starts, in rising and in falling order by turns, so a missing barrier shows.
#include "core/base/file.h"
#include "tests/cuda/stand_in/stand_in.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { MOST_THREADS = 1024, STACK_BYTES = 128 << 10, MOST_PARAMETER_BYTES = 4096 };

// As in prelude.cuh.
typedef struct {
    unsigned thread, block, threads;
    void (*barrier)(void);
    uint16_t (*float16_bits)(float);
    float (*float16_value)(uint16_t);
    void **pointers;
} Launch;

typedef struct {
    void (*kernel)(void *const *);
    unsigned most_threads, pointers;
} Entry;

struct CUmod_st {
    Arena *arena;
    int file; // open, so that no other library gets its name
    void *library;
};

struct CUfunc_st {
    const Entry *entry;
    void (*enter)(const Entry *, const Launch *);
};

CUresult cuModuleLoadData(CUmodule *module, const void *binary) {
    forbid_capture("loading a module");
    Arena *arena = arena_new();
    CUmodule own = *module = NEW(arena, struct CUmod_st);
    *own = (struct CUmod_st){arena, memfd_create("kernels", MFD_CLOEXEC)};
    size_t size;
    memcpy(&size, binary, sizeof size);
    if (!size) return CUDA_SUCCESS;
    descriptor_write(own->file, (const char *)binary + sizeof size, size);
    own->library = dlopen(str_format(arena, "/proc/self/fd/%d", own->file), RTLD_NOW | RTLD_LOCAL);
    REQUIRE(own->library, "%s", dlerror());
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    if (module->library) dlclose(module->library);
    close(module->file);
    arena_free(module->arena);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    *function = NEW(module->arena, struct CUfunc_st);
    if (!module->library) return CUDA_SUCCESS;
    (*function)->entry = dlsym(module->library, str_format(module->arena, "%s_entry", name));
    *(void **)&(*function)->enter = dlsym(module->library, "enter");
    return (*function)->entry ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// swapcontext would make a system call at each switch.
typedef void *Place[5];

static struct {
    Place scheduler, fibers[MOST_THREADS];
    unsigned made, waiting;
    CUfunction function;
    Launch launch;
} block;

__attribute__((noinline)) static void jump(Place to) {
    __builtin_longjmp(to, 1);
}

static void save_and_jump(Place from, Place to) {
    if (!__builtin_setjmp(from)) jump(to);
}

// A caller that saw the function would keep values in the registers that it seems to leave alone.
static void (*volatile const pass)(Place from, Place to) = save_and_jump;

static void barrier(void) {
    block.waiting++;
    pass(block.fibers[block.launch.thread], block.scheduler);
}

static void fiber(void) {
    for (;;) {
        pass(block.fibers[block.launch.thread], block.scheduler);
        block.function->enter(block.function->entry, &block.launch);
    }
}

static void save_and_start(const ucontext_t *context) {
    if (!__builtin_setjmp(block.scheduler)) setcontext(context);
}

static void (*volatile const start)(const ucontext_t *context) = save_and_start;

static void make_fiber(void) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                                 .ss_size = STACK_BYTES};
    makecontext(&context, fiber, 0);
    block.launch.thread = block.made++;
    start(&context);
}

static void run_block(bool is_falling) {
    unsigned threads = block.launch.threads;
    do {
        block.waiting = 0;
        for (unsigned i = 0; i < threads; i++) {
            block.launch.thread = is_falling ? threads - 1 - i : i;
            pass(block.scheduler, block.fibers[block.launch.thread]);
        }
        REQUIRE(!block.waiting || block.waiting == threads, "not all threads come to a barrier");
    } while (block.waiting);
}

static uint16_t float16_bits(float x) {
    uint16_t bits;
    dtype_convert(&bits, DTYPE_F16, &x, DTYPE_F32, 1);
    return bits;
}

static float float16_value(uint16_t bits) {
    float x;
    dtype_convert(&x, DTYPE_F32, &bits, DTYPE_F16, 1);
    return x;
}

typedef struct {
    CUfunction function;
    unsigned blocks, threads;
    void *addresses[MOST_PARAMETER_BYTES / sizeof(void *)];
} Grid;

static void run_grid(void *arguments) {
    static bool is_falling;
    const Grid *grid = arguments;
    void *pointers[COUNT_OF(grid->addresses)];
    for (unsigned i = 0; i < grid->function->entry->pointers; i++)
        pointers[i] = reach(grid->addresses[i], 1);
    while (block.made < grid->threads)
        make_fiber();
    block.function = grid->function;
    is_falling = !is_falling;
    for (unsigned i = 0; i < grid->blocks; i++) {
        block.launch = (Launch){0,
                                is_falling ? grid->blocks - 1 - i : i,
                                grid->threads,
                                barrier,
                                float16_bits,
                                float16_value,
                                pointers};
        run_block(is_falling != i % 2);
    }
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z,
                        unsigned shared_bytes, CUstream stream, void **parameters, void **extra) {
    REQUIRE(blocks && blocks <= INT32_MAX && threads && threads <= MOST_THREADS,
            "a launch of %u x %u", blocks, threads);
    REQUIRE(blocks_y * blocks_z * threads_y * threads_z == 1 && !shared_bytes && !extra,
            "a launch that it lacks");
    count_up(COUNT_LAUNCHES, 1);
    const Entry *entry = function->entry;
    if (!entry) return CUDA_SUCCESS;
    size_t bytes = entry->pointers * sizeof(void *);
    REQUIRE(threads <= entry->most_threads && bytes <= MOST_PARAMETER_BYTES,
            "a launch beyond the kernel's bounds");
    Grid grid = {function, blocks, threads};
    memcpy(grid.addresses, parameters[0], bytes);
    return enqueue(stream, run_grid, &grid, offsetof(Grid, addresses) + bytes);
}
