// Continues prompts with a language model, by the settings under `generation`.
#pragma once

#include "core/text/chat.h"
#include "core/train/trained/decoder.h"

typedef struct {
    // Given by the caller.
    TokenList prompt;
    uint64_t number; // with the seed, it decides the draws

    TokenList tokens; // the new ones, without one that ends the text
    Text text;        // theirs, as UTF-8, up to any stop text
    bool has_stopped; // rather than reached max_new_tokens
    int32_t ending;   // the token that ended it, or NO_TOKEN

    // Private.
    TokenList sequence;
    Text raw;
    size_t settled;
} Completion;

typedef struct {
    Arena *arena;
    const Task *task;
    const Tokenizer *tokenizer;
    const ChatFormat *format; // NULL unless it chats
    Renderer *renderer;       // likewise
    Encoder *encoder;
    Sampling sampling;  // that of the settings, unless the caller changes it
    bool heeds_signals; // if the caller sets it, one ends the writing with ERROR_STOPPED

    // Optional: gets each part of a completion's text that no later token can change.
    void (*show)(void *context, Bytes text);
    void *context;

    Decoder *decoder; // see writer_start
    int64_t batch_size;
} Writer;

// Fails unless the task is a language model with a tokenizer, and with a chat format if it `chats`.
Writer *writer_new(Arena *arena, const Task *task, bool chats, Error *error);
// The tokens of a text, or, if it chats, of a conversation in which the user says it. `system` may
// be NULL.
bool writer_prompt(Writer *writer, const char *system, const char *text, TokenList *prompt,
                   Error *error);
// Compiles the model. `options.longest` is that of the prompts, and `cached` comes from the
// settings.
bool writer_start(Writer *writer, Device *device, DecoderOptions options, Error *error);
// Fills in any number of completions, in `arena`. A completion does not depend on the others.
bool writer_complete(Writer *writer, Arena *arena, Completion *completions, int64_t count,
                     Error *error);
