// What a tokenizer's definition says about encoding. For core/text alone.
#pragma once

#include "core/base/byte_map.h"
#include "core/text/splitter.h"
#include "core/text/tokenizer.h"

// Ids are compared as float32, which is exact up to here.
enum { MOST_TOKENS = 1 << 24 };

enum { TOKEN_END = -1 };

struct TokenizerRules {
    // The added tokens as a trie: from a Pair of a node and a byte to the next node; and from a
    // Pair of a node and TOKEN_END to the token that ends there. The root is node 0.
    ByteMap whole;
    bool starts_whole[256];
    bool composes; // to Unicode's form NFC
    Splitter splitter;
    bool is_byte_level;
    int32_t byte_tokens[256];
    ByteMap words;  // pieces that need no merging, to their tokens
    ByteMap merges; // a Pair to its rank, in the high half, and the token that it becomes
};

typedef struct {
    int32_t left, right;
} Pair;

static inline Bytes pair_key(const Pair *pair) {
    return (Bytes){(const uint8_t *)pair, sizeof *pair};
}

// The printable character that stands for a byte in the definition's tokens, as in GPT-2.
uint32_t byte_character(int byte);

typedef struct {
    LIST(Bytes) pieces;
    LIST(Pair) merges;
    bool is_byte_level;
    const char *pattern; // NULL leaves the text whole
} Vocabulary;

typedef struct {
    StringList tokens; // numbered after the pieces
    const char *bos, *eos;
} SpecialTokens;

// Writes a definition, and reads it. Any `bos` comes before each text.
Tokenizer *tokenizer_define(Arena *arena, const Vocabulary *vocabulary, SpecialTokens special,
                            const char *name, Error *error);
