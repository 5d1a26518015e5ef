// UTF-8, as strictly as Python reads it: no surrogates and no overlong forms.
#pragma once

#include "core/base/file.h"

static inline Bytes bytes_of_text(const char *text) {
    return (Bytes){(const uint8_t *)text, strlen(text)};
}

static inline Bytes bytes_from(Bytes bytes, size_t start) {
    return (Bytes){bytes.data + start, bytes.size - start};
}

// The length of the character that starts the bytes, whose number goes to `*code`; 0 if none does.
int utf8_decode(Bytes bytes, uint32_t *code);
// The length of the longest valid start.
size_t utf8_valid_length(Bytes bytes);
// The length of an unfinished character at the end, which more bytes could complete.
size_t utf8_unfinished_length(Bytes bytes);
// Without what Python's str.strip() removes.
Bytes utf8_strip(Bytes bytes);

void text_append_character(Text *text, uint32_t code);
// What is not UTF-8 becomes U+FFFD.
void text_append_mended(Text *text, Bytes bytes);
