// Text that is too large for memory, as batches that threads share out.
#pragma once

#include "core/base/file.h"

// A document, or a part of one that ends between two words. It is UTF-8.
typedef struct {
    Bytes text;
    bool starts, ends; // its document
    const char *path;
} Passage;

typedef LIST(Passage) PassageList;

typedef struct {
    // The passages last until it returns. It returns false to fail, or, with no error, to stop.
    bool (*take)(void *context, PassageList batch, Error *error);
    void *context;
} PassageSink;

typedef struct {
    // With `all`, validation and test files are read too.
    bool (*read)(const void *self, bool all, PassageSink sink, Error *error);
    const void *self;
} Corpus;

enum { MOST_TEXT_THREADS = 32 };

// How many threads work on a batch.
int text_thread_count(void);
// Those of the passages that are one thread's: neighbours, of about as many bytes as any other's.
PassageList passages_share(PassageList batch, int64_t thread, int threads);
