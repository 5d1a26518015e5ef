// Converts UTF-16, which PowerShell and Excel write, through iconv.
#include "core/base/encoding.h"

#include <iconv.h>

static const char *from_utf16(Arena *arena, Bytes bytes) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) return NULL;
    size_t left = bytes.size, room = 2 * bytes.size;
    char *text = arena_alloc(arena, room + 1), *from = (char *)bytes.data, *to = text;
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    return left == 0 && to == text + strlen(text) ? text : NULL;
}

const char *encoding_to_utf8(Arena *arena, Bytes bytes) {
    static const char bom[] = "\xef\xbb\xbf";
    if (!bytes.size) return "";
    const char *text = str_copy_n(arena, (const char *)bytes.data, bytes.size);
    if (str_starts_with(text, "\xff\xfe") || str_starts_with(text, "\xfe\xff"))
        return from_utf16(arena, bytes);
    if (strlen(text) != bytes.size) return NULL;
    return str_starts_with(text, bom) ? text + strlen(bom) : text;
}
