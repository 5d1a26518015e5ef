// Writes, maps and replaces token shards.
#include "core/data/text/shards.h"

#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#define FORMAT "kiln-tokens"
#define MANIFEST "tokens.json"
#define TOKEN_FILES \
    "@(train|val|test)@(-+([0-9]).bin|.index)" // as the two functions below name them

enum { FORMAT_VERSION = 1, SHARD_TOKENS = 1 << 27, BUFFER_BYTES = 1 << 20 };

static const char *shard_path(Arena *arena, const char *folder, SplitId split, int64_t index) {
    return str_format(arena, "%s/%s-%05lld.bin", folder, split_names[split], (long long)index);
}

static const char *index_path(Arena *arena, const char *folder, SplitId split) {
    return str_format(arena, "%s/%s.index", folder, split_names[split]);
}

// What decides the tokens, beside the text.
static json_t *tokenizer_mark(const Tokenizer *tokenizer, bool is_chat) {
    const json_t *format = is_chat ? json_object_get(tokenizer->config, "chat_template") : NULL;
    return json_pack("{s:s, s:i, s:O?}", "sha256", tokenizer_fingerprint(tokenizer).text, "eos",
                     tokenizer->eos, "chat_template", format);
}

bool shards_detect(const char *folder) {
    Arena *arena = arena_new();
    Bytes manifest;
    bool found = file_map(arena, path_join(arena, folder, MANIFEST), &manifest, &(Error){0}) &&
                 memmem(manifest.data, manifest.size, FORMAT, strlen(FORMAT));
    arena_free(arena);
    return found;
}

static bool map_exactly(Arena *arena, const char *path, int64_t size, Bytes *bytes, Error *error) {
    if (!file_map(arena, path, bytes, error)) return false;
    file_watch(bytes->data);
    return (int64_t)bytes->size == size || fail(error, ERROR_DATA, "%s has %zu bytes, not %lld",
                                                path, bytes->size, (long long)size);
}

static bool map_index(Arena *arena, const char *path, TokenStream *stream, Error *error) {
    Bytes index;
    if (!map_exactly(arena, path, stream->documents * (int64_t)sizeof(Example), &index, error))
        return false;
    stream->examples = (const Example *)index.data;
    int64_t total = 0;
    for (int64_t i = 0; i < stream->documents; i++)
        total += stream->examples[i].length >= 2 ? stream->examples[i].length : stream->count + 1;
    return total == stream->count || fail(error, ERROR_DATA, "%s is damaged", path);
}

static bool open_split(Arena *arena, Shards *shards, SplitId id, json_t *figures, Error *error) {
    TokenStream *stream = &shards->splits[id];
    json_int_t count, documents, bytes, empty, bad;
    if (json_unpack(figures, "{s:I, s:I, s:I, s:I, s:I}", "tokens", &count, "documents", &documents,
                    "bytes", &bytes, "empty", &empty, "bad", &bad) ||
        count < 0 || count / stream->shard_tokens > 99999 || documents < 0 || documents > count)
        return fail(error, ERROR_DATA, "%s/" MANIFEST " is damaged", shards->folder);
    int64_t size = stream->shard_tokens;
    Bytes *files = NEW_ARRAY(arena, Bytes, ceil_div(count, size));
    *stream =
        (TokenStream){count, documents, {bytes, empty, bad}, NULL, stream->width, size, files};
    for (int64_t i = 0; i * size < count; i++)
        if (!map_exactly(arena, shard_path(arena, shards->folder, id, i),
                         min_i64(size, count - i * size) * stream->width, &files[i], error))
            return false;
    return !shards->is_chat || !count ||
           map_index(arena, index_path(arena, shards->folder, id), stream, error);
}

