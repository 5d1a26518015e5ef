// The files of a dataset of text or conversations, and what they hold. Failures are ERROR_DATA.
#pragma once

#include "core/data/dataset.h"
#include "core/formats/records.h"
#include "core/text/chat.h"
#include "core/text/corpus.h"

// What to take from a file's records.
typedef struct {
    const char *column;                            // of text; NULL if they are conversations
    bool join_rows;                                // a file's rows are one document
    const char *prompt_column, *completion_column; // NULL for the usual ones
    bool skip_bad;
    bool poses_problems; // a conversation needs no answer, and comes with its record
} TextLayout;

static inline bool holds_conversations(TextLayout layout) {
    return !layout.column;
}

struct TextFile {
    const char *path;
    SplitId split;
    TextLayout layout;
    bool is_prepared; // it is a folder of token shards
};

// Adds a file, the files in a folder, or those that a glob matches. If `split` is SPLIT_COUNT, they
// are for training, unless their paths name splits.
bool text_files_add(Arena *arena, const char *path, SplitId split, TextLayout layout,
                    TextFileList *files, Error *error);
// Changes when one of the files does, or how it is read.
const char *text_files_stamp(Arena *arena, TextFileList files);
TextFileList text_files_of_split(Arena *arena, TextFileList files, SplitId split);

typedef struct {
    int64_t bytes;
    int64_t empty, bad; // records that were left out
} TextTally;

// A text file is one document, and so is each record or message.
bool text_files_read(TextFileList files, PassageSink sink, TextTally *tally, Error *error);
// Borrows the list.
Corpus text_files_corpus(const TextFileList *files);

typedef struct {
    Conversation conversation;
    const char *path, *unit; // where it is: see records.h
    int64_t position;
    const char *record; // of a problem, as JSON
} Talk;

typedef LIST(Talk) TalkList;
// As a PassageSink.
typedef bool TalkSink(void *context, TalkList batch, Error *error);

bool talks_read(const TextFile *file, TalkSink *sink, void *context, TextTally *tally,
                Error *error);

// All count from 0.
typedef struct {
    int64_t byte, line, line_start;
} TextPlace;

// Moves `at` through the next part of a file, and fails with the place of a byte that is not UTF-8.
bool text_check_utf8(const char *path, Bytes text, TextPlace *at, Error *error);
// About the bytes of a batch.
int64_t text_batch_bytes(void);
// Counts a bad record if the layout allows that, and otherwise makes `problem` the error.
bool text_skip_bad(TextLayout layout, const Error *problem, TextTally *tally, Error *error);
// As records_next, but a line that is no JSON object is a bad record.
json_t *text_next_record(Records *records, TextLayout layout, TextTally *tally, Error *error);
