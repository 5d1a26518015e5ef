// Reads tokenizer.json.
#include "core/text/rules.h"

enum {
    MOST_PATTERNS = 32,
    MOST_MARKS = 256, // that are put around a text, or end one
    LONGEST_ADDED = 1024,
    MOST_ADDED_BYTES = 4 << 20,
    MOST_UNUSED_IDS = 1 << 20,
};

typedef struct {
    Arena *arena, *scratch;
    Tokenizer *tokenizer;
    TokenizerRules *rules;
    Bytes *pieces;
    bool *is_special, *is_added;
    Error *error;
} Reading;

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool is_type(const json_t *step, const char *type) {
    return str_equal(text_at(step, "type"), type);
}

static bool is_set(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_true(value) || json_string_length(value) || json_number_value(value) != 0;
}

static bool refuse(const Reading *reading, const char *what, const char *name) {
    fail(reading->error, ERROR_DATA, "it has the %s %s, which kiln lacks", what, name);
    return error_hint(reading->error,
                      "kiln reads byte-level BPE, as GPT-2, Llama 3, Qwen and SmolLM have");
}

static bool fail_damaged(const Reading *reading, const char *part) {
    return fail(reading->error, ERROR_DATA, "its %s is damaged", part);
}

static bool fail_limit(const Reading *reading, int most, const char *things) {
    return fail(reading->error, ERROR_DATA, "it has more than %d %s", most, things);
}

// A step may be null, or a Sequence of others under `key`.
static bool read_steps(Reading *reading, const json_t *step, const char *key,
                       bool (*read)(Reading *, const json_t *)) {
    if (!json_is_object(step)) return true;
    if (!is_type(step, "Sequence")) return read(reading, step);
    const json_t *steps = json_object_get(step, key);
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (!read_steps(reading, json_array_get(steps, i), key, read)) return false;
    return true;
}

static bool read_normalizer(Reading *reading, const json_t *step) {
    reading->rules->composes = true;
    return is_type(step, "NFC") || refuse(reading, "normalizer", text_at(step, "type"));
}

static bool read_pre_tokenizer(Reading *reading, const json_t *step) {
    TokenizerRules *rules = reading->rules;
    const char *pattern = text_at(json_object_get(step, "pattern"), "Regex");
    if (rules->is_byte_level) return refuse(reading, "step after ByteLevel", text_at(step, "type"));
    if (is_type(step, "ByteLevel")) {
        rules->is_byte_level = true;
        if (is_set(step, "add_prefix_space")) return refuse(reading, "option", "add_prefix_space");
        if (json_is_false(json_object_get(step, "use_regex"))) return true;
        pattern = GPT2_PATTERN;
    } else if (is_type(step, "Digits")) {
        pattern = is_set(step, "individual_digits") ? "\\p{N}" : "\\p{N}+";
    } else if (!is_type(step, "Split")) {
        return refuse(reading, "pre-tokenizer", text_at(step, "type"));
    } else if (!*pattern || !str_equal(text_at(step, "behavior"), "Isolated")) {
        return refuse(reading, "Split", *pattern ? text_at(step, "behavior") : "by a string");
    }
    if (rules->splitter.count == MOST_PATTERNS)
        return fail_limit(reading, MOST_PATTERNS, "pre-tokenizers");
    return splitter_add(reading->arena, &rules->splitter, pattern, reading->error);
}

static int32_t id_of(const Reading *reading, const json_t *id) {
    json_int_t number = json_is_integer(id) ? json_integer_value(id) : NO_TOKEN;
    return number >= 0 && number < reading->tokenizer->size ? (int32_t)number : NO_TOKEN;
}

