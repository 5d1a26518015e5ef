// The chat formats that a config can state. Each becomes a template, which checkpoints and exports
// keep as they would a published one.
#include "core/text/chat.h"

#define CONTENT "{content}"
#define EOS "{eos}"

const Kind chat_format_kind = {"chat_format", "how a conversation becomes one text"};

typedef struct {
    const char *begin, *turns[ROLE_COUNT], *default_system;
    bool trim;
} Patterns;

typedef struct {
    Component component;
    Patterns patterns; // unless they are its fields
} ChatFormatType;

static void append_literal(Text *source, const char *text, size_t size) {
    text_append(source, "{{ '");
    for (const char *end = text + size; text < end; text++) {
        const char *escaped = strchr("\n\r\\'", *text);
        if (str_starts_with(text, EOS)) {
            text_append(source, "' + eos_token + '");
            text += strlen(EOS) - 1;
        } else {
            text_printf(source, escaped ? "\\%c" : "%c",
                        *text == '\n'   ? 'n'
                        : *text == '\r' ? 'r'
                                        : *text);
        }
    }
    text_append(source, "' }}");
}

// Around the message, or around `fixed` if that is not NULL.
static void append_turn(Text *source, const Patterns *patterns, Role role, const char *fixed) {
    const char *pattern = patterns->turns[role], *content = strstr(pattern, CONTENT);
    append_literal(source, pattern, (size_t)(content - pattern));
    if (fixed)
        append_literal(source, fixed, strlen(fixed));
    else
        text_printf(source, "{{ message.content%s }}", patterns->trim ? " | trim" : "");
    content += strlen(CONTENT);
    append_literal(source, content, strlen(content));
}

// A model whose documents all start with a token has never seen a text without it.
static void append_prefix(Text *source, const Patterns *patterns, const Tokenizer *tokenizer) {
    Text prefix = {.arena = source->arena};
    tokenizer_decode(tokenizer, tokenizer->prefix, &prefix);
    const char *start = *patterns->begin ? patterns->begin : patterns->turns[ROLE_USER];
    if (!prefix.length || str_starts_with(start, prefix.data) ||
        (str_starts_with(start, EOS) && tokenizer->prefix.items[0] == tokenizer->eos))
        return;
    append_literal(source, prefix.data, prefix.length);
}

static const char *write_template(Arena *arena, const Patterns *patterns,
                                  const Tokenizer *tokenizer) {
    Text source = {.arena = arena};
    append_prefix(&source, patterns, tokenizer);
    append_literal(&source, patterns->begin, strlen(patterns->begin));
    bool has_system = patterns->turns[ROLE_SYSTEM];
    if (has_system && patterns->default_system) {
        text_append(&source, "{% if messages[0].role != 'system' %}");
        append_turn(&source, patterns, ROLE_SYSTEM, patterns->default_system);
        text_append(&source, "{% endif %}");
    }
    text_append(&source, "{% for message in messages %}{% if false %}");
    for (Role role = has_system ? ROLE_SYSTEM : ROLE_USER; role < ROLE_COUNT; role++) {
        text_printf(&source, "{%% elif message.role == '%s' %%}", role_names[role]);
        append_turn(&source, patterns, role, NULL);
    }
    text_append(&source, "{% else %}{{ raise_exception('no such role: ' + message.role) }}"
                         "{% endif %}{% endfor %}{% if add_generation_prompt %}");
    const char *assistant = patterns->turns[ROLE_ASSISTANT];
    append_literal(&source, assistant, (size_t)(strstr(assistant, CONTENT) - assistant));
    text_append(&source, "{% endif %}");
    return source.data;
}

// What is written as <|this|> is meant as a special token.
static bool check_tokens(const Instance *format, const Tokenizer *tokenizer, const char *pattern,
                         Error *error) {
    if (strstr(pattern, EOS) && tokenizer->eos == NO_TOKEN) {
        instance_fail(format, NULL, error, "needs an end token, and %s has none", tokenizer->name);
        return error_hint(error, "list <|endoftext|> in tokenizer.special_tokens");
    }
    for (const char *end; (pattern = strstr(pattern, "<|")) && (end = strstr(pattern, "|>"));
         pattern = end) {
        Bytes name = {(const uint8_t *)pattern, (size_t)(end + 2 - pattern)};
        int32_t id = tokenizer_find_whole(tokenizer, name, true, &(size_t){0});
        if (id != NO_TOKEN && tokenizer->is_special[id]) continue;
        instance_fail(format, NULL, error, "needs the special token %.*s, which %s lacks",
                      (int)name.size, pattern, tokenizer->name);
        return error_hint(error, "chat_format=plain needs only an end token");
    }
    return true;
}

