// kiln tokenizer: learns a tokenizer, and turns text into ids and back.
#include "cli/command.h"
#include "cli/output.h"
#include "cli/subject.h"
#include "core/base/log.h"
#include "core/config/yaml.h"
#include "core/data/text/shards.h"
#include "core/models/pretrained.h"
#include "core/train/run/lookup.h"
#include "core/train/setup/run_tokenizer.h"

#include <stdio.h>
#include <stdlib.h>

#define SEPARATORS " \t\r\n,[]"

static const Config *load_config(const Invocation *call, Error *error) {
    static const char *const read[] = {
        "tokenizer", "dataset", "chat_format", "load_checkpoint_path", PLUGINS_KEY, NULL};
    ConfigRequest request;
    if (!call_experiment(call, false, &request, error) ||
        !refuse_run_as_experiment(call, &request, error))
        return NULL;
    bool is_bare = !request.experiment && !request.config_name;
    if (is_bare)
        request.saved =
            yaml_parse(call->arena, "kiln tokenizer", "{tokenizer: bpe, dataset: text}", error);
    const Config *config = settings_load(call->arena, call->registry, &request, error);
    if (!config && is_bare && strstr(error->message, "path")) {
        error->hint[0] = '\0';
        error_hint(error,
                   "name the text with dataset.path=FILE, dataset=fineweb_edu or an experiment");
    }
    return config && refuse_unread(config, read, error) ? config : NULL;
}

// An earlier result may be replaced, but not a tokenizer that shards or someone else depend on.
static bool check_output(const Invocation *call, const char *output, Error *error) {
    Arena *arena = call->arena;
    if (str_ends_with(output, ".json"))
        return fail(error, ERROR_CONFIG, "-o names a folder for the tokenizer's two files");
    const json_t *config =
        json_read_file(arena, path_join(arena, output, TOKENIZER_CONFIG_FILE), NEW(arena, Error));
    bool is_earlier = json_object_get(config, RECIPE_KEY) && !pretrained_is_repository(output) &&
                      !shards_detect(output);
    return output_check_folder(call, NULL, output, is_earlier, error);
}

static bool train(const Invocation *call, Error *error) {
    Arena *arena = call->arena;
    const char *output = option_value(call, "output");
    output = output ? path_expand(arena, output) : "tokenizer";
    if (call->words.count > 2 || option_given(call, "chat"))
        return fail(error, ERROR_CONFIG,
                    "tokenizer train takes an experiment, overrides and -o alone");
    if (!check_output(call, output, error)) return false;
    const Config *config = load_config(call, error);
    const Instance *dataset = config ? settings_of(config)->dataset : NULL;
    TextFileList files = {0};
    if (!config || (dataset && !dataset_find_text(arena, dataset, &files, error))) return false;
    TokenizerSource source = tokenizer_source(arena, call->registry, config, true);
    const Tokenizer *tokenizer = source.make(source.context, &files, error);
    if (!tokenizer || !tokenizer_save(tokenizer, output, error)) return false;
    log_info("wrote %d tokens to %s/" TOKENIZER_FILE, tokenizer->size, output);
    return true;
}

static const Tokenizer *open_tokenizer(const Invocation *call, Error *error) {
    Arena *arena = call->arena;
    const char *word = call->words.count > 1 ? call->words.items[1] : NULL;
    if (!word || option_given(call, "output")) {
        fail(error, ERROR_CONFIG,
             word ? "-o is for tokenizer train" : "name a tokenizer, or a run that has one");
        return NULL;
    }
    for (int i = 0; i < call->overrides.count; i++)
        if (!str_starts_with(call->overrides.items[i], "results_dir="))
            fail(error, ERROR_CONFIG, "%s would do nothing in this command",
                 call->overrides.items[i]);
    refuse_options(call, (const char *[]){"config-name", NULL}, "only train takes a config", error);
    const char *path = path_expand(arena, word);
    if (failed(error)) return NULL;
    if (pretrained_is_repository(path) || str_ends_with(path, ".json") ||
        path_is_file(path_join(arena, path, TOKENIZER_FILE)))
        return tokenizer_load(arena, path, true, error);
    const Checkpoint *checkpoint =
        lookup_checkpoint(arena, call->registry, word, call_request(call), error);
    if (!checkpoint) explain_no_run(call, word, error);
    const Tokenizer *tokenizer = checkpoint ? checkpoint_tokenizer(arena, checkpoint, error) : NULL;
    if (checkpoint && !tokenizer) fail(error, ERROR_DATA, "%s has no tokenizer", checkpoint->path);
    return tokenizer;
}

static void print_ids(TokenList tokens) {
    for (int i = 0; i < tokens.count; i++)
        printf(i ? " %d" : "%d", tokens.items[i]);
    puts("");
}

