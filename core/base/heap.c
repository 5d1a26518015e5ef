// A binary heap.
#include "core/base/heap.h"

static bool precedes(HeapItem a, HeapItem b) {
    return a.rank != b.rank ? a.rank < b.rank : a.tie < b.tie;
}

void heap_push(Arena *arena, Heap *heap, HeapItem item) {
    PUSH(arena, heap, item);
    int at = heap->count - 1;
    for (; at && precedes(item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
}

HeapItem heap_pop(Heap *heap) {
    HeapItem first = heap->items[0], last = heap->items[--heap->count];
    int at = 0;
    for (int child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && precedes(heap->items[child + 1], heap->items[child]);
        if (!precedes(heap->items[child], last)) break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return first;
}
