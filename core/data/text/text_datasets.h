// What the datasets of text and of conversations share. A sample is a row of `input` tokens, with
// the next of each as its `target`, or the loss's ignored label where nothing is to be learned.
#pragma once

#include "core/data/text/shards.h"

// Text has only `max_length`.
typedef struct {
    int64_t max_length;
    bool packing;
    enum { OVERLONG_ERROR, OVERLONG_TRUNCATE, OVERLONG_SKIP } overlong;
} RowFields;

extern const Field window_fields[], packing_fields[];

// The struct of each such dataset begins with this.
typedef struct {
    RowFields rows;
    const char *paths[SPLIT_COUNT];
    TextLayout layout;
} TextFields;

// Tables of TextFields, but for the training split's path and `join_rows`.
extern const Field document_fields[], conversation_fields[];

// Adds the files that were `found`, and those that the config names for validation and testing.
// These stand in for the found ones of their split, and are not trained on.
bool text_add_own(Arena *arena, const Instance *instance, TextFileList found, TextFileList *files,
                  Error *error);
// A `find_text` for the config's own paths.
bool text_find_own(Arena *arena, const Instance *instance, TextFileList *files, Error *error);

// The `open` of each: finds the files, prepares them, and makes the splits.
bool text_open(Dataset *dataset, Error *error);

// For text_open. Each takes `fraction` of the training data for validation; NaN is the usual share.
bool windows_open(Dataset *dataset, const Shards *shards, double fraction, Error *error);
bool packing_open(Dataset *dataset, const Shards *shards, double fraction, Error *error);

// The fields `input` and `target`, and with `is_packed` SEGMENT_KEY and POSITION_KEY.
void text_set_signature(Dataset *dataset, int64_t length, bool is_packed);
int32_t text_ignored_label(const Dataset *dataset);
// Adds a row to the dataset's `figures`.
void text_add_figures(Dataset *dataset, SplitId split, int64_t tokens, json_t *more);
