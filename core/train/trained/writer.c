// Samples tokens until each completion ends, and turns them into text as they come.
#include "core/train/trained/writer.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/base/system.h"

Writer *writer_new(Arena *arena, const Task *task, bool chats, Error *error) {
    const Tokenizer *tokenizer = task->signature->tokenizer;
    if (!task->models.items[0]->predicts_next) {
        fail(error, ERROR_CONFIG, "only a language model writes text, and the task here is %s",
             task->type->component.name);
        error_hint(error, "train with task=language_model, on a dataset such as `text` or `chat`");
        return NULL;
    }
    if (!tokenizer) {
        fail(error, ERROR_CONFIG,
             "the model's data was token ids, so it has no tokenizer for text");
        error_hint(error,
                   "`kiln predict` takes ids; for text, train on the dataset `text` or `chat`");
        return NULL;
    }
    const ChatFormat *format = chats ? chat_format_of(arena, tokenizer, error) : NULL;
    Writer writer = {.arena = arena,
                     .task = task,
                     .tokenizer = tokenizer,
                     .format = format,
                     .renderer = format ? renderer_new(arena, tokenizer, format) : NULL,
                     .encoder = encoder_new(arena, tokenizer),
                     .sampling = task->settings->generation.sampling};
    return failed(error) ? NULL : arena_copy(arena, &writer, sizeof writer);
}

// With nothing to go on, a model starts as after the end of a document, or else of a line.
static void start_afresh(Writer *writer, TokenList *prompt) {
    int32_t end = writer->tokenizer->eos;
    if (end == NO_TOKEN)
        encoder_add(writer->encoder, bytes_of_text("\n"), false, prompt, &(Error){0});
    if (!prompt->count) PUSH(writer->arena, prompt, end == NO_TOKEN ? 0 : end);
}

bool writer_prompt(Writer *writer, const char *system, const char *text, TokenList *prompt,
                   Error *error) {
    *prompt = (TokenList){0};
    Message messages[] = {{ROLE_SYSTEM, bytes_of_text(system ? system : "")},
                          {ROLE_USER, bytes_of_text(text)}};
    for (int i = 0; i < COUNT_OF(messages); i++) {
        size_t valid = utf8_valid_length(messages[i].content);
        if (valid < messages[i].content.size)
            return fail(error, ERROR_DATA, "byte %zu of the %s is not UTF-8", valid + 1,
                        i ? "prompt" : "system message");
    }
    if (!writer->renderer) {
        if (!encoder_add_prompt(writer->encoder, bytes_of_text(text), prompt, error))
            return error_context(error, "the prompt");
        if (!prompt->count) start_afresh(writer, prompt);
        return true;
    }
    const Rendered *rendered =
        chat_render(writer->renderer, (Conversation){messages + !system, 2 - !system}, true, error);
    for (int i = 0; rendered && i < rendered->tokens.count; i++)
        PUSH(writer->arena, prompt, rendered->tokens.items[i]);
    return rendered;
}

bool writer_start(Writer *writer, Device *device, DecoderOptions options, Error *error) {
    const GenerationSettings *settings = &writer->task->settings->generation;
    options.longest += settings->max_new_tokens;
    options.cached = settings->use_cache;
    writer->batch_size = options.batch_size;
    writer->decoder = decoder_new(writer->arena, writer->task, device, options, error);
    return writer->decoder;
}

static bool ends_text(const Writer *writer, int32_t token) {
    return tokens_contain(writer->tokenizer->ends, token) ||
           (writer->format && token == writer->format->end);
}

// How much of the text comes before any stop text, and before what could still become one.
static size_t find_stop(Bytes text, StringList stops, bool is_whole, bool *found) {
    for (size_t at = 0; at < text.size; at++) {
        for (int i = 0; i < stops.count; i++) {
            size_t length = strlen(stops.items[i]), left = text.size - at;
            if (memcmp(text.data + at, stops.items[i], length < left ? length : left) != 0)
                continue;
            *found = length <= left;
            if (*found || !is_whole) return at;
        }
    }
    return text.size - (is_whole ? 0 : utf8_unfinished_length(text));
}

