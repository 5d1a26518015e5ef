// Tensor memory on the host.
#include "core/compile/backend.h"

#include <stdlib.h>
#include <sys/mman.h>

// From this size on, memory is mapped and asks for huge pages, which spare kernels many TLB misses.
enum { HUGE_PAGE = 2 << 20 };

void *host_alloc(void *self, int64_t bytes) {
    size_t size = (size_t)round_up(bytes, BUFFER_ALIGNMENT);
    if (bytes < HUGE_PAGE) {
        void *memory = aligned_alloc(BUFFER_ALIGNMENT, size);
        return memory ? memset(memory, 0, size) : NULL;
    }
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

void host_free(void *self, void *memory, int64_t bytes) {
    if (bytes < HUGE_PAGE)
        free(memory);
    else
        munmap(memory, (size_t)bytes);
}

bool host_copy(void *self, void *to, const void *from, int64_t bytes, Error *error) {
    memcpy(to, from, (size_t)bytes);
    return true;
}
