// The folder of one URL in the cache. For remote.c alone.
//
//     $KILN_DATA/remote/HASH/lock              held by the one kiln that fills the folder
//                            blobs/HASH        one version of one file; HASH.part until it is whole
//                            copies/HASH/NAME  links to blobs: the URL's files as they once were
//                            newest            the path of the last copy made
//
// A copy never changes. Its users hold a shared lock on it, and it goes when there is a newer one
// and nobody does.
#pragma once

#include "core/net/storage/storage.h"

typedef struct {
    Storage *storage;
    const char *name;   // of the file or folder that the storage is
    const char *inner;  // what of that is wanted: "", a subfolder or a glob
    const char *sha256; // optional, of a single file
    StoredFiles files;
    bool may_be_damaged; // as for a Download
} Order;

// `key` tells one URL from another. The copy is locked until the arena is freed.
const char *remote_cache_fill(Arena *arena, const char *key, const Order *order, Error *error);
// Likewise; NULL if there is none.
const char *remote_cache_newest(Arena *arena, const char *key);
bool remote_cache_has(const char *key);
// Such a path without its `inner` part.
const char *remote_cache_root(Arena *arena, const char *key, const char *path);
