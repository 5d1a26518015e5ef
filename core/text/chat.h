// The one renderer of conversations, for training and for generation.
#pragma once

#include "core/registry/registry.h"
#include "core/text/tokenizer.h"

typedef enum { ROLE_SYSTEM, ROLE_USER, ROLE_ASSISTANT, ROLE_COUNT } Role;

extern const char *const role_names[ROLE_COUNT];

typedef struct {
    Role role;
    Bytes content;
    bool is_context; // it is not taught, even if it is the assistant's
} Message;

typedef LIST(Message) Conversation;

typedef struct {
    const char *before, *after;
} Turn;

typedef struct {
    const char *begin;
    const char *no_system;  // stands in place of a system message that a conversation lacks
    Turn turns[ROLE_COUNT]; // the system's is NULL if the format has no place for one
    bool trims;             // the space around each message
    int32_t end;            // the special token that ends the assistant's turn
} ChatFormat;

// The format that the tokenizer's chat template gives. One that is missing, or that does anything
// but put fixed text around each message, is an ERROR_CONFIG.
const ChatFormat *chat_format_of(Arena *arena, const Tokenizer *tokenizer, Error *error);
// Whether that would succeed.
bool chat_format_exists(const Tokenizer *tokenizer);

// A format that a config states.
extern const Kind chat_format_kind;
extern const void *const builtin_chat_formats[];
// A copy of the tokenizer with that as its template.
Tokenizer *chat_format_apply(Arena *arena, const Instance *format, const Tokenizer *tokenizer,
                             Error *error);

typedef struct {
    TokenList tokens;
    LIST(bool) is_trained; // the assistant's messages, and the token that ends each
} Rendered;

typedef struct Renderer Renderer;

// Each thread needs its own.
Renderer *renderer_new(Arena *arena, const Tokenizer *tokenizer, const ChatFormat *format);
// With `prompts`, it ends with the start of the assistant's turn. What a message says never becomes
// a special token. The result lasts until the next call. Failures are ERROR_DATA.
const Rendered *chat_render(Renderer *renderer, Conversation conversation, bool prompts,
                            Error *error);
// The same as text, in which messages and format can no longer be told apart.
const char *chat_text(Arena *arena, const ChatFormat *format, Conversation conversation,
                      bool prompts, Error *error);
