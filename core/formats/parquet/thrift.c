// Reads Thrift structs without knowing their types.
#include "core/formats/parquet/thrift.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"

enum { STOP, YES, NO, BYTE, I16, I32, I64, DOUBLE, BINARY, SEQUENCE, SET, MAP, STRUCT };
enum { MOST_DEPTH = 32 };

Bytes cursor_take(Cursor *cursor, uint64_t size) {
    cursor->is_damaged |= size > cursor->rest.size;
    Bytes taken = {cursor->rest.data, cursor->is_damaged ? 0 : size};
    if (taken.size) cursor->rest = bytes_from(cursor->rest, taken.size);
    return taken;
}

uint64_t cursor_number(Cursor *cursor, int size) {
    Bytes bytes = cursor_take(cursor, (uint64_t)size);
    return bytes.size ? load_little_endian(bytes.data, size) : 0;
}

uint64_t cursor_varint(Cursor *cursor) {
    uint64_t value = 0, byte = 0x80;
    for (int shift = 0; byte & 0x80 && shift < 64; shift += 7) {
        byte = cursor_number(cursor, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

static int64_t read_signed(Cursor *cursor) {
    uint64_t zigzag = cursor_varint(cursor);
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

static Thrift read_value(Arena *arena, Cursor *cursor, uint64_t type, int depth);

static Thrift read_list(Arena *arena, Cursor *cursor, int depth) {
    uint64_t head = cursor_number(cursor, 1), type = head & 15;
    uint64_t count = head >> 4 == 15 ? cursor_varint(cursor) : head >> 4;
    Thrift list = {0};
    for (uint64_t i = 0; i < count && !cursor->is_damaged; i++)
        PUSH(arena, &list.children,
             read_value(arena, cursor, type == YES || type == NO ? BYTE : type, depth + 1));
    return list;
}

static Thrift read_fields(Arena *arena, Cursor *cursor, int depth) {
    Thrift record = {0};
    int16_t id = 0;
    for (uint64_t head; (head = cursor_number(cursor, 1)) != STOP;) {
        id = (int16_t)(head >> 4 ? id + (int64_t)(head >> 4) : read_signed(cursor));
        Thrift field = read_value(arena, cursor, head & 15, depth + 1);
        field.id = id;
        PUSH(arena, &record.children, field);
    }
    return record;
}

// Parquet has no maps.
static Thrift read_value(Arena *arena, Cursor *cursor, uint64_t type, int depth) {
    switch (depth > MOST_DEPTH ? STOP : type) {
    case YES:
    case NO: return (Thrift){.number = type == YES};
    case BYTE: return (Thrift){.number = (int64_t)cursor_number(cursor, 1)};
    case I16:
    case I32:
    case I64: return (Thrift){.number = read_signed(cursor)};
    case DOUBLE: return (Thrift){.bytes = cursor_take(cursor, 8)};
    case BINARY: return (Thrift){.bytes = cursor_take(cursor, cursor_varint(cursor))};
    case SEQUENCE:
    case SET: return read_list(arena, cursor, depth);
    case STRUCT: return read_fields(arena, cursor, depth);
    default: cursor->is_damaged = true; return (Thrift){0};
    }
}

Thrift thrift_read_struct(Arena *arena, Cursor *cursor) {
    return read_fields(arena, cursor, 0);
}

Thrift thrift_field(Thrift parent, int id) {
    for (int i = 0; i < parent.children.count; i++)
        if (parent.children.items[i].id == id) return parent.children.items[i];
    return (Thrift){0};
}
