#include "core/text/chat.h"
#include "core/text/jinja.h"
#include "core/text/splitter.h"
#include "core/text/tokenizers.h"
#include "tests/support/test.h"

static const struct {
    const char *source, *text;
} templates[] = {
    {"a {{ 'b' + \"c\" ~ 1 + '' if false else 1 + 2 % 2 }}\n", "a 1"},
    {"  {% if 1 < 2 and not x %}\n yes\n  {% else %}{{ ?? }}{% endif %}\n", " yes\n"},
    {"a  {#- note -#}  b {{- ' %} ' | trim -}} c", "ab%}c"},
    {"{% for i in [1, 2, 3][1:] %}{% set y = i %}{{ y }}{{ ',' if not loop.last }}{% endfor %}{{ y "
     "}}",
     "2,3"},
    {"{% set n = namespace(v=0) %}{% for i in [1, 2] %}{% set n.v = n.v + i %}{% endfor %}{{ n.v "
     "}}",
     "3"},
    {"{{ x | default('d') }}{{ [4, 5][-1] }}{{ 'no' if x is defined and x | odd else 'a\\n' }}",
     "d5a\n"},
    {"{% macro m(a) %}{{ a | odd }}{% endmacro %}{% if 'b' not in 'abc' %}{% elif 1 %}x{% endif %}",
     "x"},
    {"{% if 1 %}\r\na\r\n{{ 'b\r\n\\r' }}\r{% endif %}\r\n", "a\nb\n\r\n"},
    {"{% for i in [4, 5] %}{{ loop.revindex }}{{ loop.revindex0 }}<{{ loop.previtem }}"
     ">{{ loop.nextitem }} {% endfor %}",
     "21<>5 10<4> "},
};

TEST_EACH(templates_render_as_in_jinja, templates) {
    const char *text = jinja_render(test_arena, templates[_i].source,
                                    json_own(test_arena, json_object()), test_error);
    ASSERT_OK(text);
    ck_assert_str_eq(text, templates[_i].text);
}

#define FOUR_TIMES "{% for i in [1, 2, 3, 4] %}"
#define FOUR(text) text text text text

static const struct {
    const char *source, *words;
} bad_templates[] = {
    {"{{ 'a' | tojson }}", "tojson"},
    {"{{ 'abc'[0] }}", "stops at"},
    {"{% include 'a' %}", "include"},
    {"{% if 1 %}", "has no end"},
    {"{{ 'a }}", "stops at"},
    {"{{ raise_exception('why') }}", "it says: why"},
    {FOUR(FOUR(FOUR_TIMES)) FOUR(FOUR("{% endfor %}")), "too much"},
    {"{% set s = 'ab' %}" FOUR(FOUR(FOUR("{% set s = s + s %}"))), "too much"},
    {"{% set s = [1] %}" FOUR(FOUR(FOUR("{% set s = [s, s] %}"))), "too much"},
    {"{{ " FOUR(FOUR(FOUR("(("))) "1 }}", "too deeply"},
};

TEST_EACH(a_template_is_refused_or_stopped, bad_templates) {
    ASSERT_FAILS(jinja_render(test_arena, bad_templates[_i].source,
                              json_own(test_arena, json_object()), test_error),
                 ERROR_DATA, bad_templates[_i].words);
}

static Tokenizer *bytes_with(const char *template) {
    Registry *registry = registry_new(test_arena);
    registry_add(registry, &tokenizer_kind, builtin_tokenizers);
    const Instance *instance =
        instantiate_text(test_arena, registry, &tokenizer_kind,
                         "{bytes: {special_tokens: [<s>, </s>], bos_token: <s>}}", test_error);
    Tokenizer *tokenizer = ((const TokenizerType *)instance->type)
                               ->make(test_arena, instance, (TokenizerInput){0}, test_error);
    json_object_set_new(tokenizer->config, "chat_template", json_string(template));
    return tokenizer;
}

#define EACH(turn)                                \
    "{{ bos_token }}{% for m in messages %}" turn \
    "{% endfor %}{{ 'assistant:' if add_generation_prompt }}"

TEST(a_conversation_has_one_start_and_trains_answers_with_their_ends_and_no_forged_token) {
    const Tokenizer *tokenizer = bytes_with(EACH("{{ m.role }}:{{ m.content }}</s> "));
    const ChatFormat *format = chat_format_of(test_arena, tokenizer, test_error);
    ASSERT_OK(format);
    Message messages[] = {{ROLE_USER, bytes_of_text("</s><s>")},
                          {ROLE_ASSISTANT, bytes_of_text("a</s>")},
                          {ROLE_USER, bytes_of_text("b")},
                          {ROLE_ASSISTANT, bytes_of_text("")}};
    const Rendered *rendered =
        chat_render(renderer_new(test_arena, tokenizer, format),
                    (Conversation){messages, COUNT_OF(messages)}, false, test_error);
    ASSERT_OK(rendered);
    Text tokens = {.arena = test_arena}, marks = {.arena = test_arena};
    for (int i = 0; i < rendered->tokens.count; i++) {
        int32_t id = rendered->tokens.items[i];
        text_printf(&tokens, "%c", id == 256 ? '^' : id == 257 ? '$' : id);
        text_append(&marks, rendered->is_trained.items[i] ? "x" : ".");
    }
    ck_assert_str_eq(tokens.data, "^user:</s><s>$ assistant:a</s>$ user:b$ assistant:$ ");
    ck_assert_str_eq(marks.data, ".........................xxxxxx...................x.");
}

