// One model's folder in huggingface_hub's cache. For hub.c alone.
//
//     models--ORG--NAME/blobs/ETAG              a file's content
//                       snapshots/COMMIT/FILE   a link to that
//                       .no_exist/COMMIT/FILE   empty: the commit has no such file
//                       refs/REVISION           the commit that a branch or tag last meant
#pragma once

#include "core/net/http.h"

// What the names of data sets begin with. Their folders are datasets--ORG--NAME.
#define HUB_DATASETS "datasets/"

typedef struct {
    Arena *arena;
    const char *folder;
    const char *commit; // NULL while it is unknown
} HubCache;

// What the Hub announces of a file.
typedef struct {
    const char *name;
    const char *etag; // its SHA-256, or its hash as a git blob; a mirror may give something else
    int64_t size;     // -1 if it is not announced
} HubEntry;

// HF_HOME, or its default.
const char *hub_home(Arena *arena);
// `repository` is ORG/NAME.
HubCache hub_cache_of(Arena *arena, const char *repository);
bool hub_is_commit(const char *text);

// NULL if the cache does not know the revision.
const char *hub_cache_commit(const HubCache *cache, const char *revision);
// NULL if the cache lacks the file.
const char *hub_cache_file(const HubCache *cache, const char *name);
bool hub_cache_knows_absent(const HubCache *cache, const char *name);

// These two only save requests, so a cache that cannot be written is no failure.
void hub_cache_note_revision(const HubCache *cache, const char *revision);
void hub_cache_note_absent(const HubCache *cache, const char *name);

// Downloads the file's content, unless another commit or process has, and links it into place.
bool hub_cache_add(const HubCache *cache, HubEntry entry, HttpRequest request, Error *error);
