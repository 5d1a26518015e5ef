// Samples groups of answers into a table. A rollout depends only on its index and the weights, so
// one that is stopped is simply made again.
#include "core/rl/groups.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/rl/answers.h"
#include "core/rl/moments.h"
#include "core/rl/surrogate.h"
#include "core/rl/table.h"

enum { NO_TARGET = -100 };

const Field group_fields[] = {
    FIELD_NAMED_COMPONENTS(GroupFields, rewards, &reward_kind, "{}",
                           "whose weighted sum is an answer's reward"),
    FIELD_INT(GroupFields, num_generations, 8, "answers to each problem", .min = 2, .max = 1 << 16),
    FIELD_INT(GroupFields, steps_per_generation, 1, "batches of answers in a rollout", .min = 1,
              .max = 1 << 16),
    FIELD_INT(GroupFields, n_epochs, 1, "passes over each rollout", .min = 1, .max = 1000),
    FIELD_BOOL(GroupFields, scale_rewards, true, "divide advantages by their group's deviation"),
    {0},
};

typedef struct {
    Rollouts rollouts;
    GroupFields fields;
    const Task *task;
    const Problems *problems;
    RolloutTable *table;
    Scorer scorer, reference;
    Writer *writer;
} Groups;

void groups_declare(Task *task, bool has_reference) {
    Signature *batch = &task->batch;
    Shape row = batch->fields[0].shape;
    batch->count = 2;
    batch->fields[batch->count++] = (SampleField){MASK_KEY, DTYPE_F32, row};
    batch->fields[batch->count++] = (SampleField){ADVANTAGE_KEY, DTYPE_F32, row};
    batch->fields[batch->count++] = (SampleField){LOG_PROB_KEY, DTYPE_F32, row};
    if (has_reference) batch->fields[batch->count++] = (SampleField){REFERENCE_KEY, DTYPE_F32, row};
}

// An epoch's last rollout is filled up with its first problems.
static const Problem *problem_at(const Groups *self, int64_t rollout, int64_t group) {
    const Settings *settings = self->task->settings;
    ProblemList all = self->problems->splits[SPLIT_TRAIN];
    int64_t per_epoch = self->rollouts.per_epoch,
            groups = self->rollouts.split->count / self->fields.num_generations;
    int64_t place = (rollout % per_epoch * groups + group) % all.count;
    uint64_t key = random_derive((uint64_t)settings->seed, str_hash("problems"));
    return &all.items[settings->shuffle
                          ? random_permute(random_derive(key, (uint64_t)(rollout / per_epoch)),
                                           place, all.count)
                          : place];
}

// The token that ends an answer is one of its choices.
static void write_row(const Groups *self, int64_t row, const Completion *answer, double advantage) {
    int64_t length = self->task->batch.fields[0].shape.dims[0];
    int32_t *inputs = table_column(self->table, "input"),
            *targets = table_column(self->table, "target");
    float *mask = table_column(self->table, MASK_KEY),
          *advantages = table_column(self->table, ADVANTAGE_KEY);
    TokenList prompt = answer->prompt, tokens = answer->tokens;
    int32_t token = prompt.items[0];
    for (int64_t at = row * length, next = 1; next <= length; at++, next++) {
        inputs[at] = token == NO_TOKEN ? 0 : token;
        int64_t written = next - prompt.count;
        token = written < 0               ? prompt.items[next]
                : written < tokens.count  ? tokens.items[written]
                : written == tokens.count ? answer->ending
                                          : NO_TOKEN;
        bool is_choice = written >= 0 && token != NO_TOKEN;
        targets[at] = is_choice ? token : NO_TARGET;
        mask[at] = is_choice;
        advantages[at] = is_choice ? (float)advantage : 0;
    }
}

