// Unpacks a mapped file into a sliding buffer.
#include "core/formats/stream.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"
#include "core/formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

typedef struct {
    size_t read, written;
} Advance;

struct FileStream {
    Arena *arena;
    const char *path;
    Bytes rest; // of the file
    bool (*unpack)(FileStream *stream, Bytes from, Advance *advance, Error *error);
    z_stream gzip;
    ZSTD_DStream *zstd;
    bool is_within_frame;
    uint8_t *buffer;
    size_t start, end, capacity;
    size_t unpacked, most; // in all
};

static bool copy_plain(FileStream *stream, Bytes from, Advance *advance, Error *error) {
    size_t size = (size_t)min_i64((int64_t)from.size, (int64_t)(stream->capacity - stream->end));
    memcpy(stream->buffer + stream->end, from.data, size);
    *advance = (Advance){size, size};
    return true;
}

static bool unpack_gzip(FileStream *stream, Bytes from, Advance *advance, Error *error) {
    z_stream *gzip = &stream->gzip;
    gzip->next_in = from.data;
    gzip->avail_in = (uInt)from.size;
    gzip->next_out = stream->buffer + stream->end;
    gzip->avail_out = (uInt)min_i64((int64_t)(stream->capacity - stream->end), FILE_STRETCH);
    int status = inflate(gzip, Z_NO_FLUSH);
    *advance = (Advance){from.size - gzip->avail_in,
                         (size_t)(gzip->next_out - stream->buffer) - stream->end};
    stream->is_within_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END) status = inflateReset(gzip);
    return status == Z_OK || status == Z_BUF_ERROR ||
           fail(error, ERROR_DATA, "%s: the gzip data is damaged: %s", stream->path,
                gzip->msg ? gzip->msg : zError(status));
}

static bool unpack_zstd(FileStream *stream, Bytes from, Advance *advance, Error *error) {
    ZSTD_inBuffer in = {from.data, from.size};
    ZSTD_outBuffer out = {stream->buffer + stream->end, stream->capacity - stream->end};
    size_t status = ZSTD_decompressStream(stream->zstd, &out, &in);
    *advance = (Advance){in.pos, out.pos};
    stream->is_within_frame = status != 0;
    return !ZSTD_isError(status) || fail(error, ERROR_DATA, "%s: the zstd data is damaged: %s",
                                         stream->path, ZSTD_getErrorName(status));
}

static void release(void *resource) {
    FileStream *stream = resource;
    inflateEnd(&stream->gzip);
    ZSTD_freeDStream(stream->zstd);
}

// NULL if the file has none of these.
static const char *foreign_packing(Bytes file) {
    if (bytes_start_with(file, "\3757zXZ", 5)) return "xz";
    if (bytes_start_with(file, "PK\3\4", 4)) return "zip";
    bool is_bzip2 = bytes_start_with(file, "BZh", 3) && file.size > 4 &&
                    bytes_start_with(bytes_from(file, 4), "1AY&SY", 6);
    return is_bzip2 ? "bzip2" : NULL;
}

static bool is_zstd(Bytes file) {
    return bytes_start_with(file, "\x28\xb5\x2f\xfd", 4);
}

bool stream_is_packed(Bytes file) {
    return gzip_detect(file) || is_zstd(file) || foreign_packing(file);
}

FileStream *stream_open(Arena *arena, const char *path, Error *error) {
    enum { GZIP_WINDOW = 16 + MAX_WBITS, LARGEST_ZSTD_WINDOW_LOG = 31 };
    FileStream *stream = NEW(arena, FileStream);
    *stream = (FileStream){arena, path, .unpack = copy_plain};
    if (!file_map(arena, path, &stream->rest, error)) return NULL;
    stream->most = most_inflated(stream->rest.size);
    if (foreign_packing(stream->rest)) {
        fail(error, ERROR_DATA, "%s is packed with %s", path, foreign_packing(stream->rest));
        error_hint(error, "unpack it; kiln reads gzip and zstd as they are");
        return NULL;
    }
    arena_defer(arena, release, stream);
    bool started = true;
    if (gzip_detect(stream->rest)) {
        stream->unpack = unpack_gzip;
        started = inflateInit2(&stream->gzip, GZIP_WINDOW) == Z_OK;
    } else if (is_zstd(stream->rest)) {
        stream->unpack = unpack_zstd;
        started = (stream->zstd = ZSTD_createDStream()) &&
                  !ZSTD_isError(ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax,
                                                       LARGEST_ZSTD_WINDOW_LOG));
    }
    if (!started) fail(error, ERROR_RUN, "%s: cannot start to unpack it", path);
    return started ? stream : NULL;
}

static bool make_room(FileStream *stream, size_t wanted, Error *error) {
    uint8_t *old = stream->buffer;
    if (wanted > stream->capacity / 2) {
        size_t capacity = (size_t)max_i64(2 * (int64_t)wanted, FILE_STRETCH);
        uint8_t *larger = content_alloc(stream->arena, capacity, error);
        if (!larger) return error_context(error, "%s", stream->path);
        stream->buffer = larger;
        stream->capacity = capacity;
    }
    stream->end -= stream->start;
    if (old) memmove(stream->buffer, old + stream->start, stream->end);
    stream->start = 0;
    return true;
}

bool stream_peek(FileStream *stream, size_t wanted, Bytes *bytes, Error *error) {
    if (stream->start + wanted > stream->capacity && !make_room(stream, wanted, error))
        return false;
    while (stream->end - stream->start < wanted && (stream->rest.size || stream->is_within_frame)) {
        Bytes from = file_next_stretch(stream->rest, (Bytes){0});
        Advance advance;
        if (!stream->unpack(stream, from, &advance, error)) return false;
        if (!advance.read && !advance.written && stream->is_within_frame)
            return fail(error, ERROR_DATA, "%s: the packed data is cut short", stream->path);
        file_release((Bytes){from.data, advance.read});
        stream->rest = bytes_from(stream->rest, advance.read);
        stream->end += advance.written;
        if ((stream->unpacked += advance.written) > stream->most) {
            fail_unpacking(stream->most, error);
            return error_context(error, "%s", stream->path);
        }
    }
    *bytes = (Bytes){stream->buffer + stream->start, stream->end - stream->start};
    return true;
}

void stream_skip(FileStream *stream, size_t count) {
    stream->start += count;
}
