// Reads, checks and writes UTF-8.
#include "core/base/utf8.h"

// The length that the first byte announces, and in `*fitting` how many of those are there and fit.
static int measure(Bytes bytes, int *fitting) {
    uint8_t lead = bytes.data[0];
    int length = lead < 0x80 ? 1 : lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    *fitting = 0;
    if (!length || lead > 0xf4) return 1;
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (*fitting = 1; *fitting < length && (size_t)*fitting < bytes.size; ++*fitting) {
        if (bytes.data[*fitting] < low || bytes.data[*fitting] > high) break;
        low = 0x80;
        high = 0xbf;
    }
    return length;
}

int utf8_decode(Bytes bytes, uint32_t *code) {
    int fitting = 0, length = bytes.size ? measure(bytes, &fitting) : 1;
    *code = 0;
    if (fitting < length) return 0;
    *code = length == 1 ? bytes.data[0] : bytes.data[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++)
        *code = *code << 6 | (bytes.data[i] & 0x3fU);
    return length;
}

size_t utf8_valid_length(Bytes bytes) {
    size_t at = 0;
    while (at < bytes.size) {
        uint64_t eight = UINT64_MAX;
        if (bytes.size - at >= sizeof eight) memcpy(&eight, bytes.data + at, sizeof eight);
        bool is_ascii = !(eight & 0x8080808080808080);
        int length = is_ascii ? 8 : utf8_decode(bytes_from(bytes, at), &(uint32_t){0});
        if (!length) break;
        at += (size_t)length;
    }
    return at;
}

size_t utf8_unfinished_length(Bytes bytes) {
    for (size_t tail = 1; tail <= 3 && tail <= bytes.size; tail++) {
        int fitting, length = measure(bytes_from(bytes, bytes.size - tail), &fitting);
        if ((size_t)fitting == tail && fitting < length) return tail;
    }
    return 0;
}

static bool is_space(uint32_t code) {
    static const uint32_t ranges[][2] = {
        {0x09, 0x0d},     {0x1c, 0x20},     {0x85, 0x85},     {0xa0, 0xa0},     {0x1680, 0x1680},
        {0x2000, 0x200a}, {0x2028, 0x2029}, {0x202f, 0x202f}, {0x205f, 0x205f}, {0x3000, 0x3000}};
    for (int i = 0; i < COUNT_OF(ranges); i++)
        if (code >= ranges[i][0] && code <= ranges[i][1]) return true;
    return false;
}

Bytes utf8_strip(Bytes bytes) {
    size_t first = 0, end = 0;
    for (size_t at = 0, length; at < bytes.size; at += length) {
        uint32_t code;
        length = (size_t)max_i64(1, utf8_decode(bytes_from(bytes, at), &code));
        if (is_space(code)) continue;
        if (!end) first = at;
        end = at + length;
    }
    return (Bytes){bytes.data + first, end - first};
}

void text_append_character(Text *text, uint32_t code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char bytes[4] = {(char)(more ? 0xff80U >> more | code >> 6 * more : code)};
    for (int i = 1; i <= more; i++)
        bytes[i] = (char)(0x80 | (code >> 6 * (more - i) & 0x3f));
    text_append_n(text, bytes, (size_t)more + 1);
}

void text_append_mended(Text *text, Bytes bytes) {
    while (bytes.size) {
        size_t valid = utf8_valid_length(bytes);
        text_append_n(text, (const char *)bytes.data, valid);
        bytes = bytes_from(bytes, valid);
        if (!bytes.size) return;
        int fitting;
        measure(bytes, &fitting);
        text_append_character(text, 0xfffd);
        bytes = bytes_from(bytes, (size_t)max_i64(fitting, 1));
    }
}
