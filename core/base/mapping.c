// Maps files, and lets go of the pages that have been read.
#include "core/base/file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Reading one byte can bring in its neighbours, up to a huge page of them.
enum { FAULT_REACH = 2 << 20 };

typedef struct Mapping {
    Bytes bytes;
    struct Mapping *next;
} Mapping;

// Readers hand on bytes that lie in a file or, once inflated, on the heap, where dropping a page
// would zero it. This list tells the two apart.
static Mapping *mappings;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void remember(Mapping *mapping) {
    pthread_mutex_lock(&lock);
    mapping->next = mappings;
    mappings = mapping;
    pthread_mutex_unlock(&lock);
}

static void unmap(void *resource) {
    const Mapping *mapping = resource;
    pthread_mutex_lock(&lock);
    Mapping **link = &mappings;
    while (*link != mapping)
        link = &(*link)->next;
    *link = mapping->next;
    pthread_mutex_unlock(&lock);
    munmap((void *)mapping->bytes.data, mapping->bytes.size);
}

// No bytes if `data` lies in no mapped file.
static Bytes mapping_around(const void *data) {
    Bytes found = {0};
    pthread_mutex_lock(&lock);
    for (const Mapping *mapping = mappings; mapping && !found.size; mapping = mapping->next)
        if ((uintptr_t)data - (uintptr_t)mapping->bytes.data < mapping->bytes.size)
            found = mapping->bytes;
    pthread_mutex_unlock(&lock);
    return found;
}

static bool map_descriptor(Arena *arena, int descriptor, const char *path, Bytes *bytes,
                           Error *error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return fail_errno(error, ERROR_DATA, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, ERROR_DATA, "%s is %s", path,
                    S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
    *bytes = (Bytes){(const uint8_t *)"", (size_t)status.st_size};
    if (!bytes->size) return true;
    bytes->data = mmap(NULL, bytes->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes->data == MAP_FAILED) return fail_errno(error, ERROR_DATA, "cannot map %s", path);
    Mapping *mapping = arena_copy(arena, &(Mapping){*bytes}, sizeof *mapping);
    remember(mapping);
    arena_defer(arena, unmap, mapping);
    return true;
}

bool file_map(Arena *arena, const char *path, Bytes *bytes, Error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return fail_errno(error, ERROR_DATA, "cannot open %s", path);
    bool mapped = map_descriptor(arena, descriptor, path, bytes, error);
    close(descriptor);
    return mapped;
}

bool file_is_mapped(const void *data) {
    return mapping_around(data).size;
}

void file_release(Bytes bytes) {
    Bytes whole = mapping_around(bytes.data);
    if (!whole.size) return;
    int64_t at = bytes.data - whole.data;
    int64_t from = max_i64(0, at / FAULT_REACH - 1) * FAULT_REACH;
    int64_t to = min_i64((int64_t)whole.size, at + (int64_t)bytes.size + FAULT_REACH);
    madvise((void *)(whole.data + from), (size_t)(to - from), MADV_DONTNEED);
}

Bytes file_next_stretch(Bytes whole, Bytes last) {
    file_release(last);
    size_t done = last.data ? (size_t)(last.data - whole.data) + last.size : 0;
    return (Bytes){whole.data + done, (size_t)min_i64((int64_t)(whole.size - done), FILE_STRETCH)};
}
