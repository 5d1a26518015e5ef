// Inflates gzip members, one after another, into one buffer.
#include "core/formats/gzip.h"

#include "core/formats/binary.h"

#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW = 16 + MAX_WBITS, BEST_RATIO = 1032 };

bool gzip_detect(Bytes bytes) {
    return bytes_start_with(bytes, "\x1f\x8b", 2);
}

// The last four bytes give the last member's size modulo 2^32: usually the answer, but only a
// guess.
static size_t guess_size(Bytes bytes) {
    size_t stated = bytes.size < 4 ? 0 : load_little_endian(bytes.data + bytes.size - 4, 4);
    return (size_t)min_i64((int64_t)stated, min_i64((int64_t)bytes.size * BEST_RATIO, 256 << 20));
}

static bool inflate_all(Arena *arena, z_stream *stream, Bytes rest, Bytes *content, Error *error) {
    size_t most = most_unpacked(rest.size);
    Text text = {arena};
    if (!content_reserve(&text, guess_size(rest) + 1, error)) return false;
    while (content_reserve(&text, 1, error)) {
        stream->next_in = rest.data;
        stream->avail_in = (uInt)min_i64((int64_t)rest.size, FILE_STRETCH);
        stream->next_out = (uint8_t *)text.data + text.length;
        stream->avail_out = (uInt)min_i64((int64_t)(text.capacity - text.length), FILE_STRETCH);
        int status = inflate(stream, Z_NO_FLUSH);
        file_release((Bytes){rest.data, (size_t)(stream->next_in - rest.data)});
        rest = (Bytes){stream->next_in, rest.size - (size_t)(stream->next_in - rest.data)};
        text.length = (size_t)((char *)stream->next_out - text.data);
        if (text.length > most) return fail_unpacking(most, error);
        if (status == Z_STREAM_END && !rest.size) {
            *content = (Bytes){(const uint8_t *)text.data, text.length};
            return true;
        }
        if (status == Z_STREAM_END) status = inflateReset(stream);
        if (status == Z_BUF_ERROR) return fail(error, ERROR_DATA, "the gzip data is cut short");
        if (status != Z_OK)
            return fail(error, ERROR_DATA, "the gzip data is damaged: %s",
                        stream->msg ? stream->msg : zError(status));
    }
    return false;
}

bool gzip_inflate(Arena *arena, Bytes bytes, const char *name, Bytes *content, Error *error) {
    z_stream stream = {0};
    if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
        return fail(error, ERROR_RUN, "%s: zlib cannot start", name);
    bool inflated = inflate_all(arena, &stream, bytes, content, error);
    inflateEnd(&stream);
    return inflated || error_context(error, "%s", name);
}
