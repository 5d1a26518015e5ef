// What all kernels share: types, elementwise ops, loads and stores, and a reduction over a block.
//
// NVRTC compiles the files of this folder before the kernels that the back end prints. Those give
// sizes as literals, which fold into these functions.
#define DEVICE static __device__ __forceinline__
#define METHOD __device__ __forceinline__
// Without the 1, the compiler may spill registers to fit more blocks on a multiprocessor.
#define KERNEL(name, threads, count) \
    extern "C" __global__ void __launch_bounds__(threads, 1) name(const Pointers<count> p)
#define EACH(name, count) _Pragma("unroll") for (int name = 0; name < count; name++)
#define LOOP _Pragma("unroll 1") for

typedef long long Long;
typedef unsigned long long Bits64;

template <int COUNT> struct Pointers { void *at[COUNT]; };

DEVICE Long thread_number() {
    return Long(blockIdx.x) * blockDim.x + threadIdx.x;
}

#ifdef __CUDA_ARCH__
DEVICE unsigned short float16_bits(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

DEVICE float float16_value(unsigned short bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}
#endif

// Ties go to the even neighbour.
DEVICE unsigned short bfloat16_bits(float x) {
#if __CUDA_ARCH__ >= 800
    unsigned pair; // two at once are converted faster than one
    asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(x));
    return pair >> 16;
#else
    unsigned whole = __float_as_uint(x);
    return x == x ? (whole + 0x7fffU + (whole >> 16 & 1U)) >> 16 : 0x7fffU;
#endif
}

struct float16 {
    unsigned short bits;
    float16() = default;
    METHOD float16(float x) : bits(float16_bits(x)) {
    }
    METHOD operator float() const {
        return float16_value(bits);
    }
};

struct bfloat16 {
    unsigned short bits;
    bfloat16() = default;
    METHOD bfloat16(float x) : bits(bfloat16_bits(x)) {
    }
    METHOD operator float() const {
        return __uint_as_float(unsigned(bits) << 16);
    }
};

// Each is named after its op.
// clang-format off
DEVICE float op_float(float x) { return x; }
DEVICE float op_neg(float x) { return -x; }
DEVICE float op_abs(float x) { return fabsf(x); }
DEVICE float op_sign(float x) { return float((x > 0) - (x < 0)); }
DEVICE float op_sqrt(float x) { return sqrtf(x); }
DEVICE float op_exp(float x) { return expf(x); }
DEVICE float op_log(float x) { return logf(x); }
DEVICE float op_erf(float x) { return erff(x); }
DEVICE float op_floor(float x) { return floorf(x); }
DEVICE float op_sin(float x) { return sinf(x); }
DEVICE float op_cos(float x) { return cosf(x); }
DEVICE float op_relu(float x) { return x < 0 ? 0 : x; }
DEVICE float op_sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }
DEVICE float op_tanh(float x) { return tanhf(x); }
DEVICE float op_round_bfloat16(float x) { return bfloat16(x); }
DEVICE float op_round_float16(float x) { return float16(x); }
DEVICE float op_add(float a, float b) { return a + b; }
DEVICE float op_sub(float a, float b) { return a - b; }
DEVICE float op_mul(float a, float b) { return a * b; }
DEVICE float op_div(float a, float b) { return a / b; }
DEVICE float op_maximum(float a, float b) { return a > b || a != a ? a : b; }
DEVICE float op_minimum(float a, float b) { return a < b || a != a ? a : b; }
DEVICE float op_less(float a, float b) { return a < b; }
DEVICE float op_less_equal(float a, float b) { return a <= b; }
DEVICE float op_equal(float a, float b) { return a == b; }
DEVICE float op_where(float condition, float a, float b) { return condition != 0 ? a : b; }
DEVICE float op_sum(float total, float x) { return total + x; }
DEVICE float op_max(float total, float x) { return op_maximum(total, x); }
// clang-format on

// Neighbours that one instruction moves, or two.
template <class T, int LANES> struct alignas(sizeof(T) * LANES < 16 ? sizeof(T) * LANES : 16) Pack {
    T items[LANES];
};

template <class Value, int LANES, class T>
DEVICE void load(Value (&to)[LANES], const T *from, Long stride) {
    EACH(lane, LANES) to[lane] = Value(from[lane * stride]);
}

template <class Value, int LANES, class T>
DEVICE void store(T *to, const Value (&from)[LANES], Long stride) {
    EACH(lane, LANES) to[lane * stride] = T(from[lane]);
}

template <class Value, int LANES, class T> DEVICE void load(Value (&to)[LANES], const T *from) {
    const Pack<T, LANES> pack = *(const Pack<T, LANES> *)from;
    load(to, pack.items, 1);
}

template <class Value, int LANES, class T> DEVICE void store(T *to, const Value (&from)[LANES]) {
    Pack<T, LANES> pack;
    store(pack.items, from, 1);
    *(Pack<T, LANES> *)to = pack;
}

// What `load` would get from an iota.
template <int LANES> DEVICE void count_up(float (&to)[LANES], unsigned first, int stride) {
    EACH(lane, LANES) to[lane] = float(first) + float(lane * stride);
}

enum { WARP = 32, MOST_THREADS = 256 };

// The value of the thread in this warp whose number differs in that bit.
template <class Value> DEVICE Value partner(Value own, int bit) {
    return __shfl_xor_sync(blockDim.x < WARP ? (1U << blockDim.x) - 1 : ~0U, own, bit);
}

// Joins the totals of `width` threads that are `stride` apart, always in the same order, and gives
// each of them the result. The whole block, of at most THREADS, must call it.
template <auto join, int THREADS, class Value, int LANES>
DEVICE void reduce(Value (&totals)[LANES], int width, int stride) {
    const int span = width * stride, step = stride > WARP ? stride : WARP;
    EACH(level, 5) if (1 << level >= stride && 1 << level < span) {
        EACH(lane, LANES) totals[lane] = join(totals[lane], partner(totals[lane], 1 << level));
    }
    if (span <= step) return;
    __shared__ Value handed[LANES][THREADS];
    __syncthreads(); // after the last call's reads
    store(&handed[0][threadIdx.x], totals, THREADS);
    __syncthreads();
    const int first = threadIdx.x / span * span + threadIdx.x % stride;
    load(totals, &handed[0][first], THREADS);
    EACH(other, span / step - 1) {
        EACH(lane, LANES)
        totals[lane] = join(totals[lane], handed[lane][first + (other + 1) * step]);
    }
}
