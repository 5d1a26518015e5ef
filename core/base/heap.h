// A priority queue. A zeroed one is empty.
#pragma once

#include "core/base/arena.h"

// The least `rank` comes first, and of equals the least `tie`.
typedef struct {
    int64_t rank, tie, value;
} HeapItem;

typedef LIST(HeapItem) Heap;

void heap_push(Arena *arena, Heap *heap, HeapItem item);
// The heap must not be empty.
HeapItem heap_pop(Heap *heap);
