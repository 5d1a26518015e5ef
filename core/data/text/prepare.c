// Encodes a dataset's files on all threads, and keeps the shards in a cache.
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/data/named_data.h"
#include "core/data/text/shards.h"

#include <sys/file.h>

enum { SECONDS_BETWEEN_NEWS = 10 };

typedef struct {
    Arena *arena;
    Encoder *encoder; // or else
    Renderer *renderer;
    TokenList tokens;
    Error error;
} Worker;

typedef struct {
    const Tokenizer *tokenizer;
    ShardWriter *writer;
    Worker *workers;
    int threads;
    double told;

    SplitId split;
    int64_t documents;
    TextTally tally;
    PassageList passages; // the batch is these or those
    TalkList talks;
    Example *examples;
} Preparation;

static void add_all(Worker *worker, TokenList more) {
    for (int i = 0; i < more.count; i++)
        PUSH(worker->arena, &worker->tokens, more.items[i]);
}

static void encode_share(void *context, int64_t thread) {
    const Preparation *self = context;
    const Tokenizer *tokenizer = self->tokenizer;
    Worker *worker = &self->workers[thread];
    TokenList ending = tokenizer->suffix;
    if (!ending.count) ending = (TokenList){(int32_t *)&tokenizer->eos, tokenizer->eos != NO_TOKEN};
    PassageList share = passages_share(self->passages, thread, self->threads);
    for (int i = 0; i < share.count && !failed(&worker->error); i++) {
        Passage passage = share.items[i];
        if (passage.starts) add_all(worker, tokenizer->prefix);
        if (!encoder_add(worker->encoder, passage.text, true, &worker->tokens, &worker->error))
            error_context(&worker->error, "%s", passage.path);
        if (passage.ends) add_all(worker, ending);
    }
}

// What follows the last trained token teaches nothing, and is left out.
static void render_share(void *context, int64_t thread) {
    const Preparation *self = context;
    Worker *worker = &self->workers[thread];
    for (int64_t t = self->talks.count * thread / self->threads;
         t < self->talks.count * (thread + 1) / self->threads; t++) {
        const Talk *talk = &self->talks.items[t];
        const Rendered *rendered =
            chat_render(worker->renderer, talk->conversation, false, &worker->error);
        if (!rendered) {
            error_context(&worker->error, "%s, %s %lld", talk->path, talk->unit,
                          (long long)talk->position);
            return;
        }
        Example *example = &self->examples[t];
        for (uint32_t i = 1; i < (uint32_t)rendered->tokens.count; i++) {
            if (!rendered->is_trained.items[i]) continue;
            if (!example->length) example->first_trained = i;
            example->length = i + 1;
        }
        for (uint32_t i = 0; i < example->length; i++)
            PUSH(worker->arena, &worker->tokens,
                 (int32_t)((uint32_t)rendered->tokens.items[i] |
                           (rendered->is_trained.items[i] ? TRAINED_BIT : 0)));
    }
}

static bool write_batch(Preparation *self, Error *error) {
    for (Worker *worker = self->workers; worker < self->workers + self->threads; worker++) {
        *error = worker->error;
        if (failed(error) || !shards_add_tokens(self->writer, self->split, worker->tokens, error))
            return false;
        worker->tokens.count = 0;
    }
    if (system_seconds() - self->told < SECONDS_BETWEEN_NEWS) return true;
    log_info("encoded %s of the %s split", bytes_text(self->tally.bytes).text,
             split_names[self->split]);
    self->told = system_seconds();
    return true;
}

static bool take_passages(void *context, PassageList batch, Error *error) {
    Preparation *self = context;
    self->passages = batch;
    for (int i = 0; i < batch.count; i++)
        self->documents += batch.items[i].starts;
    threads_for_each(self->threads, encode_share, self);
    return write_batch(self, error);
}