static void settle(const Writer *writer, Completion *completion, bool is_whole) {
    Bytes fresh = {(const uint8_t *)text_string(&completion->raw) + completion->settled,
                   completion->raw.length - completion->settled};
    bool found = false;
    fresh.size = find_stop(fresh, writer->task->settings->generation.stop, is_whole, &found);
    completion->has_stopped |= found;
    completion->settled += fresh.size;
    size_t before = completion->text.length;
    text_append_mended(&completion->text, fresh);
    if (writer->show && fresh.size)
        writer->show(writer->context, (Bytes){(const uint8_t *)completion->text.data + before,
                                              completion->text.length - before});
}

static void add_token(const Writer *writer, Completion *completion, const float *logits,
                      int64_t count) {
    const Settings *settings = writer->task->settings;
    Arena *arena = completion->text.arena;
    uint64_t key = random_derive((uint64_t)settings->seed, str_hash("generation"));
    double uniform =
        random_uniform(random_derive(key, completion->number), (uint64_t)completion->tokens.count);
    int32_t token = sample_token(logits, (int32_t)min_i64(count, writer->tokenizer->size),
                                 writer->sampling, uniform);
    completion->has_stopped = ends_text(writer, token);
    completion->ending = completion->has_stopped ? token : NO_TOKEN;
    if (!completion->has_stopped) {
        PUSH(arena, &completion->tokens, token);
        PUSH(arena, &completion->sequence, token);
        tokenizer_decode(writer->tokenizer, (TokenList){&token, 1}, &completion->raw);
    }
    settle(writer, completion,
           completion->has_stopped ||
               completion->tokens.count == settings->generation.max_new_tokens);
}

static Completion *begin(const Writer *writer, Arena *arena, Completion *completion) {
    TokenList prompt = completion->prompt;
    *completion = (Completion){prompt, completion->number, .text = {arena}, .raw = {arena}};
    for (int i = 0; i < prompt.count; i++)
        PUSH(arena, &completion->sequence, prompt.items[i]);
    if (prompt.count > decoder_context(writer->decoder))
        log_warning("the prompt has %d tokens, and the model sees at most the last %lld",
                    prompt.count, (long long)decoder_context(writer->decoder));
    return completion;
}

// A row whose completion has ended takes the next. Once none is left, it repeats its last step.
bool writer_complete(Writer *writer, Arena *arena, Completion *completions, int64_t count,
                     Error *error) {
    int64_t most = writer->task->settings->generation.max_new_tokens, begun = 0, ended = 0;
    Completion **rows = NEW_ARRAY(arena, Completion *, writer->batch_size);
    TokenList *sequences = NEW_ARRAY(arena, TokenList, writer->batch_size);
    while (ended < count) {
        for (int64_t row = 0; row < writer->batch_size; row++) {
            if (!rows[row] && begun < count)
                rows[row] = begin(writer, arena, &completions[begun++]);
            if (rows[row] || !sequences[row].count)
                sequences[row] =
                    rows[row] ? rows[row]->sequence : (TokenList){completions->prompt.items, 1};
        }
        Array logits;
        if ((writer->heeds_signals && !system_check_stop("the writing", error)) ||
            !decoder_next(writer->decoder, sequences, &logits, error))
            return false;
        for (int64_t row = 0; row < writer->batch_size; row++) {
            if (!rows[row]) continue;
            add_token(writer, rows[row], array_rows(logits, row, 1).data, logits.shape.dims[1]);
            if (!rows[row]->has_stopped && rows[row]->tokens.count < most) continue;
            rows[row] = NULL;
            ended++;
        }
    }
    return true;
}
