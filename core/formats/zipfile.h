// Zip archives, on libzip: checked reading, and durable writing.
//
// Failures to read are ERROR_DATA, and name the archive, the entry and the cause.
#pragma once

#include "core/formats/pieces.h"

typedef struct ZipFile ZipFile;

bool zipfile_detect(Bytes bytes);

// Maps the file and checks its directory. The archive closes with the arena, and one thread uses
// it at a time.
ZipFile *zipfile_open(Arena *arena, const char *path, Error *error);
// Likewise for bytes that outlive the arena.
ZipFile *zipfile_parse(Arena *arena, Bytes bytes, const char *name, Error *error);
// The same for a file from any other program: headers may disagree in details, as those of
// workbooks do, and an entry that would unpack to more than most_unpacked is refused.
ZipFile *zipfile_parse_document(Arena *arena, Bytes bytes, const char *name, Error *error);

// The entries' names, in the archive's order.
StringList zipfile_names(const ZipFile *zip);
bool zipfile_has(const ZipFile *zip, const char *entry);

// An entry's content, after checking its CRC. It lives as long as the arena, and no NUL follows it.
// A stored entry is not copied.
bool zipfile_read(ZipFile *zip, const char *entry, Bytes *content, Error *error);
// Likewise, but a compressed entry lives as long as `arena`.
bool zipfile_read_into(ZipFile *zip, Arena *arena, const char *entry, Bytes *content, Error *error);
// Like zipfile_read, but a stored entry of more than `checked_size` bytes is neither checked nor
// touched.
bool zipfile_map(ZipFile *zip, const char *entry, size_t checked_size, Bytes *content,
                 Error *error);
// Checks every entry's CRC.
bool zipfile_verify(ZipFile *zip, Error *error);

typedef struct {
    const char *name;
    Pieces content;
    bool is_compressed; // else it is stored
} ZipEntry;

typedef LIST(ZipEntry) ZipEntries;

// Writes an archive of one or more entries atomically and durably, straight from their
// pieces. The same entries always give the same bytes. Failures are ERROR_RUN.
bool zipfile_write(const char *path, ZipEntries entries, Error *error);
