// Reads Thrift structs without knowing their types.
#include "core/formats/parquet/thrift.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"

enum { STOP, YES, NO, BYTE, I16, I32, I64, DOUBLE, BINARY, SEQUENCE, SET, MAP, STRUCT };
enum { MOST_DEPTH = 32, MOST_FIELDS = 64, MOST_VALUES = 1 << 25 };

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

typedef struct {
    Arena *arena;
    Cursor *cursor;
    Error *error;
    int64_t values;
} Reader;

static Thrift read_value(Reader *reader, uint64_t type, int depth);

// A value can have one byte in the file, and has fifty here.
static Thrift *room_for(Reader *reader, uint64_t count) {
    Thrift *items = NULL;
    reader->values += (int64_t)count;
    if (reader->values > MOST_VALUES)
        fail(reader->error, ERROR_DATA, "its description has more than %d values", MOST_VALUES);
    else
        items = content_alloc(reader->arena, count * sizeof *items, reader->error);
    reader->cursor->is_damaged |= !items;
    return items;
}

static Thrift read_list(Reader *reader, int depth) {
    Cursor *cursor = reader->cursor;
    uint64_t head = cursor_number(cursor, 1), type = head & 15;
    uint64_t count = head >> 4 == 15 ? cursor_varint(cursor) : head >> 4;
    cursor->is_damaged |= count > cursor->rest.size;
    Thrift list = {.children.items = cursor->is_damaged ? NULL : room_for(reader, count)};
    while (list.children.items && (uint64_t)list.children.count < count && !cursor->is_damaged)
        list.children.items[list.children.count++] =
            read_value(reader, type == YES || type == NO ? BYTE : type, depth + 1);
    return list;
}

static Thrift read_fields(Reader *reader, int depth) {
    Cursor *cursor = reader->cursor;
    Thrift fields[MOST_FIELDS];
    int count = 0;
    int16_t id = 0;
    for (uint64_t head; (head = cursor_number(cursor, 1)) != STOP; count++) {
        if ((cursor->is_damaged |= count == MOST_FIELDS)) break;
        id = (int16_t)(head >> 4 ? id + (int64_t)(head >> 4) : read_signed(cursor));
        fields[count] = read_value(reader, head & 15, depth + 1);
        fields[count].id = id;
    }
    Thrift *items = room_for(reader, (uint64_t)count);
    if (!items) return (Thrift){0};
    return (Thrift){.children = {memcpy(items, fields, (size_t)count * sizeof *items), count}};
}

// Parquet has no maps.
static Thrift read_value(Reader *reader, uint64_t type, int depth) {
    Cursor *cursor = reader->cursor;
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
    case SET: return read_list(reader, depth);
    case STRUCT: return read_fields(reader, depth);
    default: cursor->is_damaged = true; return (Thrift){0};
    }
}

Thrift thrift_read_struct(Arena *arena, Cursor *cursor, Error *error) {
    return read_fields(&(Reader){arena, cursor, error}, 0);
}

Thrift thrift_field(Thrift parent, int id) {
    for (int i = 0; i < parent.children.count; i++)
        if (parent.children.items[i].id == id) return parent.children.items[i];
    return (Thrift){0};
}
