// Finds, learns or inherits a run's tokenizer.
#include "core/train/setup/run_tokenizer.h"

#include "core/base/log.h"
#include "core/config/yaml.h"
#include "core/data/named_data.h"
#include "core/data/text/text_files.h"
#include "core/models/pretrained.h"
#include "core/text/tokenizers.h"
#include "core/train/run/lookup.h"
#include "core/train/run/provenance.h"

typedef struct {
    Arena *arena;
    const Registry *registry;
    const Config *config;
    bool may_download;
} Request;

// NULL if the source has none.
static const Tokenizer *inherited(const Request *request, Error *error) {
    const Settings *settings = settings_of(request->config);
    const char *source = settings->load_checkpoint_path;
    if (!source || settings->resume_training) return NULL;
    if (pretrained_is_repository(source))
        return tokenizer_load(request->arena, source, request->may_download,
                              settings->tokenizer ? NEW(request->arena, Error) : error);
    if (pretrained_is_source(source)) return provenance_tokenizer(request->arena, source, error);
    ConfigRequest where = {.saved = request->config->tree, .builtins = builtin_configs};
    Checkpoint *checkpoint =
        lookup_checkpoint(request->arena, request->registry, source, where, error);
    if (!checkpoint) return NULL;
    const Tokenizer *tokenizer = checkpoint_tokenizer(request->arena, checkpoint, error);
    checkpoint_close(checkpoint);
    return tokenizer;
}

static const char *recipe_of(Arena *arena, const Instance *instance) {
    Value *recipe = value_copy(arena, instance->value);
    value_set(arena, recipe, "_target_",
              value_string(arena, instance->component->name, (Origin){0}));
    return yaml_format(arena, recipe);
}

static const Tokenizer *learn(Arena *arena, const Instance *instance, const TextFileList *files,
                              Error *error) {
    const char *name = instance->component->name;
    const char *folder = cache_folder(
        arena, "tokenizers",
        str_format(arena, "%s %s", recipe_of(arena, instance), text_files_stamp(arena, *files)));
    Tokenizer *tokenizer = tokenizer_load(arena, folder, false, NEW(arena, Error));
    if (!tokenizer) {
        log_info("learning the %s tokenizer", name);
        TokenizerInput input = {text_files_corpus(files)};
        tokenizer = ((const TokenizerType *)instance->type)->make(arena, instance, input, error);
        if (!tokenizer) return NULL;
        json_object_set_new(tokenizer->config, RECIPE_KEY,
                            json_from_text(recipe_of(arena, instance)));
        if (!tokenizer_save(tokenizer, folder, error))
            error_hint(error, "KILN_DATA puts the cache in another folder");
    }
    tokenizer->name = str_format(arena, "the %s tokenizer", name);
    return failed(error) ? NULL : tokenizer;
}

static bool was_learned_as(Arena *arena, const Tokenizer *tokenizer, const Instance *wanted) {
    const char *recipe = json_string_value(json_object_get(tokenizer->config, RECIPE_KEY));
    Error *unreadable = NEW(arena, Error);
    const Value *used = recipe ? yaml_parse(arena, tokenizer->name, recipe, unreadable) : NULL;
    return used &&
           value_equal(used, yaml_parse(arena, wanted->path, recipe_of(arena, wanted), unreadable));
}

// Shards lack the text that a tokenizer would learn from, so `wanted` must be theirs, or NULL.
static const Tokenizer *of_shards(Arena *arena, const char *folder, const Instance *wanted,
                                  Error *error) {
    const Tokenizer *tokenizer = tokenizer_load(arena, folder, false, error);
    if (!tokenizer) return NULL;
    if (wanted && !was_learned_as(arena, tokenizer, wanted)) {
        instance_fail(wanted, NULL, error, "%s was prepared with another tokenizer", folder);
        error_hint(error, "tokenizer=null takes that one");
        return NULL;
    }
    log_info("using the tokenizer that %s was prepared with", folder);
    return tokenizer;
}

static const Tokenizer *own_tokenizer(const Request *request, const TextFileList *files,
                                      Error *error) {
    const Instance *instance = settings_of(request->config)->tokenizer;
    const TokenizerType *type = instance ? instance->type : NULL;
    if (type && !type->reads_corpus)
        return type->make(request->arena, instance,
                          (TokenizerInput){.may_download = request->may_download}, error);
    for (int i = 0; i < files->count; i++)
        if (files->items[i].is_prepared)
            return of_shards(request->arena, files->items[i].path, instance, error);
    return type && files->count ? learn(request->arena, instance, files, error) : NULL;
}

