// Downloads many files of one storage side by side, and shows the progress.
#pragma once

#include "core/net/storage/storage.h"

typedef struct {
    StoredFile file;
    const char *path;    // in a folder that exists, and that nobody else writes to
    const char *sha256;  // optional
    bool may_be_damaged; // its reader checks it, so a wrong checksum is only warned of
} Download;

typedef LIST(Download) Downloads;

// A file appears under its path once it is whole, and matches its size and every checksum that is
// known. Until then it is PATH.part, from which a later call goes on. The first failure ends all,
// and leaves its fault in the storage's connection.
bool download_pool_run(Storage *storage, Downloads downloads, Error *error);
