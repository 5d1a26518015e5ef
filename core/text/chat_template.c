// Finds the format of a chat template by running it on marked conversations, and then proves it:
// kiln's renderer must give the template's own text for other conversations too.
#include "core/text/chat.h"
#include "core/text/jinja.h"

typedef struct {
    Arena *arena;
    const char *source;
    json_t *variables;
    Error *error;
} Probe;

// A letter for each message: its role's first. Message i is `padding`, a mark with i, and
// `padding`.
static Conversation conversation_of(Arena *arena, const char *roles, const char *padding) {
    Conversation conversation = {0};
    for (int i = 0; roles[i]; i++) {
        Role role = roles[i] == 's' ? ROLE_SYSTEM : roles[i] == 'u' ? ROLE_USER : ROLE_ASSISTANT;
        const char *content = str_format(arena, "%s\a%d\a%s", padding, i, padding);
        PUSH(arena, &conversation, (Message){role, bytes_of_text(content)});
    }
    return conversation;
}

static const char *run_template(const Probe *probe, Conversation conversation, bool prompts) {
    json_t *messages = json_array();
    for (int i = 0; i < conversation.count; i++)
        json_array_append_new(messages, json_pack("{s:s, s:s}", "role",
                                                  role_names[conversation.items[i].role], "content",
                                                  conversation.items[i].content.data));
    json_object_set_new(probe->variables, "messages", messages);
    json_object_set_new(probe->variables, "add_generation_prompt", json_boolean(prompts));
    const char *text = jinja_render(probe->arena, probe->source, probe->variables, probe->error);
    return text ? text : "";
}

// The template's text before message `index`, or after the last.
static const char *gap(const Probe *probe, const char *roles, int index) {
    const char *text = run_template(probe, conversation_of(probe->arena, roles, ""), false);
    const char *last = strstr(text, str_format(probe->arena, "\a%d\a", index - 1));
    if (last) text = last + 3;
    return str_copy_n(probe->arena, text, strcspn(text, "\a"));
}

static const char *without_start(const char *text, const char *start) {
    return str_starts_with(text, start) ? text + strlen(start) : text;
}

static const char *without_end(Arena *arena, const char *text, const char *end) {
    return str_ends_with(text, end) ? str_copy_n(arena, text, strlen(text) - strlen(end)) : text;
}

// Each message holds the template itself, and so every text that the template could look for.
static bool agrees(const Probe *probe, const ChatFormat *format, const char *roles) {
    const char *padding = str_format(probe->arena, " \n%s \n", probe->source);
    for (int count = 1; roles[count - 1]; count++) {
        Conversation conversation =
            conversation_of(probe->arena, str_copy_n(probe->arena, roles, (size_t)count), padding);
        for (int prompts = 0; prompts <= (roles[count - 1] == 'u') && roles[count - 1] != 's';
             prompts++) {
            const char *own = chat_text(probe->arena, format, conversation, prompts, probe->error);
            if (!own || !str_equal(own, run_template(probe, conversation, prompts))) return false;
        }
    }
    return true;
}

static ChatFormat derive(const Probe *probe) {
    Arena *arena = probe->arena;
    ChatFormat format = {""};
    Turn *user = &format.turns[ROLE_USER], *assistant = &format.turns[ROLE_ASSISTANT];
    user->after = gap(probe, "u", 1);
    assistant->after = gap(probe, "ua", 2);
    assistant->before = without_start(gap(probe, "ua", 1), user->after);
    user->before = without_start(gap(probe, "uau", 2), assistant->after);
    format.no_system = without_end(arena, gap(probe, "u", 0), user->before);
    format.trims = !strstr(run_template(probe, conversation_of(arena, "u", "\f"), false), "\f");

    Probe trial = {arena, probe->source, probe->variables, NEW(arena, Error)};
    format.turns[ROLE_SYSTEM] =
        (Turn){gap(&trial, "su", 0), without_end(arena, gap(&trial, "su", 1), user->before)};
    if (!agrees(&trial, &format, "suauau")) format.turns[ROLE_SYSTEM] = (Turn){0};
    return format;
}

// Some models list several templates by name.
static const char *template_of(const Tokenizer *tokenizer) {
    const json_t *given = json_object_get(tokenizer->config, "chat_template");
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *name, *source;
        if (!json_unpack(json_array_get(given, i), "{s:s, s:s}", "name", &name, "template",
                         &source) &&
            str_equal(name, "default"))
            return source;
    }
    return json_string_value(given);
}

static json_t *variables_of(Arena *arena, const Tokenizer *tokenizer) {
    json_t *variables = json_own(arena, json_pack("{s:n, s:n}", "tools", "documents"));
    const char *key;
    json_t *token;
    json_object_foreach(tokenizer->config, key, token) {
        json_t *text = json_is_object(token) ? json_object_get(token, "content") : token;
        if (str_ends_with(key, "_token") && json_is_string(text))
            json_object_set(variables, key, text);
    }
    const int32_t ids[] = {tokenizer->bos, tokenizer->eos};
    for (int i = 0; i < COUNT_OF(ids); i++)
        if (ids[i] != NO_TOKEN)
            json_object_set_new(variables, i ? "eos_token" : "bos_token",
                                json_string((const char *)tokenizer->pieces[ids[i]].data));
    return variables;
}

const ChatFormat *chat_format_of(Arena *arena, const Tokenizer *tokenizer, Error *error) {
    Probe probe = {arena, template_of(tokenizer), variables_of(arena, tokenizer),
                   NEW(arena, Error)};
    ChatFormat *format = NEW(arena, ChatFormat);
    if (probe.source) {
        *format = derive(&probe);
        if (!agrees(&probe, format, "uauau"))
            fail(probe.error, ERROR_DATA, "it does more than put fixed text around each message");
        format->end = tokenizer_find_whole(
            tokenizer, bytes_of_text(format->turns[ROLE_ASSISTANT].after), true, &(size_t){0});
        if (format->end == NO_TOKEN || !tokenizer->is_special[format->end])
            fail(probe.error, ERROR_DATA, "no special token ends the assistant's turn");
        if (!failed(probe.error)) return format;
        fail(error, ERROR_CONFIG, "kiln cannot follow the chat template of %s: %s", tokenizer->name,
             probe.error->message);
    }
    fail(error, ERROR_CONFIG, "%s has no chat template", tokenizer->name);
    error_hint(error,
               "state the format, as in chat_format=plain; `kiln list chat_format` has them");
    return NULL;
}

bool chat_format_exists(const Tokenizer *tokenizer) {
    Arena *arena = arena_new();
    bool exists = chat_format_of(arena, tokenizer, NEW(arena, Error));
    arena_free(arena);
    return exists;
}