static bool numbers_alike(const Tokenizer *a, const Tokenizer *b) {
    for (int32_t id = 0; id < a->size && id < b->size; id++)
        if (a->pieces[id].size != b->pieces[id].size ||
            (a->pieces[id].size &&
             memcmp(a->pieces[id].data, b->pieces[id].data, a->pieces[id].size) != 0))
            return false;
    return true;
}

const Tokenizer *tokenizer_with_format(Arena *arena, const Settings *settings,
                                       const Tokenizer *tokenizer, Error *error) {
    if (!tokenizer || !settings->chat_format) return tokenizer;
    return chat_format_apply(arena, settings->chat_format, tokenizer, error);
}

static const Tokenizer *make(const void *context, const TextFileList *files, Error *error) {
    const Request *request = context;
    const Instance *root = request->config->settings;
    const Settings *settings = root->self;
    const Tokenizer *theirs = inherited(request, error);
    const Tokenizer *own = failed(error) ? NULL : own_tokenizer(request, files, error);
    if (failed(error)) return NULL;
    if (own && theirs && settings->strict && !numbers_alike(own, theirs)) {
        instance_fail(root, "tokenizer", error, "%s numbers its tokens otherwise than %s",
                      own->name, theirs->name);
        error_hint(error, "tokenizer=null takes the model's own; strict=false goes on regardless");
    } else if (!own && !theirs) {
        instance_fail(root, "tokenizer", error, "text needs one, and the config names none");
        error_hint(error, "add tokenizer=bytes, characters or bpe; `kiln list tokenizer` has them");
    }
    return failed(error)
               ? NULL
               : tokenizer_with_format(request->arena, settings, own ? own : theirs, error);
}

// As with shards, there is no text here that a tokenizer could learn from.
static bool means_tokenizer(const Request *request, const Tokenizer *used, Error *error) {
    const Instance *wanted = settings_of(request->config)->tokenizer;
    if (!wanted) return true;
    if (((const TokenizerType *)wanted->type)->reads_corpus)
        return was_learned_as(request->arena, used, wanted);
    const Tokenizer *own = own_tokenizer(request, &(TextFileList){0}, error);
    return own && str_equal(tokenizer_fingerprint(own).text, tokenizer_fingerprint(used).text);
}

static bool accept_used(const void *context, const Tokenizer *used, Error *error) {
    const Request *request = context;
    const Instance *root = request->config->settings;
    const Settings *settings = root->self;
    const Tokenizer *theirs = inherited(request, error);
    const Tokenizer *formatted = tokenizer_with_format(request->arena, settings, used, error);
    if (failed(error)) return false;
    if (theirs && settings->strict && !numbers_alike(used, theirs)) {
        instance_fail(root, "load_checkpoint_path", error,
                      "%s numbers its tokens otherwise than %s", used->name, theirs->name);
        return error_hint(error, "give the server that load_checkpoint_path too");
    }
    const char *key = !means_tokenizer(request, used, error)         ? "tokenizer"
                      : !json_equal(formatted->config, used->config) ? "chat_format"
                                                                     : NULL;
    if (!key || failed(error)) return !failed(error);
    instance_fail(root, key, error, "the server has made its tokens with another");
    return error_hint(error, "%s=null takes the server's", key);
}

TokenizerSource tokenizer_source(Arena *arena, const Registry *registry, const Config *config,
                                 bool may_download) {
    Request request = {arena, registry, config, may_download};
    return (TokenizerSource){.make = make,
                             .accept = accept_used,
                             .context = arena_copy(arena, &request, sizeof request)};
}

bool tokenizer_fetch(const Settings *settings, const char *published, Error *error) {
    const DatasetType *type = settings->dataset ? settings->dataset->type : NULL;
    if (!type || !(type->find_text || dataset_is_remote(settings->dataset))) return true;
    const Value *path = settings->tokenizer ? value_get(settings->tokenizer->value, "path") : NULL;
    return (!published || tokenizer_download(published, error)) &&
           (!value_is(path, VALUE_STRING) || tokenizer_download(path->text, error));
}