Tokenizer *chat_format_apply(Arena *arena, const Instance *format, const Tokenizer *tokenizer,
                             Error *error) {
    const ChatFormatType *type = format->type;
    const Patterns *patterns = type->patterns.begin ? &type->patterns : format->self;
    check_tokens(format, tokenizer, patterns->begin, error);
    for (Role role = patterns->turns[ROLE_SYSTEM] ? ROLE_SYSTEM : ROLE_USER;
         role < ROLE_COUNT && !failed(error); role++)
        check_tokens(format, tokenizer, patterns->turns[role], error);
    Tokenizer *copy = arena_copy(arena, tokenizer, sizeof *tokenizer);
    copy->config = json_own(arena, json_copy(tokenizer->config));
    json_object_set_new(copy->config, "chat_template",
                        json_from_text(write_template(arena, patterns, tokenizer)));
    return !failed(error) && chat_format_of(arena, copy, error) ? copy : NULL;
}

#define EACH_ROLE(before, after) \
    { before "system" after, before "user" after, before "assistant" after }

static const ChatFormatType chatml = {
    COMPONENT_WITHOUT_FIELDS("chatml",
                             "<|im_start|>ROLE, a line break, the message and <|im_end|>"),
    {"", EACH_ROLE("<|im_start|>", "\n" CONTENT "<|im_end|>\n")},
};

static const ChatFormatType llama3 = {
    COMPONENT_WITHOUT_FIELDS("llama3", "Llama 3's headers, with <|eot_id|> after each message"),
    {"<|begin_of_text|>",
     EACH_ROLE("<|start_header_id|>", "<|end_header_id|>\n\n" CONTENT "<|eot_id|>"), .trim = true},
};

static const ChatFormatType nanochat = {
    COMPONENT_WITHOUT_FIELDS("nanochat", "<|ROLE_start|>, the message and <|ROLE_end|>"),
    {"<|bos|>",
     {"<|system_start|>" CONTENT "<|system_end|>", "<|user_start|>" CONTENT "<|user_end|>",
      "<|assistant_start|>" CONTENT "<|assistant_end|>"}},
};

static const ChatFormatType plain = {
    COMPONENT_WITHOUT_FIELDS("plain", "a line with the role before each message; for any tokenizer "
                                      "with an end token"),
    {"", {"System:\n" CONTENT "\n", "User:\n" CONTENT "\n", "Assistant:\n" CONTENT EOS}},
};

static const Field custom_fields[] = {
    FIELD_STRING(Patterns, begin, "", "comes before all"),
    FIELD_STRING(Patterns, turns[ROLE_SYSTEM], null, "the system's turn; null allows none",
                 .name = "system"),
    FIELD_STRING(Patterns, turns[ROLE_USER], REQUIRED, "the user's turn, around " CONTENT,
                 .name = "user"),
    FIELD_STRING(Patterns, turns[ROLE_ASSISTANT], REQUIRED,
                 "the assistant's, with a special token or " EOS " after " CONTENT,
                 .name = "assistant"),
    FIELD_STRING(Patterns, default_system, null, "for conversations without a system message"),
    FIELD_BOOL(Patterns, trim, false, "whether to remove the space around each message"),
    {0},
};

static bool check_custom(const Instance *instance, Error *error) {
    const Patterns *patterns = instance->self;
    for (Role role = 0; role < ROLE_COUNT; role++) {
        const char *content = patterns->turns[role] ? strstr(patterns->turns[role], CONTENT) : NULL;
        if (patterns->turns[role] && (!content || strstr(content + 1, CONTENT)))
            return instance_fail(instance, role_names[role], error, "must have " CONTENT " once");
    }
    return patterns->turns[ROLE_SYSTEM] || !patterns->default_system ||
           instance_fail(instance, "default_system", error, "needs `system`, to say how it looks");
}

static const ChatFormatType custom = {
    COMPONENT("custom", Patterns, custom_fields, "your own text around each message",
              .check = check_custom),
};

const void *const builtin_chat_formats[] = {&chatml, &llama3, &nanochat, &plain, &custom, NULL};