Shards *shards_open(Arena *arena, const char *folder, const Tokenizer *tokenizer, Error *error) {
    json_t *manifest = json_read_file(arena, path_join(arena, folder, MANIFEST), error);
    json_int_t version = json_integer_value(json_object_get(manifest, "format_version"));
    if (version > FORMAT_VERSION) {
        fail(error, ERROR_DATA, "%s has format version %lld, from a newer kiln; this one reads %d",
             folder, (long long)version, FORMAT_VERSION);
        error_hint(error, "upgrade kiln");
    }
    int is_chat = 0, width = 0, size = 0;
    json_t *mark = NULL, *splits = NULL;
    if (json_unpack(manifest, "{s:b, s:i, s:i, s:o, s:o}", "conversations", &is_chat, "token_bytes",
                    &width, "shard_tokens", &size, "tokenizer", &mark, "splits", &splits) ||
        size < 1 || (width != 4 && (width != 2 || is_chat)))
        fail(error, ERROR_DATA, "%s/" MANIFEST " is damaged", folder);
    if (!failed(error) && !json_equal(mark, json_own(arena, tokenizer_mark(tokenizer, is_chat)))) {
        fail(error, ERROR_DATA, "%s was prepared with another tokenizer or chat format than %s",
             folder, tokenizer->name);
        error_hint(error, "prepare it again, or take its own with tokenizer=null");
    }
    Shards *shards = NEW(arena, Shards);
    *shards = (Shards){folder, is_chat, .manifest = manifest};
    for (SplitId id = 0; id < SPLIT_COUNT && !failed(error); id++) {
        json_t *figures = json_object_get(splits, split_names[id]);
        shards->splits[id] = (TokenStream){.width = width, .shard_tokens = size};
        if (figures) open_split(arena, shards, id, figures, error);
    }
    if (failed(error)) error_hint(error, "remove the folder, and prepare the data again");
    return failed(error) ? NULL : shards;
}

void tokens_read(const TokenStream *stream, int64_t first, int64_t count, uint32_t *to) {
    for (int64_t done = 0, length; done < count; done += length) {
        int64_t at = (first + done) % stream->shard_tokens;
        const uint8_t *from =
            stream->shards[(first + done) / stream->shard_tokens].data + at * stream->width;
        length = min_i64(count - done, stream->shard_tokens - at);
        for (int64_t i = 0; i < length; i++)
            to[done + i] =
                stream->width == 2 ? ((const uint16_t *)from)[i] : ((const uint32_t *)from)[i];
    }
}

char *shards_locate(Arena *arena, const Shards *shards, const Example *example) {
    const char *path = shards->folder, *unit = "row";
    json_unpack(json_array_get(json_object_get(shards->manifest, "files"), example->file),
                "{s:s, s:s}", "path", &path, "unit", &unit);
    return str_format(arena, "%s, %s %u", path, unit, example->position);
}

// A file that is written through a buffer.
typedef struct {
    AtomicFile *file;
    Text buffer;
} Output;

struct ShardWriter {
    Arena *arena;
    const char *folder;
    const Tokenizer *tokenizer;
    json_t *manifest;
    size_t width;
    Output shard, index;
    int64_t count;         // of the split's tokens so far
    const char *last_path; // among the manifest's files
};

ShardWriter *shards_create(Arena *arena, const char *folder, const Tokenizer *tokenizer,
                           bool is_chat) {
    int width = is_chat || tokenizer->size > UINT16_MAX + 1 ? 4 : 2;
    json_t *manifest =
        json_pack("{s:s, s:i, s:b, s:i, s:i, s:o, s:{}, s:[]}", "format", FORMAT, "format_version",
                  FORMAT_VERSION, "conversations", is_chat, "token_bytes", width, "shard_tokens",
                  SHARD_TOKENS, "tokenizer", tokenizer_mark(tokenizer, is_chat), "splits", "files");
    ShardWriter writer = {arena,
                          folder,
                          tokenizer,
                          json_own(arena, manifest),
                          (size_t)width,
                          {.buffer.arena = arena},
                          {.buffer.arena = arena}};
    return arena_copy(arena, &writer, sizeof writer);
}

static bool drain(Output *output, bool is_last, Error *error) {
    if (!output->file || (!is_last && output->buffer.length < BUFFER_BYTES)) return true;
    bool written = atomic_write(output->file, output->buffer.data, output->buffer.length, error) &&
                   (!is_last || atomic_commit(output->file, error));
    output->buffer.length = 0;
    if (is_last) output->file = NULL;
    return written;
}