// Returns the share of the groups whose rewards are all equal, which teach nothing.
static double write_rows(const Groups *self, const Answers *answers) {
    int64_t size = self->fields.num_generations, even = 0;
    for (int64_t first = 0; first < answers->count; first += size) {
        RunningMoments group = {0};
        for (int64_t i = first; i < first + size; i++)
            running_moments_add(&group, answers->rewards[i]);
        even += group.variance == 0;
        double deviation = sqrt(group.variance * (double)size / (double)(size - 1));
        double scale = self->fields.scale_rewards ? deviation + 1e-4 : 1;
        for (int64_t i = first; i < first + size; i++)
            write_row(self, i, &answers->completions[i],
                      (answers->rewards[i] - group.mean) / scale);
    }
    return (double)(even * size) / (double)answers->count;
}

static bool collect(Rollouts *rollouts, int64_t index, Error *error) {
    Groups *self = (Groups *)rollouts;
    int64_t count = rollouts->split->count;
    Arena *arena = arena_new();
    Answers answers = {count, NEW_ARRAY(arena, const Problem *, count), (uint64_t)(index * count)};
    for (int64_t i = 0; i < count; i++)
        answers.problems[i] = problem_at(self, index, i / self->fields.num_generations);
    if (answers_write(self->writer, self->fields.rewards, arena, &answers, rollouts->values, error))
        rollouts->values.items[rollouts->values.count - 1].value = write_rows(self, &answers);
    arena_free(arena);
    return !failed(error) && scorer_run_together(&self->scorer, error) &&
           (!self->reference.twins || scorer_run_together(&self->reference, error));
}

static bool compile(Rollouts *rollouts, Workshop *workshop, Error *error) {
    Groups *self = (Groups *)rollouts;
    self->writer = answers_writer(self->task, self->problems, true, workshop, error);
    if (self->reference.twins) workshop_count(workshop, NULL, self->reference.twins);
    return self->writer && scorer_compile(&self->scorer, workshop, error) &&
           (!self->reference.twins || scorer_compile(&self->reference, workshop, error));
}

static void sync_state(Rollouts *rollouts, State state) {
    Groups *self = (Groups *)rollouts;
    Arena *arena = arena_new();
    ArrayList columns = {0};
    table_list(self->table, rollouts->split->count, arena, &columns);
    state_arrays(state, "rollout", columns);
    arena_free(arena);
    if (self->reference.twins) state_tensors(state, "reference", self->reference.twins->variables);
}

Rollouts *groups_open(const Task *task, const Dataset *dataset, GroupFields fields,
                      void (*assess)(TaskPass *pass), const Store *reference, Error *error) {
    const Problems *problems = dataset->problems;
    int64_t count = task->settings->batch_size * fields.steps_per_generation;
    if (count % fields.num_generations) {
        instance_fail(task->settings->task, "num_generations", error,
                      "must divide the %lld answers of a rollout", (long long)count);
        error_hint(error, "those are batch_size times task.steps_per_generation");
    }
    if (!problems->splits[SPLIT_TRAIN].count)
        fail(error, ERROR_DATA, "the data has no problems to train on");
    RolloutTable *table = failed(error) ? NULL : table_new(task, count, 0, error);
    if (!table) return NULL;
    int64_t enough = problems->longest + task->settings->generation.max_new_tokens;
    if (2 * enough <= task->batch.fields[0].shape.dims[0])
        log_info("dataset.max_length=%lld would be enough, and faster", (long long)enough);
    Groups *self = NEW(task->arena, Groups);
    *self = (Groups){
        .rollouts = {table->split, .passes = fields.n_epochs,
                     .per_epoch = ceil_div(problems->splits[SPLIT_TRAIN].count,
                                           count / fields.num_generations),
                     .compile = compile, .collect = collect, .sync = sync_state},
        .fields = fields,
        .task = task,
        .problems = problems,
        .table = table,
        .scorer = {task, table, assess, {{"pred/log_prob", LOG_PROB_KEY}}},
        .reference = {task, table, assess, {{"pred/log_prob", REFERENCE_KEY}}, reference},
    };
    rewards_add_keys(task->arena, fields.rewards, "train/", &self->rollouts.values);
    PUSH(task->arena, &self->rollouts.values, (Scalar){"train/even_groups", NAN});
    return &self->rollouts;
}
