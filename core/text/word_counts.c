// Counts a corpus's words, on all threads.
#include "core/base/system.h"
#include "core/text/bpe_trainer.h"

typedef struct {
    ByteMap counts;
    WordWalk walk;
    Error error;
} Counter;

typedef struct {
    const Tokenizer *cutter;
    Counter *counters;
    int threads;
    int64_t bytes_left;
    PassageList batch;
} Count;

static bool count_word(void *counts, Bytes word, Error *error) {
    byte_map_add(counts, word, 0)->value++;
    return true;
}

static void count_share(void *context, int64_t thread) {
    const Count *count = context;
    Counter *counter = &count->counters[thread];
    PassageList share = passages_share(count->batch, thread, count->threads);
    for (int i = 0; i < share.count; i++) {
        for (Bytes text = share.items[i].text; text.size;) {
            size_t at = 0;
            int32_t special = tokenizer_find_whole(count->cutter, text, true, &at);
            if (!word_walk(&counter->walk, (Bytes){text.data, at}, &counter->error)) return;
            text = bytes_from(text,
                              special == NO_TOKEN ? at : at + count->cutter->pieces[special].size);
        }
    }
}

static bool count_batch(void *context, PassageList batch, Error *error) {
    Count *count = context;
    count->batch = (PassageList){batch.items};
    while (count->batch.count < batch.count && count->bytes_left > 0)
        count->bytes_left -= (int64_t)batch.items[count->batch.count++].text.size;
    threads_for_each(count->threads, count_share, count);
    for (int i = 0; i < count->threads && !failed(error); i++)
        *error = count->counters[i].error;
    return count->bytes_left > 0 && !failed(error);
}

bool count_words(Arena *arena, Corpus corpus, const Tokenizer *cutter, int64_t most_bytes,
                 ByteMap *counts, Error *error) {
    int threads = text_thread_count();
    Count count = {cutter, NEW_ARRAY(arena, Counter, threads), threads, most_bytes};
    for (Counter *counter = count.counters; counter < count.counters + threads; counter++) {
        counter->counts.arena = counter == count.counters ? arena : arena_new();
        counter->walk =
            word_walk_new(arena, (WordWalk){cutter->rules->splitter, .visit = count_word,
                                            .context = &counter->counts});
    }
    corpus.read(corpus.self, false, (PassageSink){count_batch, &count}, error);
    *counts = count.counters[0].counts;
    for (int i = 1; i < threads; i++) {
        const ByteMap *own = &count.counters[i].counts;
        for (int k = 0; k < own->entries.count; k++)
            byte_map_add(counts, own->entries.items[k].key, 0)->value +=
                own->entries.items[k].value;
        arena_free(own->arena);
    }
    return !failed(error);
}
