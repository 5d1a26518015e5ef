// Arenas own memory by lifetime: everything in one is freed together. One thread uses an arena at
// a time.
#pragma once

#include "core/base/common.h"

typedef struct Arena Arena;

Arena *arena_new(void);
// Runs the deferred calls, newest first, and frees the memory. Accepts NULL.
void arena_free(Arena *arena);
// Calls `release(resource)` when the arena is freed: for mappings and libraries' handles.
void arena_defer(Arena *arena, void (*release)(void *), void *resource);

// Zeroed memory, aligned for any type. Exits with 1 if the system has none left, so sizes that come
// from a user's file or config go through arena_try_alloc, which returns NULL instead.
void *arena_alloc(Arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_try_alloc(Arena *arena, size_t size);
void *arena_copy(Arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));

#define NEW(arena, Type) ((Type *)arena_alloc(arena, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (size_t)(count)))

// A growing array; a zeroed one is empty. Pushing may move the items.
#define LIST(Type)           \
    struct {                 \
        Type *items;         \
        int count, capacity; \
    }

#define PUSH(arena, list, ...)                                                             \
    do {                                                                                   \
        __typeof__(*(list)->items) pushed_ = __VA_ARGS__;                                  \
        (list)->items = arena_grow(arena, (list)->items, (list)->count, &(list)->capacity, \
                                   sizeof(__typeof__(pushed_)));                           \
        (list)->items[(list)->count++] = pushed_;                                          \
    } while (0)

// Returns `items`, or a larger copy if it has no room for one more.
void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t item_size)
    __attribute__((returns_nonnull));
