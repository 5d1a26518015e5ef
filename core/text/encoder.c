// Encodes text: added tokens first, then words, and within each word the merges by their rank.
#include "core/base/heap.h"
#include "core/base/log.h"
#include "core/text/rules.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { REMEMBERED_WORDS = 1 << 17, NOTHING = -1 };

// Most words are short, and have come before.
typedef struct {
    uint8_t size, count, text[14];
    int32_t tokens[4];
} Remembered;

typedef struct {
    int32_t token; // NO_TOKEN once it is part of the one before
    int before, after;
} Symbol;

struct Encoder {
    Arena *arena;
    const Tokenizer *tokenizer;
    WordWalk walk;
    TokenList *tokens;
    Remembered *remembered;
    LIST(Symbol) symbols;
    Heap merges; // each a rule, a place, and the token that was after it
    bool has_warned;
};

static void consider_merge(Encoder *encoder, int at) {
    const Symbol *symbols = encoder->symbols.items;
    if (at == NOTHING || symbols[at].after == encoder->symbols.count) return;
    Pair pair = {symbols[at].token, symbols[symbols[at].after].token};
    const MapEntry *rule = byte_map_find(&encoder->tokenizer->rules->merges, pair_key(&pair));
    if (rule)
        heap_push(encoder->arena, &encoder->merges,
                  (HeapItem){rule->value, at, (int64_t)pair.left << 32 | pair.right});
}

static void merge_symbols(Encoder *encoder) {
    Symbol *symbols = encoder->symbols.items;
    int count = encoder->symbols.count;
    for (int at = 0; at < count; at++)
        consider_merge(encoder, at);
    while (encoder->merges.count) {
        HeapItem merge = heap_pop(&encoder->merges);
        Symbol *left = &symbols[merge.tie];
        if (left->token != merge.value >> 32 || left->after == count ||
            symbols[left->after].token != (int32_t)merge.value)
            continue;
        symbols[left->after].token = NO_TOKEN;
        *left = (Symbol){(int32_t)merge.rank, left->before, symbols[left->after].after};
        if (left->after < count) symbols[left->after].before = (int)merge.tie;
        consider_merge(encoder, left->before);
        consider_merge(encoder, (int)merge.tie);
    }
}

static void add_merged(Encoder *encoder, Bytes word) {
    encoder->symbols.count = 0;
    for (size_t i = 0; i < word.size; i++) {
        int32_t token = encoder->tokenizer->rules->byte_tokens[word.data[i]];
        int at = encoder->symbols.count;
        if (token != NO_TOKEN)
            PUSH(encoder->arena, &encoder->symbols, (Symbol){token, at - 1, at + 1});
        else if (!encoder->has_warned)
            log_warning("%s has no token for some bytes, such as 0x%02x, so they are left out",
                        encoder->tokenizer->name, word.data[i]);
        encoder->has_warned |= token == NO_TOKEN;
    }
    merge_symbols(encoder);
    for (int at = 0; at < encoder->symbols.count; at = encoder->symbols.items[at].after)
        PUSH(encoder->arena, encoder->tokens, encoder->symbols.items[at].token);
}

static bool add_word(void *context, Bytes word, Error *error) {
    Encoder *encoder = context;
    TokenList *tokens = encoder->tokens;
    Remembered *seen = &encoder->remembered[bytes_hash(word) % REMEMBERED_WORDS];
    if (seen->size == word.size && memcmp(seen->text, word.data, word.size) == 0) {
        for (int i = 0; i < seen->count; i++)
            PUSH(encoder->arena, tokens, seen->tokens[i]);
        return true;
    }
    int first = tokens->count;
    const MapEntry *whole = byte_map_find(&encoder->tokenizer->rules->words, word);
    if (whole)
        PUSH(encoder->arena, tokens, (int32_t)whole->value);
    else
        add_merged(encoder, word);
    int count = tokens->count - first;
    if (!count || count > COUNT_OF(seen->tokens) || word.size > sizeof seen->text) return true;
    *seen = (Remembered){(uint8_t)word.size, (uint8_t)count};
    memcpy(seen->text, word.data, word.size);
    memcpy(seen->tokens, tokens->items + first, (size_t)count * sizeof(int32_t));
    return true;
}

static bool add_characters(void *context, Bytes text, Error *error) {
    Encoder *encoder = context;
    while (text.size) {
        uint32_t code;
        Bytes character = {text.data, (size_t)utf8_decode(text, &code)};
        const MapEntry *known = byte_map_find(&encoder->tokenizer->rules->words, character);
        if (!known) {
            fail(error, ERROR_DATA, "the tokenizer does not know the character U+%04X (%.*s)", code,
                 code < ' ' ? 0 : (int)character.size, character.data);
            return error_hint(error, "it has only those of the text that it was made from; "
                                     "tokenizer=bytes takes any");
        }
        PUSH(encoder->arena, encoder->tokens, (int32_t)known->value);
        text = bytes_from(text, character.size);
    }
    return true;
}

Encoder *encoder_new(Arena *arena, const Tokenizer *tokenizer) {
    const TokenizerRules *rules = tokenizer->rules;
    Encoder *encoder = NEW(arena, Encoder);
    WordWalk walk = {rules->splitter, .visit = rules->is_byte_level ? add_word : add_characters,
                     .context = encoder};
    *encoder = (Encoder){arena, tokenizer, word_walk_new(arena, walk),
                         .remembered = NEW_ARRAY(arena, Remembered, REMEMBERED_WORDS)};
    return encoder;
}

// Nothing below U+0300, whose first byte is 0xcc, changes or combines.
static bool may_compose(Bytes text) {
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] >= 0xcc) return true;
    return false;
}

static bool add_plain(Encoder *encoder, Bytes text, Error *error) {
    if (!encoder->tokenizer->rules->composes || !may_compose(text))
        return word_walk(&encoder->walk, text, error);
    uint8_t *composed = NULL;
    utf8proc_ssize_t size = utf8proc_map(text.data, (utf8proc_ssize_t)text.size, &composed,
                                         UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    bool added = size < 0 ? fail(error, ERROR_DATA, "%s", utf8proc_errmsg(size))
                          : word_walk(&encoder->walk, (Bytes){composed, (size_t)size}, error);
    free(composed);
    return added;
}

bool encoder_add(Encoder *encoder, Bytes text, bool special, TokenList *tokens, Error *error) {
    size_t valid = utf8_valid_length(text);
    if (valid < text.size) return fail(error, ERROR_DATA, "byte %zu is not UTF-8", valid + 1);
    encoder->tokens = tokens;
    while (text.size) {
        size_t at = 0;
        int32_t whole = tokenizer_find_whole(encoder->tokenizer, text, special, &at);
        if (!add_plain(encoder, (Bytes){text.data, at}, error)) return false;
        if (whole == NO_TOKEN) break;
        PUSH(encoder->arena, tokens, whole);
        text = bytes_from(text, at + encoder->tokenizer->pieces[whole].size);
    }
    return true;
}

bool encoder_add_prompt(Encoder *encoder, Bytes text, TokenList *tokens, Error *error) {
    for (int i = 0; i < encoder->tokenizer->prefix.count; i++)
        PUSH(encoder->arena, tokens, encoder->tokenizer->prefix.items[i]);
    return encoder_add(encoder, text, true, tokens, error);
}
