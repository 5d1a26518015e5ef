// Undoes the encodings that Parquet's second version added.
#include "core/formats/parquet/encodings.h"

#include "core/formats/binary.h"

typedef struct {
    uint64_t *items;
    uint64_t count;
} Integers;

static const Cursor damaged = {.is_damaged = true};

static uint64_t take_zigzag(Cursor *cursor) {
    uint64_t bits = cursor_varint(cursor);
    return bits >> 1 ^ -(bits & 1);
}

static uint64_t bits_at(Bytes packed, uint64_t first, int width) {
    uint64_t bits = 0;
    for (int have = -(int)(first % 8), i = 0; have < width; have += 8, i++) {
        uint64_t byte = packed.data[first / 8 + (uint64_t)i];
        bits |= have < 0 ? byte >> -have : byte << have;
    }
    return width < 64 ? bits & ((1ULL << width) - 1) : bits;
}

// A first value, and then blocks of differences. A block has their least, and is cut into parts
// that each pack what is above that in a width of their own. Sums wrap around.
static Integers take_deltas(Arena *arena, Cursor *cursor, int64_t most) {
    uint64_t block_size = (uint32_t)cursor_varint(cursor), parts = (uint32_t)cursor_varint(cursor);
    uint64_t count = cursor_varint(cursor), value = take_zigzag(cursor), done = 0;
    uint64_t part_size = parts ? block_size / parts : 0;
    bool is_plausible = count <= (uint32_t)most && 8 * count <= most_inflated(cursor->rest.size);
    uint64_t *items = is_plausible ? arena_try_alloc(arena, 8 * count + 8) : NULL;
    cursor->is_damaged |= !items || !part_size || part_size % 8;
    if (items) items[done++] = value;
    while (done < count && !cursor->is_damaged) {
        uint64_t least = take_zigzag(cursor);
        Bytes widths = cursor_take(cursor, parts);
        for (size_t part = 0; part < widths.size && done < count && !cursor->is_damaged; part++) {
            int width = widths.data[part];
            Bytes packed = cursor_take(cursor, part_size / 8 * (uint64_t)width);
            cursor->is_damaged |= width > 64;
            for (uint64_t i = 0; i < part_size && done < count && !cursor->is_damaged; i++)
                items[done++] = value += least + bits_at(packed, i * (uint64_t)width, width);
        }
    }
    return (Integers){items, cursor->is_damaged ? 0 : count};
}

static Cursor plain_integers(Arena *arena, Cursor values, int64_t most, size_t size) {
    Integers integers = take_deltas(arena, &values, most);
    uint8_t *plain = (uint8_t *)integers.items;
    for (uint64_t i = 0; i < integers.count; i++)
        memmove(plain + i * size, &integers.items[i], size);
    return (Cursor){{plain, integers.count * size}, values.is_damaged};
}

// Each value has the start of the one before, if there are `prefixes`, and a rest of its own.
static Cursor plain_strings(Arena *arena, Cursor values, int64_t most, size_t size,
                            bool has_prefixes) {
    size_t largest = most_inflated(values.rest.size);
    Integers prefixes = has_prefixes ? take_deltas(arena, &values, most) : (Integers){0};
    Integers rests = take_deltas(arena, &values, most);
    if (values.is_damaged || (has_prefixes && prefixes.count != rests.count)) return damaged;
    size_t head = size ? 0 : sizeof(uint32_t), total = 0;
    for (uint64_t i = 0; i < rests.count && total <= largest; i++)
        total += head + (uint32_t)rests.items[i] + (has_prefixes ? (uint32_t)prefixes.items[i] : 0);
    uint8_t *plain = total <= largest ? arena_try_alloc(arena, total + 1) : NULL, *to = plain;
    if (!plain) return damaged;
    Bytes before = {plain, 0};
    for (uint64_t i = 0; i < rests.count; i++) {
        uint32_t shared = has_prefixes ? (uint32_t)prefixes.items[i] : 0;
        Bytes rest = cursor_take(&values, (uint32_t)rests.items[i]);
        uint32_t length = shared + (uint32_t)rest.size;
        if (values.is_damaged || shared > before.size || (size && length != size)) return damaged;
        to =
            mempcpy(mempcpy(mempcpy(to, &length, head), before.data, shared), rest.data, rest.size);
        before = (Bytes){to - length, length};
    }
    return (Cursor){{plain, total}};
}

// All the first bytes come first, then all the second ones.
static Cursor joined_streams(Arena *arena, Bytes streams, size_t size) {
    uint8_t *plain = arena_try_alloc(arena, streams.size + 1);
    if (!plain) return damaged;
    size_t count = streams.size / size;
    for (size_t byte = 0; byte < size; byte++)
        for (size_t i = 0; i < count; i++)
            plain[i * size + byte] = streams.data[byte * count + i];
    return (Cursor){{plain, streams.size}, streams.size % size != 0};
}

Cursor plain_values(Arena *arena, int64_t encoding, Cursor values, int64_t most, size_t size) {
    if (!values.rest.size) return values;
    switch (encoding) {
    case DELTA_BINARY_PACKED:
        return size == 4 || size == 8 ? plain_integers(arena, values, most, size) : damaged;
    case DELTA_LENGTH_BYTE_ARRAY:
    case DELTA_BYTE_ARRAY:
        return plain_strings(arena, values, most, size, encoding == DELTA_BYTE_ARRAY);
    case BYTE_STREAM_SPLIT:
        return size && size <= values.rest.size ? joined_streams(arena, values.rest, size)
                                                : damaged;
    default: return damaged;
    }
}
