// Reads text files and records as batches of passages.
#include "core/base/system.h"
#include "core/data/text/text_files.h"
#include "core/formats/binary.h"
#include "core/formats/stream.h"

#include <ctype.h>

enum { PASSAGE_BYTES = 1 << 17 };

typedef struct {
    PassageSink sink;
    TextTally *tally;
    const char *path;
    Arena *arena; // of the batch
    PassageList batch;
    int64_t room;
} Batcher;

static bool flush(Batcher *batcher, Error *error) {
    bool goes_on =
        system_check_stop("reading the text", error) &&
        (!batcher->batch.count || batcher->sink.take(batcher->sink.context, batcher->batch, error));
    arena_free(batcher->arena);
    batcher->arena = arena_new();
    batcher->batch = (PassageList){0};
    batcher->room = text_batch_bytes();
    return goes_on;
}

static bool add(Batcher *batcher, Bytes text, bool starts, bool ends, Error *error) {
    text.data = arena_copy(batcher->arena, text.data, text.size);
    PUSH(batcher->arena, &batcher->batch, (Passage){text, starts, ends, batcher->path});
    batcher->tally->bytes += (int64_t)text.size;
    batcher->room -= (int64_t)(text.size + sizeof(Passage));
    return batcher->room > 0 || flush(batcher, error);
}

// The usual patterns all end a word before a space that stands between two letters. Text with none
// is cut after a lone line break, and failing that between two characters.
static size_t find_cut(Bytes text) {
    const uint8_t *c = text.data;
    for (size_t at = text.size - 2; at > 0; at--)
        if (c[at] == ' ' && isalpha(c[at - 1]) && isalpha(c[at + 1])) return at;
    for (size_t at = text.size - 2; at > 0; at--)
        if (c[at] == '\n' && !isspace(c[at - 1]) && !isspace(c[at + 1])) return at + 1;
    return text.size - utf8_unfinished_length(text);
}

bool text_check_utf8(const char *path, Bytes text, TextPlace *at, Error *error) {
    size_t valid = utf8_valid_length(text);
    for (const uint8_t *c = text.data; (c = memchr(c, '\n', (size_t)(text.data + valid - c)));) {
        at->line++;
        at->line_start = at->byte + (++c - text.data);
    }
    at->byte += (int64_t)valid;
    if (valid == text.size) return true;
    fail(error, ERROR_DATA, "%s, line %lld, byte %lld: 0x%02x is not UTF-8 (at offset %lld)", path,
         (long long)at->line + 1, (long long)(at->byte - at->line_start) + 1, text.data[valid],
         (long long)at->byte);
    return error_hint(error, "convert it, as with `iconv -f %s -t utf-8`",
                      !at->byte && text.data[0] >= 0xfe ? "utf-16" : "latin1");
}

// Zero bytes are UTF-8, but text has few of them. UTF-16, tar and most binary files have many.
static bool check_is_text(const char *path, Bytes start, Error *error) {
    size_t zeros = 0;
    for (size_t i = 0; i < start.size; i++)
        zeros += !start.data[i];
    if (zeros <= start.size / 8) return true;
    fail(error, ERROR_DATA, "%s is no text in UTF-8: %zu of its first %zu bytes are 0", path, zeros,
         start.size);
    return error_hint(error, "if it is UTF-16, convert it with `iconv -f utf-16le -t utf-8`");
}

static bool read_plain(Arena *arena, Batcher *batcher, Error *error) {
    FileStream *stream = stream_open(arena, batcher->path, error);
    TextPlace at = {0};
    Bytes text;
    if (!stream || !stream_peek(stream, 3, &text, error)) return false;
    if (bytes_start_with(text, "\xef\xbb\xbf", 3)) stream_skip(stream, (size_t)(at.byte = 3));
    for (bool starts = true, ends = false; !ends; starts = false) {
        if (!stream_peek(stream, PASSAGE_BYTES + 1, &text, error)) return false;
        ends = text.size <= PASSAGE_BYTES;
        if (!ends) text.size = find_cut((Bytes){text.data, PASSAGE_BYTES});
        batcher->tally->empty += !text.size;
        if (!text_check_utf8(batcher->path, text, &at, error) ||
            (starts && !check_is_text(batcher->path, text, error)) ||
            (text.size && !add(batcher, text, starts, ends, error)))
            return false;
        stream_skip(stream, text.size);
    }
    return true;
}

static bool read_rows(Arena *arena, Batcher *batcher, TextLayout layout, Error *error) {
    Records *records = records_open(arena, batcher->path, (StringList){&layout.column, 1}, error);
    bool is_first = true;
    for (json_t *record;
         records && (record = text_next_record(records, layout, batcher->tally, error));) {
        const json_t *value = json_object_get(record, layout.column);
        Bytes text = {(const uint8_t *)json_string_value(value), json_string_length(value)};
        if (text.size) {
            if (!add(batcher, text, is_first || !layout.join_rows, !layout.join_rows, error))
                return false;
            is_first = false;
        } else if (text.data || json_is_null(value)) {
            batcher->tally->empty += !layout.join_rows;
        } else {
            Error problem = {0};
            if (value) fail(&problem, ERROR_DATA, "`%s` is no text", layout.column);
            records_fail_missing(record, layout.column, &problem);
            error_hint(&problem, "dataset.column names the one with the text");
            records_blame(records, &problem);
            if (!text_skip_bad(layout, &problem, batcher->tally, error)) return false;
        }
    }
    return !failed(error) &&
           (is_first || !layout.join_rows || add(batcher, bytes_of_text(""), false, true, error));
}

static bool add_messages(void *batcher, TalkList talks, Error *error) {
    for (int t = 0; t < talks.count; t++) {
        Conversation messages = talks.items[t].conversation;
        for (int i = 0; i < messages.count; i++)
            if (!add(batcher, messages.items[i].content, true, true, error)) return false;
    }
    return true;
}

bool text_files_read(TextFileList files, PassageSink sink, TextTally *tally, Error *error) {
    Batcher batcher = {sink, tally, .arena = arena_new(), .room = text_batch_bytes()};
    bool goes_on = true;
    for (int i = 0; i < files.count && goes_on; i++) {
        const TextFile *file = &files.items[i];
        Arena *arena = arena_new();
        batcher.path = file->path;
        goes_on = holds_conversations(file->layout)
                      ? talks_read(file, add_messages, &batcher, &(TextTally){0}, error)
                  : records_detect(file->path) ? read_rows(arena, &batcher, file->layout, error)
                                               : read_plain(arena, &batcher, error);
        arena_free(arena);
    }
    if (goes_on) flush(&batcher, error);
    arena_free(batcher.arena);
    return !failed(error);
}

static bool read_corpus(const void *self, bool all, PassageSink sink, Error *error) {
    const TextFileList *files = self;
    Arena *arena = arena_new();
    text_files_read(all ? *files : text_files_of_split(arena, *files, SPLIT_TRAIN), sink,
                    &(TextTally){0}, error);
    arena_free(arena);
    return !failed(error);
}

Corpus text_files_corpus(const TextFileList *files) {
    return (Corpus){read_corpus, files};
}
