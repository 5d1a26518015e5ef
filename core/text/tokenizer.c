// Defines, loads and saves tokenizers.
#include "core/formats/sha256.h"
#include "core/net/repository.h"
#include "core/text/rules.h"

#include <unistd.h>

#define TEMPLATE_FILE "chat_template.jinja"

static const char *spelling(Arena *arena, const Vocabulary *vocabulary, int32_t id) {
    Bytes piece = vocabulary->pieces.items[id];
    Text text = {.arena = arena};
    for (size_t i = 0; vocabulary->is_byte_level && i < piece.size; i++)
        text_append_character(&text, byte_character(piece.data[i]));
    return text.data ? text.data : str_copy_n(arena, (const char *)piece.data, piece.size);
}

static json_t *model_json(Arena *arena, const Vocabulary *vocabulary) {
    json_t *ids = json_object(), *merges = json_array();
    for (int32_t id = 0; id < vocabulary->pieces.count; id++)
        json_object_set_new(ids, spelling(arena, vocabulary, id), json_integer(id));
    for (int i = 0; i < vocabulary->merges.count; i++) {
        Pair pair = vocabulary->merges.items[i];
        json_array_append_new(merges, json_sprintf("%s %s", spelling(arena, vocabulary, pair.left),
                                                   spelling(arena, vocabulary, pair.right)));
    }
    return json_pack("{s:s, s:o, s:o}", "type", "BPE", "vocab", ids, "merges", merges);
}

static json_t *byte_level_json(void) {
    return json_pack("{s:s, s:b, s:b, s:b}", "type", "ByteLevel", "add_prefix_space", false,
                     "trim_offsets", false, "use_regex", false);
}

static json_t *pre_tokenizer_json(const Vocabulary *vocabulary) {
    if (!vocabulary->is_byte_level) return json_null();
    if (!vocabulary->pattern) return byte_level_json();
    return json_pack("{s:s, s:[{s:s, s:{s:s}, s:s, s:b}, o]}", "type", "Sequence", "pretokenizers",
                     "type", "Split", "pattern", "Regex", vocabulary->pattern, "behavior",
                     "Isolated", "invert", false, byte_level_json());
}

static json_t *template_part(const char *kind, const char *id) {
    return json_pack("{s:{s:s, s:i}}", kind, "id", id, "type_id", 0);
}

static json_t *post_processor_json(const char *bos, int id) {
    if (!bos) return json_null();
    return json_pack("{s:s, s:[o, o], s:[o, o, o], s:{s:{s:s, s:[i], s:[s]}}}", "type",
                     "TemplateProcessing", "single", template_part("SpecialToken", bos),
                     template_part("Sequence", "A"), "pair", template_part("SpecialToken", bos),
                     template_part("Sequence", "A"), template_part("Sequence", "B"),
                     "special_tokens", bos, "id", bos, "ids", id, "tokens", bos);
}

Tokenizer *tokenizer_define(Arena *arena, const Vocabulary *vocabulary, SpecialTokens special,
                            const char *name, Error *error) {
    Arena *scratch = arena_new();
    json_t *added = json_array();
    int first = vocabulary->pieces.count;
    for (int i = 0; i < special.tokens.count; i++)
        json_array_append_new(added, json_pack("{s:i, s:s, s:b, s:b, s:b, s:b, s:b}", "id",
                                               first + i, "content", special.tokens.items[i],
                                               "single_word", false, "lstrip", false, "rstrip",
                                               false, "normalized", false, "special", true));
    int bos = special.bos ? first + strings_index(special.tokens, special.bos) : NO_TOKEN;
    json_t *decoder =
        vocabulary->is_byte_level ? byte_level_json() : json_pack("{s:s}", "type", "Fuse");
    json_t *json =
        json_pack("{s:s, s:o, s:n, s:o, s:o, s:o, s:o}", "version", "1.0", "added_tokens", added,
                  "normalizer", "pre_tokenizer", pre_tokenizer_json(vocabulary), "post_processor",
                  post_processor_json(special.bos, bos), "decoder", decoder, "model",
                  model_json(scratch, vocabulary));
    json_t *config = json_pack("{s:s, s:s?, s:s?}", "tokenizer_class", "PreTrainedTokenizerFast",
                               "bos_token", special.bos, "eos_token", special.eos);
    Bytes definition = bytes_of_text(json_indented(scratch, json_own(scratch, json)));
    Tokenizer *tokenizer =
        tokenizer_parse(arena, definition, json_own(scratch, config), name, error);
    arena_free(scratch);
    return tokenizer;
}

