// A folder of token shards, which docs/text.md describes. Failures to read are ERROR_DATA, and
// failures to write ERROR_RUN.
#pragma once

#include "core/data/text/text_files.h"

// In a conversation's token: the loss counts it.
#define TRAINED_BIT 0x80000000U

// A conversation's entry in its split's index.
typedef struct {
    uint32_t length, first_trained; // in tokens
    uint32_t file, position;        // among the manifest's files, and in that
} Example;

typedef struct {
    int64_t count, documents;
    TextTally tally;
    const Example *examples; // one for each document, if they are conversations

    // Private.
    int width;
    int64_t shard_tokens;
    const Bytes *shards;
} TokenStream;

typedef struct {
    const char *folder;
    bool is_chat;
    TokenStream splits[SPLIT_COUNT];
    const json_t *manifest;
} Shards;

bool shards_detect(const char *folder);
// Maps the files. They must have been made with this tokenizer.
Shards *shards_open(Arena *arena, const char *folder, const Tokenizer *tokenizer, Error *error);
void tokens_read(const TokenStream *stream, int64_t first, int64_t count, uint32_t *to);
// "talks.jsonl, line 7"
char *shards_locate(Arena *arena, const Shards *shards, const Example *example);

// Takes one split after another. The folder is whole once it has its manifest, which comes last.
typedef struct ShardWriter ShardWriter;

ShardWriter *shards_create(Arena *arena, const char *folder, const Tokenizer *tokenizer,
                           bool is_chat);
bool shards_add_tokens(ShardWriter *writer, SplitId split, TokenList tokens, Error *error);
// Fills in the example's `file` and `position`.
bool shards_add_example(ShardWriter *writer, SplitId split, Example example, const Talk *talk,
                        Error *error);
bool shards_end_split(ShardWriter *writer, SplitId split, int64_t documents, TextTally tally,
                      Error *error);
bool shards_commit(ShardWriter *writer, Error *error);

// Replaces the shards in a user's folder, which may hold other files too. The new ones are written
// to a draft within it, so that the earlier ones stay until those are whole.

// Whether the folder has shards, or the draft of a try that was killed.
bool shards_were_written(const char *folder);
// The path of the draft, which is empty.
const char *shards_begin_draft(Arena *arena, const char *folder);
// Moves the draft's files into the folder, unless `error` is set, and removes the draft.
bool shards_end_draft(Arena *arena, const char *folder, Error *error);

// In prepare.c: the dataset's files as shards, from the cache if they have been prepared before.
Shards *shards_for(const Dataset *dataset, TextFileList files, Error *error);
