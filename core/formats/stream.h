// A file's content a part at a time, whether it is plain or packed by gzip or zstd. Memory does not
// grow with the file. Failures are ERROR_DATA and name the file.
#pragma once

#include "core/base/file.h"

typedef struct FileStream FileStream;

// By gzip or zstd, or in a way that stream_open names as it refuses it.
bool stream_is_packed(Bytes file);
FileStream *stream_open(Arena *arena, const char *path, Error *error);
// What has been read and not yet skipped: at least `wanted` bytes, unless the content ends first.
// The bytes stay valid until the next call.
bool stream_peek(FileStream *stream, size_t wanted, Bytes *bytes, Error *error);
void stream_skip(FileStream *stream, size_t count);