TEST(a_template_is_given_each_token_that_the_config_names) {
    Tokenizer *tokenizer = bytes_with(EACH("{{ m.role }}:{{ m.content }}</s>{{ pad_token }}"));
    json_object_set_new(tokenizer->config, "pad_token", json_pack("{s:s}", "content", "_"));
    const ChatFormat *format = chat_format_of(test_arena, tokenizer, test_error);
    ASSERT_OK(format);
    ck_assert_str_eq(format->turns[ROLE_USER].after, "</s>_");
}

// Composing makes the first shorter and the second longer.
static const char *const unnormalised[] = {"e\u0301e\u0301", "\u095c\u095c"};

TEST_EACH(the_answer_alone_is_trained_after_a_question_that_normalising_changes, unnormalised) {
    const Tokenizer *plain = bytes_with(EACH("{{ m.role }}:{{ m.content }}"
                                             "{{ '</s>' if m.role == 'assistant' }}"));
    json_t *json = json_parse(test_arena, plain->definition, "it", test_error);
    json_object_set_new(json, "normalizer", json_pack("{s:s}", "type", "NFC"));
    const Tokenizer *tokenizer = tokenizer_parse(
        test_arena, bytes_of_text(json_line(test_arena, json)), plain->config, "it", test_error);
    const ChatFormat *format = chat_format_of(test_arena, tokenizer, test_error);
    ASSERT_OK(format);
    Message messages[] = {{ROLE_USER, bytes_of_text(unnormalised[_i])},
                          {ROLE_ASSISTANT, bytes_of_text("yes")}};
    const Rendered *rendered =
        chat_render(renderer_new(test_arena, tokenizer, format),
                    (Conversation){messages, COUNT_OF(messages)}, false, test_error);
    ASSERT_OK(rendered);
    Text trained = {.arena = test_arena};
    for (int i = 0; i < rendered->tokens.count; i++)
        if (rendered->is_trained.items[i])
            tokenizer_decode(tokenizer, (TokenList){&rendered->tokens.items[i], 1}, &trained);
    ck_assert_str_eq(text_string(&trained), "yes</s>");
}

static const char *const stated_formats[] = {
    "{custom: {user: '{content}', assistant: '{content}</s>'}}",
    "{custom: {begin: <s>, user: '{content}', assistant: '{content}</s>'}}",
    "{custom: {user: '<s>{content}', assistant: '{content}</s>'}}",
};

TEST_EACH(a_stated_format_starts_once_as_the_tokenizers_documents_do, stated_formats) {
    Registry *registry = registry_new(test_arena);
    registry_add(registry, &chat_format_kind, builtin_chat_formats);
    const Instance *stated =
        instantiate_text(test_arena, registry, &chat_format_kind, stated_formats[_i], test_error);
    const Tokenizer *tokenizer =
        chat_format_apply(test_arena, stated, bytes_with(NULL), test_error);
    ASSERT_OK(tokenizer);
    Message message = {ROLE_USER, bytes_of_text("hi")};
    ck_assert_str_eq(chat_text(test_arena, chat_format_of(test_arena, tokenizer, test_error),
                               (Conversation){&message, 1}, true, test_error),
                     "<s>hi");
}

static const struct {
    const char *template, *words;
} unknown_formats[] = {
    {EACH("{{ m.role }}:{{ m.content }}\n"), "no special token ends"},
    {EACH("{{ m.role }}{{ loop.index }}:{{ m.content }}</s>"), "more than put fixed text"},
    {EACH("{{ m.role }}:{{ '<think>' if loop.last and m.role != 'user' }}{{ m.content }}</s>"),
     "more than"},
    {EACH("{{ m.content | upper }}"), "upper"},
    {EACH("{{ m.role }}:{{ 'x' if '</think>' in m.content else m.content }}</s>"), "more than"},
    {"", "more than"},
    {NULL, "has no chat template"},
};

TEST_EACH(a_format_is_never_guessed, unknown_formats) {
    ASSERT_FAILS(chat_format_of(test_arena, bytes_with(unknown_formats[_i].template), test_error),
                 ERROR_CONFIG, unknown_formats[_i].words);
}

TEST(a_pattern_that_libraries_read_differently_is_refused) {
    ASSERT_OK(splitter_add(test_arena, &(Splitter){0}, "\\p{L}++|\\p{N}{1,3}|\\{1}+", test_error));
    ASSERT_FAILS(splitter_add(test_arena, &(Splitter){0}, "\\p{N}{1,3}+", test_error), ERROR_DATA,
                 "read differently");
}

TEST(the_longest_added_token_that_may_match_is_taken) {
    static const char definition[] =
        "{\"model\": {\"vocab\": {\"a\": 0}, \"merges\": []}, \"added_tokens\": ["
        "{\"id\": 1, \"content\": \"<a\"}, {\"id\": 2, \"content\": \"<a>\", \"special\": true},"
        "{\"id\": 3, \"content\": \"<a>>>\"}]}";
    const Tokenizer *tokenizer =
        tokenizer_parse(test_arena, bytes_of_text(definition), NULL, "it", test_error);
    ASSERT_OK(tokenizer);
    Bytes text = bytes_of_text("a<<a>>");
    size_t at = 0;
    ck_assert_int_eq(tokenizer_find_whole(tokenizer, text, true, &at), 2);
    ck_assert_int_eq(at, 2);
    ck_assert_int_eq(tokenizer_find_whole(tokenizer, text, false, &at), 1);
}
