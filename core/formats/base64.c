// Encodes through Nettle.
#include "core/formats/base64.h"

#include <nettle/base64.h>

void text_append_base64(Text *text, Bytes bytes) {
    size_t length = BASE64_ENCODE_RAW_LENGTH(bytes.size);
    char *digits = arena_alloc(text->arena, length);
    base64_encode_raw(digits, bytes.size, bytes.data);
    text_append_n(text, digits, length);
}
