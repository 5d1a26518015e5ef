// Renders conversations. All the text between two special tokens is encoded together, as it would
// be by a library that renders to text first.
#include "core/text/chat.h"

const char *const role_names[ROLE_COUNT] = {"system", "user", "assistant"};

typedef enum { OF_FORMAT, OF_MESSAGE, OF_ANSWER } SpanKind;
typedef bool SpanSink(void *context, Bytes text, SpanKind kind, Error *error);

static bool walk(const ChatFormat *format, Conversation conversation, bool prompts, SpanSink *sink,
                 void *context, Error *error) {
    bool has_system = conversation.count && conversation.items[0].role == ROLE_SYSTEM;
    if (has_system && !format->turns[ROLE_SYSTEM].before)
        return fail(error, ERROR_DATA, "the chat format has no place for a system message");
    sink(context, bytes_of_text(format->begin), OF_FORMAT, error);
    if (!has_system) sink(context, bytes_of_text(format->no_system), OF_FORMAT, error);
    for (int i = 0; i < conversation.count && !failed(error); i++) {
        Message message = conversation.items[i];
        Turn turn = format->turns[message.role];
        if (i && message.role == ROLE_SYSTEM)
            return fail(error, ERROR_DATA, "message %d is the system's, which must be first",
                        i + 1);
        sink(context, bytes_of_text(turn.before), OF_FORMAT, error);
        sink(context, format->trims ? utf8_strip(message.content) : message.content,
             message.role == ROLE_ASSISTANT && !message.is_context ? OF_ANSWER : OF_MESSAGE, error);
        sink(context, bytes_of_text(turn.after), OF_FORMAT, error);
    }
    if (prompts)
        sink(context, bytes_of_text(format->turns[ROLE_ASSISTANT].before), OF_FORMAT, error);
    return !failed(error);
}

static bool append_text(void *text, Bytes part, SpanKind kind, Error *error) {
    text_append_n(text, (const char *)part.data, part.size);
    return true;
}

const char *chat_text(Arena *arena, const ChatFormat *format, Conversation conversation,
                      bool prompts, Error *error) {
    Text text = {.arena = arena};
    return walk(format, conversation, prompts, append_text, &text, error) ? text.data : NULL;
}

struct Renderer {
    Arena *arena;
    const Tokenizer *tokenizer;
    const ChatFormat *format;
    Encoder *encoder;
    Rendered rendered;
    Text plain;           // since the last special token
    int64_t answer_start; // in that; negative outside an answer
};

Renderer *renderer_new(Arena *arena, const Tokenizer *tokenizer, const ChatFormat *format) {
    Renderer renderer = {arena, tokenizer, format, encoder_new(arena, tokenizer),
                         .plain = {.arena = arena}};
    return arena_copy(arena, &renderer, sizeof renderer);
}

// Where the answer starts among the bytes of the tokens. That differs from its place in the text if
// the tokenizer normalises what comes before, or leaves some of it out.
static int64_t encoded_answer_start(Renderer *renderer, Error *error) {
    if (renderer->answer_start <= 0) return renderer->answer_start;
    TokenList *tokens = &renderer->rendered.tokens;
    Bytes before = {(const uint8_t *)renderer->plain.data, (size_t)renderer->answer_start};
    int kept = tokens->count;
    encoder_add(renderer->encoder, before, false, tokens, error);
    int64_t start = 0;
    while (tokens->count > kept)
        start += (int64_t)renderer->tokenizer->pieces[tokens->items[--tokens->count]].size;
    return start;
}

// Encodes the plain text, and then adds the special token, if there is one.
static bool flush(Renderer *renderer, int32_t special, Error *error) {
    Rendered *rendered = &renderer->rendered;
    Bytes plain = {(const uint8_t *)text_string(&renderer->plain), renderer->plain.length};
    if (!encoder_add(renderer->encoder, plain, false, &rendered->tokens, error)) return false;
    if (special != NO_TOKEN) PUSH(renderer->arena, &rendered->tokens, special);
    int64_t end = 0, start = encoded_answer_start(renderer, error);
    for (int i = rendered->is_trained.count; i < rendered->tokens.count; i++) {
        end += (int64_t)renderer->tokenizer->pieces[rendered->tokens.items[i]].size;
        PUSH(renderer->arena, &rendered->is_trained, start >= 0 && end > start);
    }
    renderer->plain.length = 0;
    renderer->answer_start = -1;
    return true;
}

static bool append_tokens(void *context, Bytes text, SpanKind kind, Error *error) {
    Renderer *renderer = context;
    const Tokenizer *tokenizer = renderer->tokenizer;
    if (kind == OF_ANSWER) renderer->answer_start = (int64_t)renderer->plain.length;
    for (size_t at = 0; kind == OF_FORMAT && at < text.size;) {
        int32_t id = tokenizer_find_whole(tokenizer, text, true, &at);
        if (id == NO_TOKEN) break;
        text_append_n(&renderer->plain, (const char *)text.data, at);
        text = bytes_from(text, at + tokenizer->pieces[id].size);
        at = 0;
        if (!tokenizer->is_special[id])
            tokenizer_decode(tokenizer, (TokenList){&id, 1}, &renderer->plain);
        else if (!flush(renderer, id, error))
            return false;
    }
    return append_text(&renderer->plain, text, kind, error);
}

const Rendered *chat_render(Renderer *renderer, Conversation conversation, bool prompts,
                            Error *error) {
    renderer->rendered.tokens.count = renderer->rendered.is_trained.count = 0;
    renderer->plain.length = 0;
    renderer->answer_start = -1;
    bool done = walk(renderer->format, conversation, prompts, append_tokens, renderer, error) &&
                flush(renderer, NO_TOKEN, error);
    return done ? &renderer->rendered : NULL;
}
