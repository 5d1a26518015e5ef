// Maps files, lets go of the pages that have been read, and notices a file that changes.
#include "core/base/file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Reading one byte can bring in its neighbours, up to a huge page of them.
enum { FAULT_REACH = 2 << 20, ENDING_SIZE = 256 };

typedef struct Mapping {
    Bytes bytes;
    const char *path;
    bool is_lost;       // zeros stand in for it
    size_t ending_size; // 0 unless it is watched
    uint8_t ending[ENDING_SIZE];
    struct Mapping *next;
} Mapping;

// Readers hand on bytes that lie in a file or, once inflated, on the heap, where dropping a page
// would zero it. This list tells the two apart.
static Mapping *mappings;
// Its holder may read a file that has been cut, and the handler of that fault takes it again.
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Thread_local Error *volatile guard;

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

// NULL if `data` lies in no mapped file.
static Mapping *mapping_around(const void *data) {
    pthread_mutex_lock(&lock);
    Mapping *found = mappings;
    while (found && (uintptr_t)data - (uintptr_t)found->bytes.data >= found->bytes.size)
        found = found->next;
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
    Mapping *mapping =
        arena_copy(arena, &(Mapping){*bytes, str_copy(arena, path)}, sizeof *mapping);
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
    return mapping_around(data);
}

void file_release(Bytes bytes) {
    const Mapping *mapping = mapping_around(bytes.data);
    if (!mapping) return;
    Bytes whole = mapping->bytes;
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

static const uint8_t *ending_of(const Mapping *mapping) {
    return mapping->bytes.data + mapping->bytes.size - mapping->ending_size;
}

// Not by its date, which `touch` and some network file systems change for no reason.
void file_watch(const void *data) {
    pthread_mutex_lock(&lock);
    Mapping *mapping = mapping_around(data);
    if (mapping && !mapping->ending_size) {
        mapping->ending_size = (size_t)min_i64((int64_t)mapping->bytes.size, ENDING_SIZE);
        memcpy(mapping->ending, ending_of(mapping), mapping->ending_size);
    }
    pthread_mutex_unlock(&lock);
}

static void fail_changed(const Mapping *mapping, Error *error) {
    if (failed(error)) return;
    fail(error, ERROR_DATA, "%s changed, or became unreadable, while it was in use", mapping->path);
    error_hint(error,
               "restore it; to replace a file that is in use, write another and rename that");
}

void file_guard_begin(Error *error) {
    guard = error;
}

void file_guard_end(void) {
    pthread_mutex_lock(&lock);
    for (const Mapping *mapping = mappings; mapping; mapping = mapping->next)
        if (mapping->is_lost ||
            memcmp(mapping->ending, ending_of(mapping), mapping->ending_size) != 0)
            fail_changed(mapping, guard);
    pthread_mutex_unlock(&lock);
    guard = NULL;
}

bool file_absorb_fault(const void *address, Error *error) {
    pthread_mutex_lock(&lock);
    Mapping *mapping = mapping_around(address);
    bool is_absorbed = mapping && guard &&
                       mmap((void *)mapping->bytes.data, mapping->bytes.size, PROT_READ,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    if (mapping) {
        mapping->is_lost = true;
        fail_changed(mapping, is_absorbed ? guard : error);
    }
    pthread_mutex_unlock(&lock);
    return is_absorbed;
}
