// Reads conversations, and parts each one's last answer from its prompt.
#include "core/data/text/problems.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/data/text/text_datasets.h"

enum { MOST_HELD_OUT = 500 }; // unless the config says; each takes an answer to be written

typedef struct {
    Dataset *dataset;
    Problems *problems;
    Renderer *renderer;
    SplitId split;
    int64_t overlong;
} Reader;

static const char *text_of(Arena *arena, Message message) {
    return str_copy_n(arena, (const char *)message.content.data, message.content.size);
}

static bool add_problem(Reader *reader, const Talk *talk, Error *error) {
    Dataset *dataset = reader->dataset;
    Arena *arena = dataset->arena;
    const RowFields *rows = &((const TextFields *)dataset->instance->self)->rows;
    Conversation prompt = talk->conversation;
    Problem problem = {.record = str_copy(arena, talk->record),
                       .place = str_format(arena, "%s, %s %lld", talk->path, talk->unit,
                                           (long long)talk->position)};
    for (int i = 0; i < prompt.count; i++)
        if (memchr(prompt.items[i].content.data, 0, prompt.items[i].content.size))
            return fail(error, ERROR_DATA,
                        "%s: message %d holds a NUL, at which a reward would cut it", problem.place,
                        i + 1);
    if (prompt.count && prompt.items[prompt.count - 1].role == ROLE_ASSISTANT)
        problem.answer = text_of(arena, prompt.items[--prompt.count]);
    if (!prompt.count || prompt.items[prompt.count - 1].role != ROLE_USER)
        return fail(error, ERROR_DATA, "%s: the prompt does not end with the user's message",
                    problem.place);
    problem.text = text_of(arena, prompt.items[prompt.count - 1]);
    const Rendered *rendered = chat_render(reader->renderer, prompt, true, error);
    if (!rendered) return error_context(error, "%s", problem.place);
    TokenList tokens = rendered->tokens;
    if (tokens.count + dataset->options.needs.horizon > rows->max_length) {
        reader->overlong++;
        PUSH(arena, &reader->problems->splits[reader->split], (Problem){0});
        if (rows->overlong == OVERLONG_SKIP) return true;
        fail(error, ERROR_DATA,
             "%s: the prompt's %d tokens and %lld new ones are more than the %lld of max_length",
             problem.place, tokens.count, (long long)dataset->options.needs.horizon,
             (long long)rows->max_length);
        return error_hint(error, "raise dataset.max_length, lower generation.max_new_tokens, or "
                                 "set dataset.overlong=skip");
    }
    size_t bytes = sizeof(int32_t) * (size_t)tokens.count;
    problem.prompt =
        (TokenList){arena_copy(arena, tokens.items, bytes), tokens.count, tokens.count};
    PUSH(arena, &reader->problems->splits[reader->split], problem);
    reader->problems->longest = max_i64(reader->problems->longest, tokens.count);
    reader->problems->bytes += (int64_t)(bytes + 2 * strlen(problem.record) + 2 * sizeof problem);
    return true;
}

static bool take_talks(void *context, TalkList batch, Error *error) {
    for (int i = 0; i < batch.count; i++)
        if (!add_problem(context, &batch.items[i], error)) return false;
    return true;
}

// Prompts that are too long have kept their places until now, as empty problems, so that what is
// held out depends on no length, and is among what fine-tuning on the same file holds out.
static void drop_overlong(ProblemList *problems) {
    int kept = 0;
    for (int i = 0; i < problems->count; i++)
        if (problems->items[i].record) problems->items[kept++] = problems->items[i];
    problems->count = kept;
}

static bool hold_out(const Dataset *dataset, ProblemList *splits, Error *error) {
    ProblemList all = splits[SPLIT_TRAIN];
    double fraction;
    if (!dataset_val_fraction(dataset, splits[SPLIT_VAL].count, &fraction, error)) return false;
    int64_t count = isnan(fraction) ? min_i64(all.count / 10, MOST_HELD_OUT)
                                    : holdout_count(fraction, all.count);
    if (!all.count || !count)
        return dataset_refuse_split_seed(dataset, "nothing is held out", error);
    if (count >= all.count)
        return instance_fail(dataset->instance, "val_fraction", error,
                             "holding out %g of %d problems leaves none to train on", fraction,
                             all.count);
    splits[SPLIT_TRAIN].count = 0;
    for (int i = 0; i < all.count; i++) {
        bool is_held = random_permute(holdout_key(dataset), i, all.count) < count;
        PUSH(dataset->arena, &splits[is_held ? SPLIT_VAL : SPLIT_TRAIN], all.items[i]);
    }
    return true;
}

static bool check_fields(const Dataset *dataset, Error *error) {
    const Instance *instance = dataset->instance;
    const RowFields *rows = &((const TextFields *)instance->self)->rows;
    if (dataset->options.shard_folder) {
        fail(error, ERROR_CONFIG,
             "-o names a folder of shards, and this task reads its prompts from the records");
        return error_hint(error, "train without preparing, or prepare for task=language_model");
    }
    if (rows->overlong == OVERLONG_TRUNCATE)
        return instance_fail(instance, "overlong", error,
                             "a prompt that is cut is another problem; choose skip");
    if (rows->packing && instance_has(instance, "packing"))
        return instance_fail(instance, "packing", error,
                             "would do nothing, since each answer has a row of its own");
    for (int i = 0; i < dataset->files.count; i++)
        if (dataset->files.items[i].is_prepared)
            return instance_fail(instance, "path", error,
                                 "holds tokens alone, and rewards need the records");
    return true;
}

bool problems_open(Dataset *dataset, Error *error) {
    Arena *arena = dataset->arena;
    const Tokenizer *tokenizer = dataset->signature.tokenizer;
    if (!holds_conversations(dataset->files.items[0].layout)) return true;
    const ChatFormat *format =
        check_fields(dataset, error) ? chat_format_of(arena, tokenizer, error) : NULL;
    if (!format) return false;
    Reader reader = {dataset, NEW(arena, Problems), renderer_new(arena, tokenizer, format)};
    TextTally tally = {0};
    for (int i = 0; i < dataset->files.count; i++) {
        const TextFile *file = &dataset->files.items[i];
        reader.split = file->split;
        if (!talks_read(file, take_talks, &reader, &tally, error)) return false;
    }
    if (tally.bad || reader.overlong)
        log_warning("left out: %lld bad records, and %lld prompts that are too long",
                    (long long)tally.bad, (long long)reader.overlong);
    dataset->problems = reader.problems;
    text_set_signature(dataset, ((const TextFields *)dataset->instance->self)->rows.max_length,
                       false);
    if (!hold_out(dataset, reader.problems->splits, error)) return false;
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        drop_overlong(&reader.problems->splits[id]);
        ProblemList own = reader.problems->splits[id];
        int64_t tokens = 0;
        for (int i = 0; i < own.count; i++)
            tokens += own.items[i].prompt.count;
        if (own.count) text_add_figures(dataset, id, tokens, NULL);
    }
    return true;
}

void problems_hash(const Problems *problems, Sha256 *hash) {
    for (SplitId id = SPLIT_TRAIN; id <= SPLIT_VAL; id++) {
        ProblemList own = problems->splits[id];
        sha256_add(hash, &own.count, sizeof own.count);
        for (int i = 0; i < own.count; i++)
            sha256_add(hash, own.items[i].record, strlen(own.items[i].record));
    }
}
