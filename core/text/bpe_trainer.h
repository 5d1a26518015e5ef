// Learns byte-level BPE (Sennrich et al. 2016). For core/text alone.
#pragma once

#include "core/text/corpus.h"
#include "core/text/rules.h"

// How often each word occurs in about the first `most_bytes`, leaving out the special tokens of
// `cutter`, whose rules make the words.
bool count_words(Arena *arena, Corpus corpus, const Tokenizer *cutter, int64_t most_bytes,
                 ByteMap *counts, Error *error);

// Merges the commonest pair of tokens, and of equals the least, until the vocabulary has `size`
// pieces or no pair is left. It must start with the 256 bytes.
void learn_merges(Arena *arena, const ByteMap *word_counts, int size, Vocabulary *vocabulary);
