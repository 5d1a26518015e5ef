// Byte order and checked sizes.
#include "core/formats/binary.h"

#include "core/base/system.h"

#include <inttypes.h>

bool bytes_start_with(Bytes bytes, const char *magic, size_t length) {
    return bytes.size >= length && memcmp(bytes.data, magic, length) == 0;
}

uint64_t load_little_endian(const uint8_t *bytes, int size) {
    uint64_t value = 0;
    memcpy(&value, bytes, (size_t)size);
    return value;
}

uint64_t load_big_endian(const uint8_t *bytes, int size) {
    return __builtin_bswap64(load_little_endian(bytes, size)) >> (64 - 8 * size);
}

enum { ALWAYS_ALLOWED = 64 << 20 };

static bool fail_memory(uint64_t size, Error *error) {
    return fail(error, ERROR_DATA, "its content needs %s of memory, which is more than there is",
                bytes_text(size > INT64_MAX ? INT64_MAX : (int64_t)size).text);
}

// Asking the system takes several file reads, which small entries need not pay for.
bool content_fits(uint64_t size, Error *error) {
    return size < ALWAYS_ALLOWED || size <= (uint64_t)system_memory() || fail_memory(size, error);
}

void *content_alloc(Arena *arena, uint64_t size, Error *error) {
    void *memory = content_fits(size, error) ? arena_try_alloc(arena, size) : NULL;
    if (!memory) fail_memory(size, error);
    return memory;
}

// The smaller copies stay in the arena, and together take as much again.
bool content_reserve(Text *text, size_t more, Error *error) {
    if (text->length + more < text->capacity) return true;
    size_t capacity =
        (size_t)max_i64((int64_t)(text->length + more + 1), 2 * (int64_t)text->capacity);
    char *larger = content_fits(capacity + 2 * text->length, error)
                       ? content_alloc(text->arena, capacity, error)
                       : NULL;
    if (!larger) return false;
    if (text->length) memcpy(larger, text->data, text->length);
    *text = (Text){text->arena, larger, text->length, capacity};
    return true;
}

size_t most_unpacked(size_t packed_size) {
    return (size_t)max_i64(ALWAYS_ALLOWED, 250 * (int64_t)packed_size);
}

size_t most_inflated(size_t packed_size) {
    return (size_t)max_i64(ALWAYS_ALLOWED, 1100 * (int64_t)packed_size);
}

bool fail_unpacking(size_t most, Error *error) {
    fail(error, ERROR_DATA, "it unpacks to more than %s, the limit for its size",
         bytes_text((int64_t)most).text);
    return error_hint(error, "if you trust it, unpack it first, or save it without compression");
}

bool array_attach(Arena *arena, Array *array, Bytes content, bool big_endian, Error *error) {
    uint64_t needed = (uint64_t)array_bytes(*array);
    if (content.size != needed)
        return fail(error, ERROR_DATA, "%s: %s %s takes %" PRIu64 " bytes, but there are %zu",
                    content.size < needed ? "the data is cut short" : "there is too much data",
                    dtype_name(array->dtype), shape_text(array->shape).text, needed, content.size);
    array->data = (void *)content.data;
    int size = dtype_size(array->dtype);
    if (!big_endian || size == 1) return true;
    uint8_t *swapped = content_alloc(arena, content.size, error);
    if (!swapped) return false;
    for (size_t at = 0; at < content.size; at += (size_t)size) {
        uint64_t value = load_big_endian(content.data + at, size);
        memcpy(swapped + at, &value, (size_t)size);
    }
    array->data = swapped;
    return true;
}