bool shards_add_tokens(ShardWriter *writer, SplitId split, TokenList tokens, Error *error) {
    Output *shard = &writer->shard;
    for (int done = 0; done < tokens.count;) {
        if (!shard->file)
            shard->file = atomic_open(
                writer->arena,
                shard_path(writer->arena, writer->folder, split, writer->count / SHARD_TOKENS),
                error);
        if (!shard->file) return false;
        uint16_t narrow[4096];
        int count = (int)min_i64(min_i64(tokens.count - done, COUNT_OF(narrow)),
                                 SHARD_TOKENS - writer->count % SHARD_TOKENS);
        for (int i = 0; i < count; i++)
            narrow[i] = (uint16_t)tokens.items[done + i];
        text_append_n(&shard->buffer,
                      writer->width == 2 ? (char *)narrow : (char *)(tokens.items + done),
                      (size_t)count * writer->width);
        done += count;
        writer->count += count;
        if (!drain(shard, writer->count % SHARD_TOKENS == 0, error)) return false;
    }
    return true;
}

bool shards_add_example(ShardWriter *writer, SplitId split, Example example, const Talk *talk,
                        Error *error) {
    json_t *files = json_object_get(writer->manifest, "files");
    if (writer->last_path != talk->path)
        json_array_append_new(
            files, json_pack("{s:o, s:s}", "path", json_from_text(talk->path), "unit", talk->unit));
    writer->last_path = talk->path;
    example.file = (uint32_t)json_array_size(files) - 1;
    example.position = (uint32_t)talk->position;
    Output *index = &writer->index;
    if (!index->file)
        index->file =
            atomic_open(writer->arena, index_path(writer->arena, writer->folder, split), error);
    text_append_n(&index->buffer, (const char *)&example, sizeof example);
    return index->file && drain(index, false, error);
}

bool shards_end_split(ShardWriter *writer, SplitId split, int64_t documents, TextTally tally,
                      Error *error) {
    json_object_set_new(json_object_get(writer->manifest, "splits"), split_names[split],
                        json_pack("{s:I, s:I, s:I, s:I, s:I}", "tokens", (json_int_t)writer->count,
                                  "documents", (json_int_t)documents, "bytes",
                                  (json_int_t)tally.bytes, "empty", (json_int_t)tally.empty, "bad",
                                  (json_int_t)tally.bad));
    writer->count = 0;
    return drain(&writer->shard, true, error) && drain(&writer->index, true, error);
}

bool shards_commit(ShardWriter *writer, Error *error) {
    return tokenizer_save(writer->tokenizer, writer->folder, error) &&
           json_write_file(path_join(writer->arena, writer->folder, MANIFEST), writer->manifest,
                           error);
}

static const char *draft_of(Arena *arena, const char *folder) {
    return path_join(arena, folder, PARTIAL_MARK);
}

bool shards_were_written(const char *folder) {
    Arena *arena = arena_new();
    bool found = shards_detect(folder) || path_is_folder(draft_of(arena, folder));
    arena_free(arena);
    return found;
}

static void remove_files(Arena *arena, const char *folder, const char *pattern) {
    StringList names = folder_list(arena, folder);
    for (int i = 0; i < names.count; i++)
        if (!fnmatch(pattern, names.items[i], FNM_EXTMATCH))
            unlink(path_join(arena, folder, names.items[i]));
}

static bool move_files(Arena *arena, const char *from, const char *to, const char *pattern,
                       Error *error) {
    StringList names = folder_list(arena, from);
    for (int i = 0; i < names.count; i++)
        if (!fnmatch(pattern, names.items[i], FNM_EXTMATCH) &&
            rename(path_join(arena, from, names.items[i]), path_join(arena, to, names.items[i])))
            return fail_errno(error, ERROR_RUN, "cannot move %s into %s", names.items[i], to);
    return true;
}

const char *shards_begin_draft(Arena *arena, const char *folder) {
    const char *draft = draft_of(arena, folder);
    remove_files(arena, draft, "*");
    return draft;
}

// The old manifest goes first and the new one comes last, so that neither describes other files.
bool shards_end_draft(Arena *arena, const char *folder, Error *error) {
    const char *draft = draft_of(arena, folder);
    if (!failed(error)) {
        remove_files(arena, folder, MANIFEST);
        remove_files(arena, folder, TOKEN_FILES);
        if (move_files(arena, draft, folder, "!(" MANIFEST "|.*)", error))
            move_files(arena, draft, folder, MANIFEST, error);
    }
    remove_files(arena, draft, "*");
    rmdir(draft);
    return !failed(error);
}