static bool print_talks(void *renderer, TalkList talks, Error *error) {
    for (int i = 0; i < talks.count; i++) {
        const Talk *talk = &talks.items[i];
        const Rendered *rendered = chat_render(renderer, talk->conversation, false, error);
        if (!rendered)
            return error_context(error, "%s, %s %lld", talk->path, talk->unit,
                                 (long long)talk->position);
        print_ids(rendered->tokens);
    }
    return true;
}

static bool encode_talks(Arena *arena, const Tokenizer *tokenizer, const char *path, Error *error) {
    const ChatFormat *format = chat_format_of(arena, tokenizer, error);
    TextFile file = {path};
    return format && talks_read(&file, print_talks, renderer_new(arena, tokenizer, format),
                                &(TextTally){0}, error);
}

static bool encode(Arena *arena, const Tokenizer *tokenizer, const char *name, Bytes text,
                   Error *error) {
    TokenList tokens = {0};
    if (!text_check_utf8(name, text, &(TextPlace){0}, error)) return false;
    if (!encoder_add_prompt(encoder_new(arena, tokenizer), text, &tokens, error))
        return error_context(error, "%s", name);
    for (int i = 0; i < tokenizer->suffix.count; i++)
        PUSH(arena, &tokens, tokenizer->suffix.items[i]);
    print_ids(tokens);
    return true;
}

static bool refuse_id(const Tokenizer *tokenizer, const char *name, const char *all, const char *id,
                      Error *error) {
    long long line = 1;
    for (; all < id; all++)
        line += *all == '\n';
    fail(error, ERROR_DATA, "%s, line %lld: \"%.*s\" is no token id from 0 to %d", name, line,
         (int)min_i64((int64_t)strcspn(id, SEPARATORS), 40), id, tokenizer->size - 1);
    return error_hint(error, "decode reads the numbers that `kiln tokenizer encode` prints");
}

static bool decode(Arena *arena, const Tokenizer *tokenizer, const char *name, Bytes input,
                   Error *error) {
    const char *ids = (const char *)input.data;
    Text bytes = {.arena = arena}, text = {.arena = arena};
    for (char *end; *(ids += strspn(ids, SEPARATORS)); ids = end) {
        long long id = strtoll(ids, &end, 10);
        size_t length = strcspn(ids, SEPARATORS);
        if (end != ids + length || id < 0 || id >= tokenizer->size)
            return refuse_id(tokenizer, name, (const char *)input.data, ids, error);
        tokenizer_decode(tokenizer, (TokenList){&(int32_t){(int32_t)id}, 1}, &bytes);
    }
    text_append_mended(&text, (Bytes){(const uint8_t *)text_string(&bytes), bytes.length});
    fwrite(text_string(&text), 1, text.length, stdout);
    return true;
}

static bool run(Invocation *call, Error *error) {
    Arena *arena = call->arena;
    const char *action = call->words.items[0];
    if (str_equal(action, "train")) return train(call, error);
    const char *path =
        call->words.count > 2 ? path_expand(arena, call->words.items[2]) : STANDARD_STREAM;
    bool encodes = str_equal(action, "encode"), chats = option_given(call, "chat");
    if (chats && (!encodes || is_standard_stream(path)))
        return fail(error, ERROR_CONFIG,
                    "--chat is for tokenizer encode, with a FILE of conversations");
    const Tokenizer *tokenizer = open_tokenizer(call, error);
    if (!tokenizer) return false;
    if (chats) return encode_talks(arena, tokenizer, path, error);
    Bytes input;
    return input_read(arena, path, &input, error) &&
           (encodes ? encode : decode)(arena, tokenizer, input_title(path), input, error);
}

const Command tokenizer_command = {
    "tokenizer",
    "train|encode|decode [OTHER] [FILE] [OVERRIDE...] [-o DIR]",
    "learn a tokenizer, or turn text into token ids and back",
    "For train, OTHER is an experiment, or overrides name a tokenizer and a dataset. It writes\n"
    "Hugging Face's tokenizer.json; `kiln train` finds the same tokenizer again by itself.\n"
    "For encode and decode, OTHER is such a file, a folder that has one, hf://ORG/NAME or a RUN.\n"
    "They read FILE, or the standard input.\n"
    "\n"
    "  kiln tokenizer train tokenizer=nanochat_bpe dataset.path=books/\n"
    "  echo 'Hello there' | kiln tokenizer encode tokenizer | kiln tokenizer decode tokenizer\n",
    .options = {{"output", "DIR", "where train writes; tokenizer unless given", 'o'},
                {"chat", NULL, "encode the conversations in FILE, one on each line"},
                TRUST_OPTION,
                CONFIG_DIR_OPTION,
                CONFIG_NAME_OPTION},
    .least_words = 1,
    .most_words = 3,
    .stream_word = 2,
    .takes_overrides = true,
    .run = run,
};