static bool read_post_processor(Reading *reading, const json_t *step) {
    if (is_type(step, "ByteLevel")) return true;
    if (!is_type(step, "TemplateProcessing"))
        return refuse(reading, "post-processor", text_at(step, "type"));
    TokenList *side = &reading->tokenizer->prefix;
    const json_t *parts = json_object_get(step, "single");
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *token = json_object_get(json_array_get(parts, i), "SpecialToken");
        const json_t *ids = json_object_get(
            json_object_get(json_object_get(step, "special_tokens"), text_at(token, "id")), "ids");
        if (!token) side = &reading->tokenizer->suffix;
        for (size_t k = 0; k < json_array_size(ids); k++) {
            int32_t id = id_of(reading, json_array_get(ids, k));
            if (id == NO_TOKEN) return fail_damaged(reading, "post-processor");
            if (side->count == MOST_MARKS)
                return fail_limit(reading, MOST_MARKS, "tokens before or after a text");
            PUSH(reading->arena, side, id);
        }
    }
    return true;
}

// Bytes that would not print are written as the characters from 256 on: those up to the space,
// those from delete to the no-break space, and the soft hyphen.
enum { DELETE = 127, NO_BREAK_SPACE = 160, SOFT_HYPHEN = 173 };
enum {
    FOR_ZERO = 256,
    FOR_DELETE = FOR_ZERO + ' ' + 1,
    FOR_SOFT_HYPHEN = FOR_DELETE + NO_BREAK_SPACE - DELETE + 1
};

uint32_t byte_character(int byte) {
    if (byte <= ' ') return (uint32_t)(FOR_ZERO + byte);
    if (byte >= DELETE && byte <= NO_BREAK_SPACE) return (uint32_t)(FOR_DELETE + byte - DELETE);
    return (uint32_t)(byte == SOFT_HYPHEN ? FOR_SOFT_HYPHEN : byte);
}

static uint8_t character_byte(uint32_t code) {
    if (code == FOR_SOFT_HYPHEN) return SOFT_HYPHEN;
    return (uint8_t)(code >= FOR_DELETE ? code - FOR_DELETE + DELETE : code % FOR_ZERO);
}

// A token with a character that stands for no byte is taken as it is written.
static Bytes piece_of(const Reading *reading, const char *token) {
    Bytes text = bytes_of_text(token);
    uint8_t *piece = arena_alloc(reading->arena, text.size);
    size_t size = 0;
    bool is_mapped = reading->rules->is_byte_level;
    for (Bytes rest = text; is_mapped && rest.size; size++) {
        uint32_t code;
        rest = bytes_from(rest, (size_t)utf8_decode(rest, &code));
        piece[size] = character_byte(code);
        is_mapped = byte_character(piece[size]) == code;
    }
    return is_mapped ? (Bytes){piece, size} : (Bytes){memcpy(piece, token, text.size), text.size};
}

static bool make_room(Reading *reading, json_t *vocabulary, const json_t *added) {
    json_int_t largest = -1;
    const char *token;
    json_t *id;
    json_object_foreach(vocabulary, token, id) largest = max_i64(largest, json_integer_value(id));
    for (size_t i = 0; i < json_array_size(added); i++)
        largest =
            max_i64(largest, json_integer_value(json_object_get(json_array_get(added, i), "id")));
    if (largest < 0 || largest >= MOST_TOKENS) return fail_damaged(reading, "vocabulary");
    if (largest - (int64_t)(json_object_size(vocabulary) + json_array_size(added)) >
        MOST_UNUSED_IDS)
        return fail_limit(reading, MOST_UNUSED_IDS, "ids without a token");
    Tokenizer *tokenizer = reading->tokenizer;
    tokenizer->size = (int32_t)largest + 1;
    tokenizer->pieces = reading->pieces = NEW_ARRAY(reading->arena, Bytes, tokenizer->size);
    reading->is_added = NEW_ARRAY(reading->arena, bool, tokenizer->size);
    tokenizer->is_special = reading->is_special = NEW_ARRAY(reading->arena, bool, tokenizer->size);
    return true;
}

