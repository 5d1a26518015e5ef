// A language model as a Hugging Face folder.
#include "cli/export_language.h"

#include "core/base/log.h"
#include "core/models/family.h"
#include "core/text/chat.h"
#include "core/train/task/weights.h"

#define EXPORT_MARK "kiln_version"

static json_t *token_or_null(int32_t id) {
    return id == NO_TOKEN ? json_null() : json_integer(id);
}

// The tokens at which `kiln generate` stops.
static json_t *generation_config(Arena *arena, const Tokenizer *tokenizer) {
    const ChatFormat *format = chat_format_of(arena, tokenizer, NEW(arena, Error));
    json_t *list = json_own(arena, json_array());
    for (int i = 0; i < tokenizer->ends.count; i++)
        json_array_append_new(list, json_integer(tokenizer->ends.items[i]));
    if (format && !tokens_contain(tokenizer->ends, format->end))
        json_array_append_new(list, json_integer(format->end));
    return json_own(arena, json_pack("{s:o, s:O?, s:O?}", "bos_token_id",
                                     token_or_null(tokenizer->bos), "eos_token_id",
                                     json_array_size(list) > 1 ? list : json_array_get(list, 0),
                                     "pad_token_id", json_array_get(list, 0)));
}

static bool has_text(const json_t *config, const char *key, const char *start) {
    const char *text = json_string_value(json_object_get(config, key));
    return text && str_starts_with(text, start);
}

// config.json comes last, so a folder that has it is whole.
bool export_huggingface(const Trained *trained, const char *folder, Error *error) {
    Arena *arena = trained->arena;
    const Model *model = trained->task->models.items[0];
    const Tokenizer *tokenizer = trained->task->signature->tokenizer;
    const Family *family = family_of(model->layers->type);
    if (!family->describe) {
        fail(error, ERROR_CONFIG, "transformers has no model like this %s",
             model->layers->component->name);
        return error_hint(
            error,
            "this format is for gpt2, llama and nanochat; `kiln export safetensors` takes any");
    }
    json_t *config = json_own(
        arena, family->describe(model->layers,
                                (DecoderSizes){model->token_count, model->max_positions}, error));
    json_t *tokens = tokenizer ? generation_config(arena, tokenizer)
                               : json_own(arena, json_pack("{s:n, s:n, s:n}", "bos_token_id",
                                                           "eos_token_id", "pad_token_id"));
    if (!config || !folder_make(folder, error)) return false;
    if (tokenizer && has_text(config, "model_type", "qwen2") &&
        !has_text(tokenizer->config, "tokenizer_class", "Qwen2"))
        log_warning("with qkv_bias this is a qwen2, for which AutoTokenizer splits text as Qwen "
                    "does; load the tokenizer with PreTrainedTokenizerFast");
    json_object_update(config, tokens);
    json_object_set_new(config, "torch_dtype", json_string("float32"));
    Pieces weights = weights_encode(
        arena, trained->device, model->store->variables,
        json_own(arena, json_pack("{s:s, s:s}", "format", "pt", "kiln_version", KILN_VERSION)));
    json_object_set_new(config, EXPORT_MARK, json_string(KILN_VERSION));
    bool written =
        pieces_write(path_join(arena, folder, "model.safetensors"), weights, error) &&
        (!tokenizer || tokenizer_save(tokenizer, folder, error)) &&
        json_write_file(path_join(arena, folder, "generation_config.json"), tokens, error) &&
        json_write_file(path_join(arena, folder, "config.json"), config, error);
    if (written) log_info("wrote %s", folder);
    return written;
}

bool export_is_earlier(Arena *arena, const char *folder) {
    const json_t *config =
        json_read_file(arena, path_join(arena, folder, "config.json"), NEW(arena, Error));
    return json_object_get(config, EXPORT_MARK);
}
