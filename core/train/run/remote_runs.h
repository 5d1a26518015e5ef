// Runs that lie on a server, and the other URLs in a run's config.
//
// A URL that is given as a RUN means the run there, or the newest one beneath it. Only the files
// that are needed are downloaded. Failures are those of core/net/remote.h.
#pragma once

#include "core/net/remote.h"
#include "core/train/settings/settings.h"

// For remote_fetch. The first takes the checkpoint that lookup_checkpoint would, and leaves a
// folder that holds no run as it is. The second takes the best, the two newest and the history.
extern const Chooser model_chooser, resume_chooser;

typedef struct {
    const char *folder;
    int64_t modified, step; // of its newest checkpoint
} RemoteRun;

typedef LIST(RemoteRun) ListedRuns;

// The folders among the files that are runs with a checkpoint, the last one written to first.
ListedRuns remote_runs_among(Arena *arena, StoredFiles files);

// What a config's URLs are fetched for. Datasets fetch their own as they are opened.
typedef enum {
    URLS_NEW_RUN,  // all are downloaded
    URLS_REPLAYED, // the config may be someone else's, so all come from the cache
    // In these two, the config has passed trust_check, which leaves out what only a start reads.
    URLS_RESTART, // that comes from the cache
    URLS_TRAINED, // a checkpoint stands in for that
} UrlPurpose;

// Points the settings at local copies. The tree, which is what gets saved, keeps the URLs.
bool config_fetch_urls(Arena *arena, const Config *config, UrlPurpose purpose, Error *error);
