// What makes CUDA C++ plain C++. The stand-in's compiler puts it before the kernels.
#define __device__
#define __global__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(threads, blocks)
#define __shared__ static

extern "C" float fabsf(float), sqrtf(float), expf(float), logf(float), erff(float), floorf(float),
    sinf(float), cosf(float), tanhf(float), fmaf(float, float, float);

static struct { unsigned x; } threadIdx, blockIdx, blockDim;

static void (*barrier)();

static void __syncthreads() {
    unsigned own = threadIdx.x;
    barrier();
    threadIdx.x = own;
}

// Unlike the real one, it needs the whole block. Two buffers take turns, so one barrier will do.
template <class T> static T __shfl_xor_sync(unsigned mask, T own, int bit) {
    static T handed[2][1024];
    static unsigned arrivals, turn;
    T *values = handed[turn % 2];
    values[threadIdx.x] = own;
    if (++arrivals == blockDim.x) arrivals = 0, turn++;
    __syncthreads();
    unsigned present = blockDim.x < 32 ? (1U << blockDim.x) - 1 : ~0U;
    if (mask != present || bit >= 32 || (threadIdx.x ^ bit) >= blockDim.x) __builtin_trap();
    return values[threadIdx.x ^ bit];
}

#define __expf(x) expf(x)
#define __fdividef(a, b) ((a) / (b))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, float(x))
#define __uint_as_float(x) __builtin_bit_cast(float, unsigned(x))

// From the stand-in, since older compilers have no such type.
static unsigned short (*float16_bits)(float);
static float (*float16_value)(unsigned short);

// As in threads.c.
struct Launch {
    unsigned thread, block, threads;
    void (*barrier)();
    unsigned short (*float16_bits)(float);
    float (*float16_value)(unsigned short);
    void **pointers;
};

struct Entry {
    void (*kernel)(void *const *);
    unsigned most_threads, pointers;
};

extern "C" __attribute__((visibility("default"))) void enter(const Entry *entry,
                                                             const Launch *launch) {
    threadIdx.x = launch->thread;
    blockIdx.x = launch->block;
    blockDim.x = launch->threads;
    barrier = launch->barrier;
    float16_bits = launch->float16_bits;
    float16_value = launch->float16_value;
    entry->kernel(launch->pointers);
}

#define ENTRY(name, threads, count)                                                \
    extern "C" __attribute__((visibility("default"))) const Entry name##_entry = { \
        [](void *const *pointers) { name(*(const Pointers<count> *)pointers); }, threads, count};
