// Paths, whole files, and writes that a crash cannot leave half done.
#pragma once

#include "core/base/str.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

// `name` itself if it is absolute or `folder` is empty.
char *path_join(Arena *arena, const char *folder, const char *name);
// The folder that holds `path`; "." for a bare name.
char *path_parent(Arena *arena, const char *path);
// What follows the last slash.
const char *path_name(const char *path);
// Replaces a leading `~` by the home folder.
char *path_expand(Arena *arena, const char *path);
// $KILN_DATA, or ~/.cache/kiln: for data sets, and for what is slow to make again.
char *path_data_folder(Arena *arena);
// From the root, without resolving links; the path need not exist.
char *path_absolute(Arena *arena, const char *path);
// From the root, with links resolved; the path itself if there is no such file.
char *path_real(Arena *arena, const char *path);
// Whether it ends in .onnx, in any letter case.
bool path_names_onnx(const char *path);
bool path_is_file(const char *path);
bool path_is_folder(const char *path);
// Whether both name one file or folder that exists.
bool path_is_same(const char *first, const char *second);

// Makes the folder and its parents, durably.
bool folder_make(const char *path, Error *error);
// The names in a folder, sorted by their bytes; none if it cannot be read.
StringList folder_list(Arena *arena, const char *path);

// Reads a file or pipe to its end. A NUL follows the bytes. Failures are ERROR_DATA.
bool file_read(Arena *arena, const char *path, Bytes *bytes, Error *error);
// Maps a regular file, read-only, until the arena is freed. Failures are ERROR_DATA.
bool file_map(Arena *arena, const char *path, Bytes *bytes, Error *error);
bool file_is_mapped(const void *data);
// The pages of a mapped file count as the process's memory once they have been read. This gives
// them back; the bytes stay valid. It does nothing to bytes that lie elsewhere.
void file_release(Bytes bytes);

// Reading a mapped file that has been cut short, or whose disk has gone, raises SIGBUS. Between
// these two calls the thread reads zeros instead, and `error` gets an ERROR_DATA that names the
// file. So it does if another thread has met such a file, or a watched one has changed.
void file_guard_begin(Error *error);
void file_guard_end(void);
// Watches the file in which `data` lies, if any, for being written anew or cut within a page,
// which raise nothing. That is seen in its last bytes.
void file_watch(const void *data);
// For the handler of SIGBUS: whether a guard lets the thread go on. If not, and the address lies in
// a mapped file, this fills `error`.
bool file_absorb_fault(const void *address, Error *error);

// Goes through `whole` a stretch at a time, and releases each, so that little of it is in memory.
#define FOR_STRETCH(part, whole)                                       \
    for (Bytes part = file_next_stretch(whole, (Bytes){0}); part.size; \
         part = file_next_stretch(whole, part))

enum { FILE_STRETCH = 1 << 20 };
Bytes file_next_stretch(Bytes whole, Bytes last);

// In the name of every file that is still being written.
#define PARTIAL_MARK ".kiln-partial"

// A file that appears under its name only when it is whole and on disk. Write to it with
// atomic_write, or have a library write to the path `temporary`. Unless it was committed, freeing
// the arena removes it. Failures are ERROR_RUN.
typedef struct {
    const char *path, *temporary;
    int descriptor;
    bool committed;
} AtomicFile;

AtomicFile *atomic_open(Arena *arena, const char *path, Error *error);
bool atomic_write(AtomicFile *file, const void *data, size_t size, Error *error);
// Syncs the file, renames it, and syncs its folder.
bool atomic_commit(AtomicFile *file, Error *error);
// Removes what killed writers left in a folder. The caller must be its only writer.
void atomic_sweep(const char *folder);
// Removes this process's uncommitted files from a folder. A signal's handler may call it.
void atomic_abandon(const char *folder);

// Opens or makes a file for flock, until the arena is freed; -1 if it cannot.
int lock_open(Arena *arena, const char *path);

// Writes a whole file atomically.
bool file_write(const char *path, const void *data, size_t size, Error *error);
// Writes all the bytes to a descriptor; on failure, `errno` says why.
bool descriptor_write(int descriptor, const void *data, size_t size);
