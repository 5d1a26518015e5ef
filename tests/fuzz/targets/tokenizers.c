// Fuzzes a tokenizer's definition, its config and chat template, and a text for it to encode.
#include "core/text/chat.h"
#include "tests/fuzz/fuzzer.h"

static void use_tokens(Arena *arena, const Tokenizer *tokenizer, TokenList tokens) {
    for (int i = 0; i < tokens.count; i++)
        INSIST(tokens.items[i] >= 0 && tokens.items[i] < tokenizer->size);
    tokenizer_decode(tokenizer, tokens, &(Text){arena});
}

static bool chat(Arena *arena, const Tokenizer *tokenizer, Bytes text, Error *error) {
    const ChatFormat *format = chat_format_of(arena, tokenizer, error);
    if (!format) return false;
    Message messages[] = {{ROLE_USER, text}, {ROLE_ASSISTANT, text}};
    const Rendered *rendered = chat_render(renderer_new(arena, tokenizer, format),
                                           (Conversation){messages, 2}, false, error);
    if (rendered) use_tokens(arena, tokenizer, rendered->tokens);
    return rendered;
}

bool fuzz_tokenizers(Arena *arena, Bytes input, Error *error) {
    InputFiles files = input_files(arena, input);
    Bytes text = bytes_of_text(input_text(arena, input_file(files, "text")));
    Bytes template = input_file(files, "template");
    json_t *config = json_parse(arena, input_file(files, "config"), "config", &(Error){0});
    if (template.data)
        json_object_set_new(config, "chat_template", json_from_text(input_text(arena, template)));
    const Tokenizer *tokenizer =
        tokenizer_parse(arena, input_file(files, "definition"), config, "definition", error);
    TokenList tokens = {0};
    if (!tokenizer || !encoder_add_prompt(encoder_new(arena, tokenizer), text, &tokens, error))
        return false;
    use_tokens(arena, tokenizer, tokens);
    return !template.data || chat(arena, tokenizer, text, error);
}
