// Tokenizers: byte-level BPE, or single characters. Each is defined by Hugging Face's two files,
// whether kiln learned it or it was published. Failures are ERROR_DATA.
#pragma once

#include "core/base/utf8.h"
#include "core/formats/json.h"

#define TOKENIZER_FILE "tokenizer.json"
#define TOKENIZER_CONFIG_FILE "tokenizer_config.json"
// kiln's own keys in that config: the ids at which the model stops, and how the tokenizer was
// learned.
#define STOP_TOKENS_KEY "kiln_stop_tokens"
#define RECIPE_KEY "kiln_recipe"

enum { NO_TOKEN = -1 };

typedef LIST(int32_t) TokenList;
typedef struct TokenizerRules TokenizerRules;

typedef struct {
    const char *name; // where it came from
    Bytes definition; // tokenizer.json
    json_t *config;   // tokenizer_config.json
    int32_t size;
    const Bytes *pieces;      // what each token stands for
    const bool *is_special;   // likewise
    TokenList prefix, suffix; // that the definition puts around a text
    int32_t bos, eos;         // or NO_TOKEN
    TokenList ends; // of a generated text: eos, the model's others, and the next text's start
    const TokenizerRules *rules;
} Tokenizer;

bool tokens_contain(TokenList tokens, int32_t token);

// Copies the definition. `config` may be NULL. Another kind of tokenizer is refused by name.
Tokenizer *tokenizer_parse(Arena *arena, Bytes definition, const json_t *config, const char *name,
                           Error *error);
// `source` is a tokenizer.json, a folder that has one, or hf://ORG/NAME.
Tokenizer *tokenizer_load(Arena *arena, const char *source, bool may_download, Error *error);
// If the source is on the Hub, brings what tokenizer files it has into the cache.
bool tokenizer_download(const char *source, Error *error);
// Writes both files. Failures are ERROR_RUN.
bool tokenizer_save(const Tokenizer *tokenizer, const char *folder, Error *error);
// Differs between tokenizers that cut some text differently, or number their tokens differently.
ShortText tokenizer_fingerprint(const Tokenizer *tokenizer);

// The first token at or after `*at` that is matched as a whole, before the text is cut into words;
// special ones only if `special`. Moves `*at` to it, or to the end if it returns NO_TOKEN.
int32_t tokenizer_find_whole(const Tokenizer *tokenizer, Bytes text, bool special, size_t *at);
// The bytes of the tokens, which need not be whole characters.
void tokenizer_decode(const Tokenizer *tokenizer, TokenList tokens, Text *text);

// Turns texts into tokens. Each thread needs its own.
typedef struct Encoder Encoder;

Encoder *encoder_new(Arena *arena, const Tokenizer *tokenizer);
// Appends to `tokens`, which lie in the encoder's arena. Unless `special`, the text of a special
// token is plain text.
bool encoder_add(Encoder *encoder, Bytes text, bool special, TokenList *tokens, Error *error);
// The tokenizer's prefix, and then that.
bool encoder_add_prompt(Encoder *encoder, Bytes text, TokenList *tokens, Error *error);
