// Keeps the count of each pair of tokens up to date. A merge visits only the words that have its
// pair, and changes only the counts of the pairs beside it.
#include "core/text/bpe_trainer.h"

#include "core/base/heap.h"

typedef struct {
    int32_t *tokens;
    int length;
    int64_t count;
} Word;

typedef struct {
    Pair pair;
    int64_t count;
    LIST(int) words; // that have had it
    bool has_risen;  // since it was last queued
} PairCount;

typedef struct {
    Arena *arena;
    Word *words;
    ByteMap indices; // of a Pair in `pairs`
    LIST(PairCount) pairs;
    LIST(int) risen;
    Heap queue; // whose counts may be too high, but never too low
} Trainer;

static void count_pair(Trainer *trainer, Pair pair, int word, int sign) {
    int index = (int)byte_map_add(&trainer->indices, pair_key(&pair), trainer->pairs.count)->value;
    if (index == trainer->pairs.count) PUSH(trainer->arena, &trainer->pairs, (PairCount){pair});
    PairCount *entry = &trainer->pairs.items[index];
    entry->count += sign * trainer->words[word].count;
    if (sign < 0) return;
    if (!entry->words.count || entry->words.items[entry->words.count - 1] != word)
        PUSH(trainer->arena, &entry->words, word);
    if (!entry->has_risen) PUSH(trainer->arena, &trainer->risen, index);
    entry->has_risen = true;
}

static void enqueue(Trainer *trainer, int index) {
    PairCount *entry = &trainer->pairs.items[index];
    entry->has_risen = false;
    if (entry->count > 0)
        heap_push(
            trainer->arena, &trainer->queue,
            (HeapItem){-entry->count, (int64_t)entry->pair.left << 32 | entry->pair.right, index});
}

// -1 if none is left.
static int commonest_pair(Trainer *trainer) {
    while (trainer->risen.count)
        enqueue(trainer, trainer->risen.items[--trainer->risen.count]);
    while (trainer->queue.count) {
        HeapItem first = heap_pop(&trainer->queue);
        if (-first.rank == trainer->pairs.items[first.value].count) return (int)first.value;
        enqueue(trainer, (int)first.value);
    }
    return -1;
}

static void merge_in_word(Trainer *trainer, int index, Pair pair, int32_t merged) {
    Word *word = &trainer->words[index];
    int32_t *tokens = word->tokens;
    int kept = 0;
    for (int i = 0; i < word->length; i++, kept++) {
        tokens[kept] = tokens[i];
        if (i + 1 == word->length || tokens[i] != pair.left || tokens[i + 1] != pair.right)
            continue;
        count_pair(trainer, pair, index, -1);
        if (kept) {
            count_pair(trainer, (Pair){tokens[kept - 1], pair.left}, index, -1);
            count_pair(trainer, (Pair){tokens[kept - 1], merged}, index, 1);
        }
        if (++i + 1 < word->length) {
            count_pair(trainer, (Pair){pair.right, tokens[i + 1]}, index, -1);
            count_pair(trainer, (Pair){merged, tokens[i + 1]}, index, 1);
        }
        tokens[kept] = merged;
    }
    word->length = kept;
}

static void add_words(Trainer *trainer, const ByteMap *counts, const ByteMap *ids) {
    int32_t byte_tokens[256];
    for (int byte = 0; byte < 256; byte++)
        byte_tokens[byte] = (int32_t)byte_map_find(ids, (Bytes){&(uint8_t){byte}, 1})->value;
    for (int w = 0; w < counts->entries.count; w++) {
        MapEntry entry = counts->entries.items[w];
        int32_t *tokens = NEW_ARRAY(trainer->arena, int32_t, entry.key.size);
        trainer->words[w] = (Word){tokens, (int)entry.key.size, entry.value};
        for (size_t i = 0; i < entry.key.size; i++) {
            tokens[i] = byte_tokens[entry.key.data[i]];
            if (i) count_pair(trainer, (Pair){tokens[i - 1], tokens[i]}, w, 1);
        }
    }
}

// Two merges can spell the same piece.
static int32_t add_piece(ByteMap *ids, Vocabulary *vocabulary, Pair pair) {
    Bytes left = vocabulary->pieces.items[pair.left], right = vocabulary->pieces.items[pair.right];
    uint8_t *both = memcpy(arena_alloc(ids->arena, left.size + right.size), left.data, left.size);
    memcpy(both + left.size, right.data, right.size);
    const MapEntry *entry =
        byte_map_add(ids, (Bytes){both, left.size + right.size}, vocabulary->pieces.count);
    if (entry->value == vocabulary->pieces.count) PUSH(ids->arena, &vocabulary->pieces, entry->key);
    PUSH(ids->arena, &vocabulary->merges, pair);
    return (int32_t)entry->value;
}

void learn_merges(Arena *arena, const ByteMap *word_counts, int size, Vocabulary *vocabulary) {
    Arena *scratch = arena_new();
    Trainer trainer = {scratch, NEW_ARRAY(scratch, Word, word_counts->entries.count), {scratch}};
    ByteMap ids = {arena};
    for (int id = 0; id < vocabulary->pieces.count; id++)
        byte_map_add(&ids, vocabulary->pieces.items[id], id);
    add_words(&trainer, word_counts, &ids);
    for (int best; vocabulary->pieces.count < size && (best = commonest_pair(&trainer)) >= 0;) {
        PairCount chosen = trainer.pairs.items[best];
        int32_t merged = add_piece(&ids, vocabulary, chosen.pair);
        for (int i = 0; i < chosen.words.count; i++)
            merge_in_word(&trainer, chosen.words.items[i], chosen.pair, merged);
    }
    arena_free(scratch);
}
