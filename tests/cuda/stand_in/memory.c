// Memory that starts as NaNs, ends at a page that faults, and has addresses that the host cannot
// use.
#include "tests/cuda/stand_in/stand_in.h"

#include <sys/mman.h>

enum { PAGE = 1 << 16, ALIGNMENT = 256, MOST_POISONED = 1 << 20, MOST_ALLOCATIONS = 1 << 14 };

#define TAG (UINT64_C(1) << 54)
#define TOTAL_BYTES (INT64_C(80) << 30)

typedef struct {
    char *mapping, *start;
    size_t mapped, bytes;
    bool is_pinned;
} Allocation;

static Allocation allocations[MOST_ALLOCATIONS];
static int allocation_count;

static void *allocate(size_t bytes, bool is_pinned) {
    forbid_capture("an allocation");
    REQUIRE(bytes && allocation_count < MOST_ALLOCATIONS, "an allocation of %zu bytes", bytes);
    size_t usable = (size_t)round_up((int64_t)bytes, PAGE);
    char *mapping = mmap(NULL, usable + PAGE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) return NULL;
    mprotect(mapping + usable, PAGE, PROT_NONE);
    char *start = mapping + usable - round_up((int64_t)bytes, ALIGNMENT);
    memset(start, 0xff, bytes < MOST_POISONED ? bytes : MOST_POISONED);
    allocations[allocation_count++] = (Allocation){mapping, start, usable + PAGE, bytes, is_pinned};
    return start;
}

static Allocation *find(uintptr_t address, size_t bytes, bool is_pinned) {
    for (Allocation *one = allocations; one < allocations + allocation_count; one++)
        if (one->is_pinned == is_pinned && address >= (uintptr_t)one->start &&
            address + bytes <= (uintptr_t)one->start + one->bytes)
            return one;
    return NULL;
}

static CUresult release(uintptr_t address, bool is_pinned) {
    forbid_capture("a free");
    Allocation *one = find(address, 1, is_pinned);
    REQUIRE(one && (uintptr_t)one->start == address, "a free of what is no allocation");
    munmap(one->mapping, one->mapped);
    *one = allocations[--allocation_count];
    return CUDA_SUCCESS;
}

static void *reach_address(CUdeviceptr address, size_t bytes) {
    const Allocation *one = find(address ^ TAG, bytes, false);
    REQUIRE(one, "%zu bytes at %llx are not in the GPU's memory", bytes, address);
    return one->start + ((address ^ TAG) - (uintptr_t)one->start);
}

void *reach(const void *address, int64_t bytes) {
    return reach_address((uintptr_t)address, (size_t)bytes);
}

bool is_on_gpu(const void *address) {
    return (uintptr_t)address & TAG;
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
    *available = *total = TOTAL_BYTES;
    return CUDA_SUCCESS;
}

// The limit spares the buffers that every run opens with.
CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    bool is_refused = (int64_t)bytes > option_number("memory", TOTAL_BYTES) && bytes % (32 << 20);
    void *memory = is_refused ? NULL : allocate(bytes, false);
    *address = (uintptr_t)memory ^ TAG;
    return memory ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFree(CUdeviceptr address) {
    return release(address ^ TAG, false);
}

CUresult cuMemAllocHost(void **memory, size_t bytes) {
    return (*memory = allocate(bytes, true)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *memory) {
    return release((uintptr_t)memory, true);
}

// A side without a host pointer is on the GPU.
typedef struct {
    CUdeviceptr to, from;
    void *host_to;
    const void *host_from;
    size_t bytes;
    int fill; // without a source
} Copy;

static void copy(void *arguments) {
    const Copy *self = arguments;
    void *to = self->host_to ? self->host_to : reach_address(self->to, self->bytes);
    const void *from = self->from ? reach_address(self->from, self->bytes) : self->host_from;
    if (option("dry")) {
        for (size_t i = 0; self->host_to && i + sizeof(float) <= self->bytes; i += sizeof(float))
            memcpy((char *)to + i, &(float){1}, sizeof(float));
    } else if (from) {
        memcpy(to, from, self->bytes);
    } else {
        memset(to, self->fill, self->bytes);
    }
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    return enqueue(stream, copy, &(Copy){to, .bytes = bytes, .fill = value}, sizeof(Copy));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    REQUIRE(find((uintptr_t)from, bytes, true),
            "an upload from memory that is not pinned would stall");
    count_up(COUNT_UPLOADED, (int64_t)bytes);
    return enqueue(stream, copy, &(Copy){to, .host_from = from, .bytes = bytes}, sizeof(Copy));
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return enqueue(stream, copy, &(Copy){.from = from, .host_to = to, .bytes = bytes},
                   sizeof(Copy));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return enqueue(stream, copy, &(Copy){to, from, .bytes = bytes}, sizeof(Copy));
}

View floats_from(Arena *arena, View remote) {
    int64_t count = view_span(&remote);
    View floats = remote;
    floats.dtype = DTYPE_F32;
    floats.data = NEW_ARRAY(arena, float, count);
    if (remote.data)
        dtype_convert(floats.data, DTYPE_F32, reach(remote.data, count * dtype_size(remote.dtype)),
                      remote.dtype, count);
    return floats;
}

void floats_to(View remote, const View *floats) {
    remote.data = reach(remote.data, view_span(&remote) * dtype_size(remote.dtype));
    FOR_INDEX(index, remote.shape) {
        view_set(&remote, index, view_get(floats, index));
    }
}

void floats_to_tf32(const View *floats) {
    uint32_t *bits = floats->data;
    for (int64_t i = 0, count = view_span(floats); i < count; i++)
        bits[i] &= 0xffffe000U;
}
