// The built-in tokenizers: characters, bytes, BPE, and one from a file.
#include "core/text/tokenizers.h"

#include "core/base/log.h"
#include "core/text/bpe_trainer.h"

#define END_OF_TEXT "<|endoftext|>"

const Kind tokenizer_kind = {"tokenizer", "how text becomes token ids"};

#define SPECIAL_FIELDS(Struct, usual)                                                            \
    FIELD_STRINGS(Struct, special.tokens, usual, "control tokens, numbered after the others",    \
                  .name = "special_tokens"),                                                     \
        FIELD_STRING(Struct, special.bos, null, "the one of them that starts each document",     \
                     .name = "bos_token"),                                                       \
        FIELD_STRING(Struct, special.eos, auto,                                                  \
                     "the one that ends each document; auto is " END_OF_TEXT ", if it is there", \
                     .name = "eos_token")

// The struct of each component that has such fields begins with them.
static bool check_special_tokens(const Instance *instance, Error *error) {
    SpecialTokens *special = instance->self;
    StringList tokens = special->tokens;
    for (int i = 0; i < tokens.count; i++)
        if (strlen(tokens.items[i]) < 3 || strings_index(tokens, tokens.items[i]) != i ||
            tokens.items[i][utf8_valid_length(bytes_of_text(tokens.items[i]))])
            return instance_fail(instance, "special_tokens", error,
                                 "`%s` is listed twice, or is no text of three bytes or more",
                                 tokens.items[i]);
    const char *named[][2] = {{"bos_token", special->bos}, {"eos_token", special->eos}};
    for (int i = 0; i < COUNT_OF(named); i++)
        if (named[i][1] && !strings_contain(tokens, named[i][1]))
            return instance_fail(instance, named[i][0], error, "%s is not among special_tokens",
                                 named[i][1]);
    if (!special->eos && strings_contain(tokens, END_OF_TEXT)) special->eos = END_OF_TEXT;
    return true;
}

static Tokenizer *define(Arena *arena, const Instance *instance, const Vocabulary *vocabulary,
                         Error *error) {
    return tokenizer_define(arena, vocabulary, *(const SpecialTokens *)instance->self,
                            str_format(arena, "the %s tokenizer", instance->component->name),
                            error);
}

typedef struct {
    SpecialTokens special;
} Alphabet;

enum { CHARACTERS = 0x110000 };

static bool note_characters(void *context, PassageList batch, Error *error) {
    bool *seen = context;
    for (int i = 0; i < batch.count; i++) {
        uint32_t code;
        for (Bytes text = batch.items[i].text; text.size; seen[code] = true)
            text = bytes_from(text, (size_t)utf8_decode(text, &code));
    }
    return true;
}

// A key of JSON cannot hold U+0000 for every reader.
static Tokenizer *make_characters(Arena *arena, const Instance *instance, TokenizerInput input,
                                  Error *error) {
    bool *seen = NEW_ARRAY(arena, bool, CHARACTERS);
    if (!input.corpus.read(input.corpus.self, true, (PassageSink){note_characters, seen}, error))
        return NULL;
    Vocabulary vocabulary = {0};
    for (uint32_t code = 1; code < CHARACTERS; code++) {
        Text text = {.arena = arena};
        if (seen[code]) text_append_character(&text, code);
        if (seen[code]) PUSH(arena, &vocabulary.pieces, bytes_of_text(text.data));
    }
    if (vocabulary.pieces.count) return define(arena, instance, &vocabulary, error);
    fail(error, ERROR_DATA, "the data holds no text");
    return NULL;
}

static const Field character_fields[] = {SPECIAL_FIELDS(Alphabet, "[]"), {0}};

static const TokenizerType characters_tokenizer = {
    COMPONENT("characters", Alphabet, character_fields,
              "a token for each character that the data has, in sorted order",
              .check = check_special_tokens),
    .reads_corpus = true,
    .make = make_characters,
};

static void add_byte(Arena *arena, Vocabulary *vocabulary, int byte) {
    PUSH(arena, &vocabulary->pieces, (Bytes){arena_copy(arena, &(uint8_t){byte}, 1), 1});
}

static Tokenizer *make_bytes(Arena *arena, const Instance *instance, TokenizerInput input,
                             Error *error) {
    Vocabulary vocabulary = {.is_byte_level = true};
    for (int byte = 0; byte < 256; byte++)
        add_byte(arena, &vocabulary, byte);
    return define(arena, instance, &vocabulary, error);
}