// A model may stop at more tokens than its tokenizer's one.
static void read_stop_tokens(const Repository *repository, json_t *config) {
    json_t *ids =
        json_object_get(repository_json(repository, "generation_config.json"), "eos_token_id");
    if (!ids) ids = json_object_get(repository_json(repository, "config.json"), "eos_token_id");
    if (json_is_integer(ids)) json_object_set_new(config, STOP_TOKENS_KEY, json_pack("[O]", ids));
    if (json_is_array(ids)) json_object_set(config, STOP_TOKENS_KEY, ids);
}

// As in transformers, a chat template in a file of its own comes before that of the config.
static json_t *read_config(const Repository *repository) {
    json_t *config = repository_json(repository, TOKENIZER_CONFIG_FILE);
    if (!json_is_object(config)) config = json_own(repository->arena, json_object());
    const char *path = repository_file(repository, TEMPLATE_FILE);
    Bytes text;
    if (path && file_read(repository->arena, path, &text, repository->error))
        json_object_set_new(config, "chat_template", json_from_text((const char *)text.data));
    read_stop_tokens(repository, config);
    return config;
}

static void explain_absence(const Repository *repository) {
    static const char *const others[] = {"tokenizer.model", "spiece.model", "vocab.json",
                                         "vocab.txt"};
    repository_fail_missing(repository, TOKENIZER_FILE);
    for (int i = 0; i < COUNT_OF(others); i++)
        if (repository_file_at_hand(repository, others[i]))
            error_hint(repository->error,
                       "kiln does not read %s; the tokenizer's save_pretrained writes that file",
                       others[i]);
}

Tokenizer *tokenizer_load(Arena *arena, const char *source, bool may_download, Error *error) {
    Arena *scratch = arena_new();
    bool is_file = !hub_is_address(source) && !path_is_folder(source);
    Repository repository = repository_open(
        scratch, is_file ? path_parent(scratch, source) : source, may_download, error);
    const char *path = is_file ? source : repository_file(&repository, TOKENIZER_FILE);
    if (!path) explain_absence(&repository);
    Bytes definition = {0};
    if (path) file_read(scratch, path, &definition, error);
    const json_t *config = read_config(&repository);
    Tokenizer *tokenizer =
        failed(error) ? NULL
                      : tokenizer_parse(arena, definition, config,
                                        is_file ? source : repository_pin(&repository), error);
    arena_free(scratch);
    return tokenizer;
}

bool tokenizer_download(const char *source, Error *error) {
    if (!hub_is_address(source)) return true;
    Arena *arena = arena_new();
    Repository repository = repository_open(arena, source, true, error);
    if (repository_file(&repository, TOKENIZER_FILE)) {
        read_config(&repository);
        if (!failed(error)) repository_pin(&repository);
    }
    arena_free(arena);
    return !failed(error);
}

// The definition comes last, so a folder that has it is whole.
bool tokenizer_save(const Tokenizer *tokenizer, const char *folder, Error *error) {
    Arena *arena = arena_new();
    unlink(path_join(arena, folder, TEMPLATE_FILE));
    bool saved = folder_make(folder, error) &&
                 json_write_file(path_join(arena, folder, TOKENIZER_CONFIG_FILE), tokenizer->config,
                                 error) &&
                 file_write(path_join(arena, folder, TOKENIZER_FILE), tokenizer->definition.data,
                            tokenizer->definition.size, error);
    arena_free(arena);
    return saved;
}

ShortText tokenizer_fingerprint(const Tokenizer *tokenizer) {
    return sha256_of(tokenizer->definition);
}

int32_t tokenizer_find_whole(const Tokenizer *tokenizer, Bytes text, bool special, size_t *at) {
    const TokenizerRules *rules = tokenizer->rules;
    for (; *at < text.size; ++*at) {
        if (!rules->starts_whole[text.data[*at]]) continue;
        int32_t longest = NO_TOKEN, node = 0;
        for (size_t end = *at; end < text.size; end++) {
            const MapEntry *next =
                byte_map_find(&rules->whole, pair_key(&(Pair){node, text.data[end]}));
            if (!next) break;
            node = (int32_t)next->value;
            const MapEntry *token =
                byte_map_find(&rules->whole, pair_key(&(Pair){node, TOKEN_END}));
            if (token && (special || !tokenizer->is_special[token->value]))
                longest = (int32_t)token->value;
        }
        if (longest != NO_TOKEN) return longest;
    }
    return NO_TOKEN;
}

void tokenizer_decode(const Tokenizer *tokenizer, TokenList tokens, Text *text) {
    for (int i = 0; i < tokens.count; i++) {
        Bytes piece = tokenizer->pieces[tokens.items[i]];
        if (piece.size) text_append_n(text, (const char *)piece.data, piece.size);
    }
}

bool tokens_contain(TokenList tokens, int32_t token) {
    for (int i = 0; i < tokens.count; i++)
        if (tokens.items[i] == token) return true;
    return false;
}
