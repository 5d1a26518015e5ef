// Writes and scores answers, in training and in trials.
#include "core/rl/answers.h"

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

bool answers_write(Writer *writer, InstanceList rewards, Arena *arena, Answers *answers,
                   Scalar *values, Error *error) {
    int64_t count = answers->count;
    Completion *completions = answers->completions = NEW_ARRAY(arena, Completion, count);
    answers->rewards = NEW_ARRAY(arena, double, count);
    for (int64_t i = 0; i < count; i++)
        completions[i] =
            (Completion){answers->problems[i]->prompt, answers->first_number + (uint64_t)i};
    decoder_forget(writer->decoder);
    if (!writer_complete(writer, arena, completions, count, error)) return false;
    Attempt *attempts = NEW_ARRAY(arena, Attempt, count);
    for (int64_t i = 0; i < count; i++)
        attempts[i] = (Attempt){answers->problems[i], text_string(&completions[i].text),
                                completions[i].tokens.count};
    return rewards_score(rewards, attempts, count, answers->rewards, values, error);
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
    answers_write(self->writer, self->rewards, arena, &answers, trial->keys.items, error);
    arena_free(arena);
    return !failed(error);
}

Trial *answer_trial_open(const Task *task, const Dataset *dataset, InstanceList rewards,
                         Workshop *workshop, Error *error) {
    if (!rewards_check(rewards, dataset->problems, error)) return NULL;
    AnswerTrial *self = NEW(workshop->arena, AnswerTrial);
    *self = (AnswerTrial){{.run = run},
                          dataset->problems,
                          rewards,
                          answers_writer(task, dataset->problems, false, workshop, error)};
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        self->trial.counts[id] = dataset->problems->splits[id].count;
    rewards_add_keys(workshop->arena, rewards, "", &self->trial.keys);
    return self->writer ? &self->trial : NULL;
}
