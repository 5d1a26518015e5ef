// Encodes fields as a key and a value.
#include "core/formats/events/protobuf.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"

typedef enum { WIRE_VARINT = 0, WIRE_8_BYTES = 1, WIRE_SIZED = 2, WIRE_4_BYTES = 5 } WireType;

static void put_varint(Text *out, uint64_t value) {
    char bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (char)(value | 0x80);
    bytes[size++] = (char)value;
    text_append_n(out, bytes, size);
}

static void put_key(Proto *proto, int field, WireType type) {
    put_varint(proto->out, (uint64_t)field << 3 | type);
}

void proto_int(Proto *proto, int field, int64_t value) {
    put_key(proto, field, WIRE_VARINT);
    put_varint(proto->out, (uint64_t)value);
}

void proto_float(Proto *proto, int field, float value) {
    put_key(proto, field, WIRE_4_BYTES);
    text_append_n(proto->out, (const char *)&value, sizeof value);
}

void proto_double(Proto *proto, int field, double value) {
    put_key(proto, field, WIRE_8_BYTES);
    text_append_n(proto->out, (const char *)&value, sizeof value);
}

void proto_bytes(Proto *proto, int field, const void *data, size_t size) {
    put_key(proto, field, WIRE_SIZED);
    put_varint(proto->out, size);
    if (size) text_append_n(proto->out, data, size);
}

void proto_string(Proto *proto, int field, const char *text) {
    proto_enter(proto, field);
    text_append_mended(proto->out, bytes_of_text(text));
    proto_leave(proto);
}

void proto_enter(Proto *proto, int field) {
    put_key(proto, field, WIRE_SIZED);
    proto->starts[proto->depth++] = proto->out->length;
}

// The size belongs before the content, but is only known now.
void proto_leave(Proto *proto) {
    Text *out = proto->out;
    size_t start = proto->starts[--proto->depth], size = out->length - start;
    put_varint(out, size);
    char varint[10], *content = out->data + start;
    size_t shift = out->length - start - size;
    memcpy(varint, content + size, shift);
    memmove(content + shift, content, size);
    memcpy(content, varint, shift);
}

void proto_leave_to(Proto *proto, int depth) {
    while (proto->depth > depth)
        proto_leave(proto);
}
