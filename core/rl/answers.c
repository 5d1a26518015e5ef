// Writes and scores answers, in training and in trials.
#include "core/rl/answers.h"

#include "core/base/ranks.h"

Writer *answers_writer(const Task *task, const Problems *problems, bool explores,
                       Workshop *workshop, Error *error) {
    Writer *writer = writer_new(workshop->arena, task, true, error);
    DecoderOptions options = {workshop->batch_size, problems->longest,
                              workshop->averaged && !explores, .workshop = workshop};
    if (!writer || !writer_start(writer, workshop->device, options, error)) return NULL;
    writer->heeds_signals = true;
    if (!explores) writer->sampling.temperature = 0;
    return writer;
}

// What a completion is sent as, before its tokens and its text.
typedef struct {
    int32_t token_count, text_length, ending, has_stopped;
} Envelope;

static void pack(Text *parcel, const Completion *answer) {
    Envelope envelope = {answer->tokens.count, (int32_t)answer->text.length, answer->ending,
                         answer->has_stopped};
    text_append_n(parcel, (const char *)&envelope, sizeof envelope);
    for (int i = 0; i < answer->tokens.count; i++)
        text_append_n(parcel, (const char *)&answer->tokens.items[i], sizeof(int32_t));
    text_append_n(parcel, text_string(&answer->text), answer->text.length);
}

// Returns where the next one starts.
static const uint8_t *unpack(Arena *arena, const uint8_t *at, Completion *answer) {
    Envelope envelope;
    memcpy(&envelope, at, sizeof envelope);
    at += sizeof envelope;
    size_t token_bytes = (size_t)envelope.token_count * sizeof(int32_t);
    answer->tokens = (TokenList){arena_copy(arena, at, token_bytes), envelope.token_count};
    answer->text = (Text){.arena = arena};
    text_append_n(&answer->text, (const char *)at + token_bytes, (size_t)envelope.text_length);
    answer->ending = envelope.ending;
    answer->has_stopped = envelope.has_stopped;
    return at + token_bytes + envelope.text_length;
}

static bool complete_together(Writer *writer, Arena *arena, Completion *completions, int64_t count,
                              Error *error) {
    RowRange own = ranks_part(count, ranks_own());
    decoder_forget(writer->decoder);
    if (own.count) writer_complete(writer, arena, completions + own.first, own.count, error);
    if (!ranks_agree(error)) return false;
    Text parcel = {.arena = arena};
    for (int64_t i = own.first; i < own.first + own.count; i++)
        pack(&parcel, &completions[i]);
    const Bytes *parcels =
        ranks_gather_bytes(arena, (Bytes){(const uint8_t *)parcel.data, parcel.length}, error);
    for (int rank = 0; parcels && rank < ranks_count(); rank++) {
        RowRange theirs = ranks_part(count, rank);
        const uint8_t *at = parcels[rank].data;
        for (int64_t i = theirs.first; i < theirs.first + theirs.count; i++)
            at = unpack(arena, at, &completions[i]);
    }
    return parcels;
}

bool answers_write(Writer *writer, InstanceList rewards, Arena *arena, Answers *answers, Row values,
                   Error *error) {
    int64_t count = answers->count;
    Completion *completions = answers->completions = NEW_ARRAY(arena, Completion, count);
    answers->rewards = NEW_ARRAY(arena, double, count);
    for (int64_t i = 0; i < count; i++)
        completions[i] =
            (Completion){answers->problems[i]->prompt, answers->first_number + (uint64_t)i};
    if (!complete_together(writer, arena, completions, count, error)) return false;
    Attempt *attempts = NEW_ARRAY(arena, Attempt, count);
    for (int64_t i = 0; i < count; i++)
        attempts[i] = (Attempt){answers->problems[i], text_string(&completions[i].text),
                                completions[i].tokens.count};
    if (ranks_lead())
        rewards_score(rewards, attempts, count, answers->rewards, values.items, error);
    return ranks_agree(error) && row_broadcast(values, error) &&
           ranks_broadcast(0, answers->rewards, (size_t)count * sizeof(double), error);
}

typedef struct {
    Trial trial;
    const Problems *problems;
    InstanceList rewards;
    Writer *writer;
} AnswerTrial;

static bool run(Trial *trial, SplitId split, int64_t count, Error *error) {
    AnswerTrial *self = (AnswerTrial *)trial;
    ProblemList all = self->problems->splits[split];
    if (count > all.count)
        return fail(error, ERROR_CONFIG, "the %s split has only %d problems", split_names[split],
                    all.count);
    Arena *arena = arena_new();
    Answers answers = {count, NEW_ARRAY(arena, const Problem *, count)};
    for (int64_t i = 0; i < count; i++)
        answers.problems[i] = &all.items[i];
    answers_write(self->writer, self->rewards, arena, &answers, trial->keys, error);
    arena_free(arena);
    return !failed(error);
}

Trial *answer_trial_open(const Task *task, const Dataset *dataset, InstanceList rewards,
                         Workshop *workshop, Error *error) {
    if (!rewards_check(rewards, dataset->problems, error)) return NULL;
    AnswerTrial *self = NEW(workshop->arena, AnswerTrial);
    *self = (AnswerTrial){{.is_collective = true, .run = run},
                          dataset->problems,
                          rewards,
                          answers_writer(task, dataset->problems, false, workshop, error)};
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        self->trial.counts[id] = dataset->problems->splits[id].count;
    rewards_add_keys(workshop->arena, rewards, "", &self->trial.keys);
    return self->writer ? &self->trial : NULL;
}