static bool take_talks(void *context, TalkList batch, Error *error) {
    Preparation *self = context;
    Arena *arena = arena_new();
    self->talks = batch;
    self->examples = NEW_ARRAY(arena, Example, batch.count);
    self->documents += batch.count;
    threads_for_each(self->threads, render_share, self);
    bool written = write_batch(self, error);
    for (int i = 0; written && i < batch.count; i++)
        written = shards_add_example(self->writer, self->split, self->examples[i], &batch.items[i],
                                     error);
    arena_free(arena);
    return written;
}

static bool write_split(Preparation *self, TextFileList files, Error *error) {
    self->split = files.items[0].split;
    self->documents = 0;
    self->tally = (TextTally){0};
    bool is_chat = self->workers[0].renderer;
    if (!is_chat) text_files_read(files, (PassageSink){take_passages, self}, &self->tally, error);
    for (int i = 0; is_chat && i < files.count && !failed(error); i++)
        talks_read(&files.items[i], take_talks, self, &self->tally, error);
    return !failed(error) &&
           shards_end_split(self->writer, self->split, self->documents, self->tally, error);
}

static bool write_shards(Arena *arena, TextFileList files, const Tokenizer *tokenizer,
                         const char *folder, Error *error) {
    bool is_chat = holds_conversations(files.items[0].layout);
    const ChatFormat *format = is_chat ? chat_format_of(arena, tokenizer, error) : NULL;
    if (failed(error)) return false;
    log_info("encoding %s%s into %s", files.items[0].path, files.count > 1 ? " and the rest" : "",
             folder);
    int threads = text_thread_count();
    Preparation self = {tokenizer, shards_create(arena, folder, tokenizer, is_chat),
                        NEW_ARRAY(arena, Worker, threads), threads, system_seconds()};
    for (int i = 0; i < threads; i++) {
        Arena *own = arena_new();
        self.workers[i] = (Worker){own, is_chat ? NULL : encoder_new(own, tokenizer),
                                   is_chat ? renderer_new(own, tokenizer, format) : NULL};
    }
    for (SplitId id = 0; id < SPLIT_COUNT && !failed(error); id++) {
        TextFileList own = text_files_of_split(arena, files, id);
        if (own.count) write_split(&self, own, error);
    }
    for (int i = 0; i < threads; i++)
        arena_free(self.workers[i].arena);
    return !failed(error) && shards_commit(self.writer, error);
}

// The jobs of a sweep start together: one does the work, and the others find it done.
static bool prepare_once(TextFileList files, const Tokenizer *tokenizer, const char *folder,
                         Error *error) {
    Arena *arena = arena_new();
    int lock =
        folder_make(folder, error) ? lock_open(arena, path_join(arena, folder, ".lock")) : -1;
    if (lock >= 0 && flock(lock, LOCK_EX) == 0) atomic_sweep(folder);
    if (!failed(error) && !shards_detect(folder))
        write_shards(arena, files, tokenizer, folder, error);
    arena_free(arena);
    return !failed(error);
}

Shards *shards_for(const Dataset *dataset, TextFileList files, Error *error) {
    Arena *arena = dataset->arena;
    const Tokenizer *tokenizer = dataset->signature.tokenizer;
    const char *folder = dataset->options.shard_folder;
    for (int i = 0; i < files.count; i++) {
        if (!files.items[i].is_prepared) continue;
        if (files.count == 1 && !folder)
            return shards_open(arena, files.items[i].path, tokenizer, error);
        fail(error, ERROR_CONFIG, "%s is prepared already, with all its splits",
             files.items[i].path);
        return NULL;
    }
    if (!folder)
        folder = cache_folder(arena, "tokens",
                              str_format(arena, "%s %s %s", text_files_stamp(arena, files),
                                         tokenizer_fingerprint(tokenizer).text,
                                         json_line(arena, tokenizer->config)));
    if (shards_detect(folder) || prepare_once(files, tokenizer, folder, error))
        return shards_open(arena, folder, tokenizer, error);
    if (error->kind == ERROR_RUN && !dataset->options.shard_folder)
        error_hint(error, "KILN_DATA puts the cache in another folder");
    return NULL;
}
