// Converts what PowerShell and Excel write, through iconv.
#include "core/base/encoding.h"

#include <iconv.h>

char *encoding_convert(Arena *arena, Bytes bytes, const char *encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) return NULL;
    size_t left = bytes.size, room = 3 * bytes.size;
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
        return encoding_convert(arena, bytes, "UTF-16");
    if (strlen(text) != bytes.size) return NULL;
    return str_starts_with(text, bom) ? text + strlen(bom) : text;
}
