// A hash table from short strings of bytes to integers: `ByteMap map = {.arena = arena}`. Entries
// keep the order in which they were added. Any number of threads may look things up at once.
#pragma once

#include "core/base/file.h"

typedef struct {
    Bytes key;
    int64_t value;
} MapEntry;

typedef struct {
    Arena *arena;
    LIST(MapEntry) entries;

    // Private.
    uint64_t *slots; // half a hash, and an entry's index from 1
    size_t slot_count;
} ByteMap;

uint64_t bytes_hash(Bytes bytes);
// NULL if the map lacks the key. Adding to the map may move its entries.
MapEntry *byte_map_find(const ByteMap *map, Bytes key);
// The key's entry. If it is new, the key is copied and gets the value `initial`.
MapEntry *byte_map_add(ByteMap *map, Bytes key, int64_t initial);
