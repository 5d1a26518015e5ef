// Open addressing with linear probing, in a table that is at most half full.
#include "core/base/byte_map.h"

static const uint64_t hash_half = 0xffffffff00000000;

uint64_t bytes_hash(Bytes bytes) {
    uint64_t hash = bytes.size;
    for (size_t at = 0; at < bytes.size; at += 8) {
        uint64_t word = 0;
        if (bytes.size - at >= 8) memcpy(&word, bytes.data + at, 8);
        for (size_t i = at; bytes.size - at < 8 && i < bytes.size; i++)
            word = word << 8 | bytes.data[i];
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    }
    return hash;
}

static MapEntry *entry_in(const ByteMap *map, uint64_t slot) {
    return &map->entries.items[(slot & ~hash_half) - 1];
}

// The key's slot, or the empty one where it belongs.
static uint64_t *probe(const ByteMap *map, Bytes key, uint64_t hash) {
    for (size_t i = hash >> 32;; i++) {
        uint64_t *slot = &map->slots[i & (map->slot_count - 1)];
        if (!*slot) return slot;
        if ((*slot ^ hash) & hash_half) continue;
        Bytes own = entry_in(map, *slot)->key;
        if (own.size == key.size && memcmp(own.data, key.data, key.size) == 0) return slot;
    }
}

MapEntry *byte_map_find(const ByteMap *map, Bytes key) {
    uint64_t slot = map->slot_count ? *probe(map, key, bytes_hash(key)) : 0;
    return slot ? entry_in(map, slot) : NULL;
}

static void grow(ByteMap *map) {
    size_t count = map->slot_count ? 2 * map->slot_count : 64;
    uint64_t *slots = NEW_ARRAY(map->arena, uint64_t, count);
    for (size_t old = 0; old < map->slot_count; old++) {
        size_t i = map->slots[old] >> 32;
        while (map->slots[old] && slots[i & (count - 1)])
            i++;
        if (map->slots[old]) slots[i & (count - 1)] = map->slots[old];
    }
    map->slots = slots;
    map->slot_count = count;
}

MapEntry *byte_map_add(ByteMap *map, Bytes key, int64_t initial) {
    if (2 * (size_t)map->entries.count >= map->slot_count) grow(map);
    uint64_t hash = bytes_hash(key), *slot = probe(map, key, hash);
    if (!*slot) {
        key.data = arena_copy(map->arena, key.data, key.size);
        PUSH(map->arena, &map->entries, (MapEntry){key, initial});
        *slot = (hash & hash_half) | (uint64_t)map->entries.count;
    }
    return entry_in(map, *slot);
}