static bool read_vocabulary(Reading *reading, const json_t *model) {
    TokenizerRules *rules = reading->rules;
    bool looks_up_words = !rules->is_byte_level || is_set(model, "ignore_merges");
    for (int byte = 0; byte < 256; byte++)
        rules->byte_tokens[byte] = NO_TOKEN;
    const char *token;
    json_t *vocabulary = json_object_get(model, "vocab"), *number;
    json_object_foreach(vocabulary, token, number) {
        int32_t id = id_of(reading, number);
        if (id == NO_TOKEN) return fail_damaged(reading, "vocabulary");
        Bytes piece = reading->pieces[id] = piece_of(reading, token);
        if (piece.size == 1) rules->byte_tokens[piece.data[0]] = id;
        if (looks_up_words) byte_map_add(&rules->words, piece, id);
    }
    return true;
}

// A merge is "a b" or ["a", "b"].
static bool read_merges(Reading *reading, const json_t *model) {
    const json_t *merges = json_object_get(model, "merges"), *ids = json_object_get(model, "vocab");
    for (size_t rank = 0; rank < json_array_size(merges); rank++) {
        const json_t *merge = json_array_get(merges, rank);
        const char *left = json_string_value(json_array_get(merge, 0));
        const char *right = json_string_value(json_array_get(merge, 1));
        const char *both = json_string_value(merge), *space = both ? strchr(both, ' ') : NULL;
        if (space) left = str_copy_n(reading->scratch, both, (size_t)(space - both));
        if (space) right = space + 1;
        if (!left || !right) return fail_damaged(reading, "list of merges");
        Pair pair = {id_of(reading, json_object_get(ids, left)),
                     id_of(reading, json_object_get(ids, right))};
        int32_t merged =
            id_of(reading, json_object_get(ids, str_format(reading->scratch, "%s%s", left, right)));
        if (pair.left == NO_TOKEN || pair.right == NO_TOKEN || merged == NO_TOKEN)
            return fail_damaged(reading, "list of merges");
        byte_map_add(&reading->rules->merges, pair_key(&pair), 0)->value =
            (int64_t)rank << 32 | merged;
    }
    return true;
}

static void add_to_trie(TokenizerRules *rules, Bytes piece, int32_t id) {
    ByteMap *trie = &rules->whole;
    int32_t node = 0;
    for (size_t i = 0; i < piece.size; i++)
        node = (int32_t)byte_map_add(trie, pair_key(&(Pair){node, piece.data[i]}),
                                     trie->entries.count + 1)
                   ->value;
    byte_map_add(trie, pair_key(&(Pair){node, TOKEN_END}), id);
    rules->starts_whole[piece.data[0]] = true;
}

static bool read_added_tokens(Reading *reading, const json_t *added) {
    static const char *const options[] = {"single_word", "lstrip", "rstrip"};
    size_t total = 0;
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *token = json_array_get(added, i);
        int32_t id = id_of(reading, json_object_get(token, "id"));
        const char *content = str_copy(reading->arena, text_at(token, "content"));
        if (id == NO_TOKEN || !*content) return fail_damaged(reading, "list of added tokens");
        if (strlen(content) > LONGEST_ADDED)
            return fail_limit(reading, LONGEST_ADDED, "bytes in an added token");
        if ((total += strlen(content)) > MOST_ADDED_BYTES)
            return fail_limit(reading, MOST_ADDED_BYTES, "bytes of added tokens");
        for (int k = 0; k < COUNT_OF(options); k++)
            if (is_set(token, options[k])) return refuse(reading, "token option", options[k]);
        reading->pieces[id] = bytes_of_text(content);
        reading->is_special[id] = is_set(token, "special");
        reading->is_added[id] = true;
    }
    for (int32_t id = 0; id < reading->tokenizer->size; id++)
        if (reading->is_added[id]) add_to_trie(reading->rules, reading->pieces[id], id);
    return true;
}

