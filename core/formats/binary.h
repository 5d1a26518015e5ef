// What the readers of binary formats share: byte order, magic numbers and memory for content.
#pragma once

#include "core/base/array.h"
#include "core/base/file.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are mapped as little-endian");

bool bytes_start_with(Bytes bytes, const char *magic, size_t length);
// Unsigned integers of 1 to 8 bytes.
uint64_t load_little_endian(const uint8_t *bytes, int size);
uint64_t load_big_endian(const uint8_t *bytes, int size);

// Memory for content whose size a file states. Fails with ERROR_DATA if the machine has less.
void *content_alloc(Arena *arena, uint64_t size, Error *error);
// The same failure alone, for content that others will allocate in pieces.
bool content_fits(uint64_t size, Error *error);
// Gives a text room for `more` bytes from that memory, so that appending them cannot abort.
bool content_reserve(Text *text, size_t more, Error *error);

// The most that a document of that size may unpack to: 64 MiB, or 250 times its size.
size_t most_unpacked(size_t packed_size);
// The same for arrays and streams, which can be all zeros: a little more than deflate can reach.
size_t most_inflated(size_t packed_size);
// Fails with ERROR_DATA because it unpacks to more than `most`.
bool fail_unpacking(size_t most, Error *error);

// Points an array that has its type and shape at `content`, which must have exactly its size.
// Big-endian elements are swapped into the arena.
bool array_attach(Arena *arena, Array *array, Bytes content, bool big_endian, Error *error);
