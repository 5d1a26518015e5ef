// Bump allocation out of blocks from the C library.
#include "core/base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SANITIZED 1
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#endif

// Under AddressSanitizer each allocation is a block of its own, so that overruns are seen.
#ifdef SANITIZED
enum { BLOCK_SIZE = 0 };
#else
enum { BLOCK_SIZE = 32 << 10 };
#endif

typedef struct Block {
    struct Block *next;
    max_align_t data[];
} Block;

typedef struct Deferred {
    struct Deferred *next;
    void (*release)(void *);
    void *resource;
} Deferred;

struct Arena {
    Block *blocks;
    Deferred *deferred;
    char *cursor;
    size_t room;
};

// The last resort: whatever a user can make large is asked for with arena_try_alloc.
static void *or_exit(void *memory, size_t size) {
    if (memory) return memory;
    fprintf(stderr,
            "error: out of memory while allocating %zu bytes\n  hint: raise the limit on memory; a "
            "run continues with --resume\n",
            size);
    _Exit(EXIT_FAILURE);
}

Arena *arena_new(void) {
    return or_exit(calloc(1, sizeof(Arena)), sizeof(Arena));
}

void arena_free(Arena *arena) {
    if (!arena) return;
    for (Deferred *call = arena->deferred; call; call = call->next)
        call->release(call->resource);
    while (arena->blocks) {
        Block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    free(arena);
}

void arena_defer(Arena *arena, void (*release)(void *), void *resource) {
    Deferred *call = NEW(arena, Deferred);
    *call = (Deferred){arena->deferred, release, resource};
    arena->deferred = call;
}

static void *add_block(Arena *arena, size_t size) {
    Block *block = size < PTRDIFF_MAX / 2 ? calloc(1, sizeof(Block) + size) : NULL;
    if (!block) return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *arena_try_alloc(Arena *arena, size_t size) {
    if (size + 1 > BLOCK_SIZE / 4 || size == SIZE_MAX) return add_block(arena, size);
    size = (size_t)round_up(max_i64((int64_t)size, 1), alignof(max_align_t));
    if (size > arena->room) {
        char *fresh = add_block(arena, BLOCK_SIZE);
        if (!fresh) return NULL;
        arena->cursor = fresh;
        arena->room = BLOCK_SIZE;
    }
    void *memory = arena->cursor;
    arena->cursor += size;
    arena->room -= size;
    return memory;
}

void *arena_alloc(Arena *arena, size_t size) {
    return or_exit(arena_try_alloc(arena, size), size);
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = arena_alloc(arena, size);
    if (size) memcpy(copy, data, size);
    return copy;
}

void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t item_size) {
    if (count < *capacity) return items;
    *capacity = count ? 2 * count : 4;
    void *larger = arena_alloc(arena, (size_t)*capacity * item_size);
    if (count) memcpy(larger, items, (size_t)count * item_size);
    return larger;
}