static bool check_model(const Reading *reading, const json_t *model) {
    static const char *const options[] = {"byte_fallback", "continuing_subword_prefix",
                                          "end_of_word_suffix", "dropout"};
    if (!json_is_object(model)) return fail(reading->error, ERROR_DATA, "it defines no tokenizer");
    if (!json_object_get(model, "merges"))
        return refuse(reading, "model",
                      *text_at(model, "type") ? text_at(model, "type") : "WordPiece");
    for (int i = 0; i < COUNT_OF(options); i++)
        if (is_set(model, options[i]))
            return refuse(reading, i ? "BPE option" : "SentencePiece option", options[i]);
    return true;
}

static bool read_definition(Reading *reading, const json_t *json) {
    const json_t *model = json_object_get(json, "model");
    const json_t *added = json_object_get(json, "added_tokens");
    if (!check_model(reading, model) ||
        !read_steps(reading, json_object_get(json, "normalizer"), "normalizers", read_normalizer) ||
        !read_steps(reading, json_object_get(json, "pre_tokenizer"), "pretokenizers",
                    read_pre_tokenizer))
        return false;
    if (!reading->rules->is_byte_level &&
        (json_array_size(json_object_get(model, "merges")) || is_set(model, "unk_token")))
        return refuse(reading, "model", "BPE over characters");
    return make_room(reading, json_object_get(model, "vocab"), added) &&
           read_vocabulary(reading, model) && read_merges(reading, model) &&
           read_added_tokens(reading, added) &&
           read_steps(reading, json_object_get(json, "post_processor"), "processors",
                      read_post_processor);
}

// GPT-2's own config leaves its one special token unsaid.
static int32_t named_token(const Tokenizer *tokenizer, const char *key, const char *usual) {
    const json_t *value = json_object_get(tokenizer->config, key);
    const char *text = json_is_object(value) ? text_at(value, "content")
                       : value               ? text_at(tokenizer->config, key)
                                             : usual;
    size_t at = 0;
    int32_t id = tokenizer_find_whole(tokenizer, bytes_of_text(text), true, &at);
    return id != NO_TOKEN && tokenizer->pieces[id].size == strlen(text) ? id : NO_TOKEN;
}

static void add_end(const Reading *reading, int32_t id) {
    TokenList *ends = &reading->tokenizer->ends;
    if (id != NO_TOKEN && !tokens_contain(*ends, id)) PUSH(reading->arena, ends, id);
}

// A config may keep its class's default ids, which are then plain text in this vocabulary.
static void find_ends(const Reading *reading) {
    const Tokenizer *tokenizer = reading->tokenizer;
    const json_t *stated = json_object_get(tokenizer->config, STOP_TOKENS_KEY);
    add_end(reading, tokenizer->eos);
    for (size_t i = 0; i < json_array_size(stated) && i < MOST_MARKS; i++) {
        int32_t id = id_of(reading, json_array_get(stated, i));
        if (id != NO_TOKEN && reading->is_added[id]) add_end(reading, id);
    }
    if (tokenizer->prefix.count) add_end(reading, tokenizer->prefix.items[0]);
}

Tokenizer *tokenizer_parse(Arena *arena, Bytes definition, const json_t *config, const char *name,
                           Error *error) {
    Reading reading = {arena, arena_new(), NEW(arena, Tokenizer), NEW(arena, TokenizerRules),
                       .error = error};
    Tokenizer *tokenizer = reading.tokenizer;
    *tokenizer = (Tokenizer){
        str_copy(arena, name),
        {arena_copy(arena, definition.data, definition.size), definition.size},
        json_own(arena, json_is_object(config) ? json_deep_copy(config) : json_object()),
        .rules = reading.rules};
    reading.rules->whole.arena = reading.rules->words.arena = reading.rules->merges.arena = arena;
    const json_t *json = json_parse(reading.scratch, definition, name, error);
    if (json && !read_definition(&reading, json)) error_context(error, "%s", name);
    arena_free(reading.scratch);
    if (failed(error) || !tokenizer->pieces) return NULL;
    tokenizer->bos = named_token(tokenizer, "bos_token", "");
    tokenizer->eos = named_token(tokenizer, "eos_token", "<|endoftext|>");
    find_ends(&reading);
    return tokenizer;
}
