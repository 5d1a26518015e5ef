// The files in a folder or an archive, read alike and from any thread. Failures are ERROR_DATA.
#pragma once

#include "core/base/file.h"

typedef struct FileTree FileTree;

// Follows links. Hidden files and folders, and those that file managers leave, are left out.
FileTree *file_tree_open(Arena *arena, const char *path, Error *error);
// If the top folder has an archive of that name, puts its files in its place, as unpacking would.
bool file_tree_mount(FileTree *tree, const char *name, Error *error);
bool file_tree_has(const FileTree *tree, const char *name);
// Sorted paths from the top, with `/` between their parts.
StringList file_tree_names(const FileTree *tree);
// How many files and folders were left out.
int64_t file_tree_ignored(const FileTree *tree);
// Where the user finds a file: "photos/ants/1.jpg" or "photos.zip/ants/1.jpg".
char *file_tree_locate(const FileTree *tree, Arena *arena, const char *name);
// The bytes last as long as `arena`.
bool file_tree_read(FileTree *tree, Arena *arena, const char *name, Bytes *bytes, Error *error);