static const Field byte_fields[] = {SPECIAL_FIELDS(Alphabet, "[<|endoftext|>]"), {0}};

static const TokenizerType bytes_tokenizer = {
    COMPONENT("bytes", Alphabet, byte_fields, "a token for each byte, whose value is its id",
              .check = check_special_tokens),
    .make = make_bytes,
};

typedef struct {
    SpecialTokens special;
    int vocab_size;
    const char *pattern;
    int64_t max_bytes;
} Bpe;

static const Field bpe_fields[] = {
    FIELD_INT(Bpe, vocab_size, 32768, "tokens in all", .min = 256, .max = 1 << 22),
    FIELD_STRING(Bpe, pattern, "gpt4",
                 "the words that merges stay within: gpt2, gpt4, nanochat or a regular expression"),
    FIELD_INT(Bpe, max_bytes, 2000000000, "learn from about so much of the start of the text",
              .min = 1),
    SPECIAL_FIELDS(Bpe, "[<|endoftext|>]"),
    {0},
};

#define GPT4_PATTERN(digits)                                                      \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1," digits \
    "}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

static const char *pattern_named(const char *name) {
    return str_equal(name, "gpt2")       ? GPT2_PATTERN
           : str_equal(name, "gpt4")     ? GPT4_PATTERN("3")
           : str_equal(name, "nanochat") ? GPT4_PATTERN("2")
                                         : name;
}

static bool check_bpe(const Instance *instance, Error *error) {
    const Bpe *bpe = instance->self;
    if (bpe->vocab_size < 256 + bpe->special.tokens.count)
        return instance_fail(instance, "vocab_size", error,
                             "the bytes and the special tokens alone are %d",
                             256 + bpe->special.tokens.count);
    Arena *arena = arena_new();
    Error problem = {0};
    const char *pattern = pattern_named(bpe->pattern);
    if (!strpbrk(pattern, "\\[.|+*"))
        instance_fail(instance, "pattern", error,
                      "%s is not gpt2, gpt4, nanochat or a regular expression", pattern);
    else if (!splitter_add(arena, &(Splitter){0}, pattern, &problem))
        instance_fail(instance, "pattern", error, "%s", problem.message);
    arena_free(arena);
    return !failed(error) && check_special_tokens(instance, error);
}

// The bytes are numbered as the `tokenizers` library has them, so both break ties alike.
static Tokenizer *make_bpe(Arena *arena, const Instance *instance, TokenizerInput input,
                           Error *error) {
    const Bpe *bpe = instance->self;
    Arena *scratch = arena_new();
    Vocabulary vocabulary = {.is_byte_level = true, .pattern = pattern_named(bpe->pattern)};
    for (int i = 0; i < 512; i++)
        if ((byte_character(i % 256) >= 256) == (i >= 256)) add_byte(scratch, &vocabulary, i % 256);
    Tokenizer *tokenizer = NULL, *cutter = define(scratch, instance, &vocabulary, error);
    ByteMap counts;
    if (cutter && count_words(scratch, input.corpus, cutter, bpe->max_bytes, &counts, error)) {
        learn_merges(scratch, &counts, bpe->vocab_size - bpe->special.tokens.count, &vocabulary);
        tokenizer = define(arena, instance, &vocabulary, error);
    }
    arena_free(scratch);
    if (tokenizer && tokenizer->size < bpe->vocab_size)
        log_warning("the text has pairs for only %d of the %d tokens", tokenizer->size,
                    bpe->vocab_size);
    return tokenizer;
}

static const TokenizerType bpe_tokenizer = {
    COMPONENT("bpe", Bpe, bpe_fields, "byte-level BPE, learned from the training text",
              .check = check_bpe),
    .reads_corpus = true,
    .make = make_bpe,
};

typedef struct {
    const char *path;
} Published;

static const Field published_fields[] = {
    FIELD_PATH(Published, path, REQUIRED, "a tokenizer.json, a folder with one, or hf://ORG/NAME",
               .only_starts = true),
    {0},
};

static Tokenizer *load(Arena *arena, const Instance *instance, TokenizerInput input, Error *error) {
    return tokenizer_load(arena, ((const Published *)instance->self)->path, input.may_download,
                          error);
}

static const TokenizerType pretrained_tokenizer = {
    COMPONENT("pretrained", Published, published_fields, "one that has been made already"),
    .make = load,
};

const void *const builtin_tokenizers[] = {&characters_tokenizer, &bytes_tokenizer, &bpe_tokenizer,
                                          &pretrained_tokenizer, NULL};
