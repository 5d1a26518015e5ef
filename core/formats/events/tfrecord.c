// Frames records, with masked CRC-32C sums.
#include "core/formats/events/tfrecord.h"

#include "core/formats/binary.h"

#include <pthread.h>

enum { HEADER_BYTES = sizeof(uint64_t) + sizeof(uint32_t) };

static uint32_t remainders[256];

// zlib's CRC-32 has another polynomial than Castagnoli's.
static void fill_remainders(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
        remainders[byte] = crc;
    }
}

static uint32_t masked_crc(const char *data, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_remainders);
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        crc = crc >> 8 ^ remainders[(crc ^ (uint8_t)data[i]) & 0xff];
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}

size_t tfrecord_begin(Text *out) {
    text_append_n(out, (char[HEADER_BYTES]){0}, HEADER_BYTES);
    return out->length - HEADER_BYTES;
}

void tfrecord_end(Text *out, size_t start) {
    char *header = out->data + start;
    uint64_t size = out->length - start - HEADER_BYTES;
    memcpy(header, &size, sizeof size);
    uint32_t of_size = masked_crc(header, sizeof size);
    memcpy(header + sizeof size, &of_size, sizeof of_size);
    uint32_t of_content = masked_crc(header + HEADER_BYTES, size);
    text_append_n(out, (const char *)&of_content, sizeof of_content);
}
