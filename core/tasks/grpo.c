// Group relative policy optimisation (Shao et al. 2024): a language model answers each problem
// several times, and moves towards the answers that are rewarded more. Every token counts alike.
#include "core/rl/answers.h"
#include "core/rl/groups.h"
#include "core/rl/surrogate.h"
#include "core/tasks/tasks.h"

typedef struct {
    GroupFields groups;
    double clip_range, clip_range_high, beta;
} Grpo;

static const Field fields[] = {
    FIELD_INCLUDE(Grpo, groups, group_fields),
    FIELD_FLOAT(Grpo, clip_range, 0.2, "of the term `policy`", .above = 0, .nullable = true,
                .unset = 0.2),
    FIELD_FLOAT(Grpo, clip_range_high, auto, "the same above 1; auto is clip_range", .above = 0),
    FIELD_FLOAT(Grpo, beta, 0, "weight of the term `kl`, against the model as the run began",
                .min = 0),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    if (((const Grpo *)instance->self)->groups.rewards.count) return true;
    instance_fail(instance, "rewards", error, "needs at least one");
    return error_hint(error, "write rewards: [exact_match], or others from `kiln list reward`");
}

static const ForeignName foreign_names[] = {
    {"temperature", "set generation.temperature, outside the task"},
    {"max_completion_length", "set generation.max_new_tokens, outside the task"},
    {"epsilon", "did you mean clip_range?"},
    {"epsilon_high", "did you mean clip_range_high?"},
    {"num_iterations", "did you mean n_epochs?"},
    {"reward_funcs", "did you mean rewards?"},
    {0},
};

static const Grpo *grpo_of(const Task *task) {
    return task->settings->task->self;
}

// The distribution is the one that was sampled: at its temperature, and over the tokenizer's
// tokens.
static void assess(TaskPass *pass) {
    const Task *task = pass->task;
    Container *container = &pass->container;
    task_forward(pass, NULL);
    Tensor logits = container_get(container, "pred"); // [batch, length, vocabulary]
    logits = k_slice(logits, 2, 0, min_i64(k_dim(logits, 2), task->signature->tokenizer->size));
    logits = k_mul_scalar(logits, 1 / task->settings->generation.sampling.temperature);
    container_set(container, "pred/log_prob",
                  k_neg(k_cross_entropy(logits, container_get(container, "target"), 2)));
}

static void learn(TaskPass *pass) {
    const Grpo *self = grpo_of(pass->task);
    assess(pass);
    surrogate_add_policy(pass, self->clip_range, self->clip_range_high);
    if (self->beta) surrogate_add_term(pass, "kl", "kl_estimate", "beta", self->beta);
}

static bool setup(Task *task, Error *error) {
    if (!task->signature->tokenizer)
        return fail(error, ERROR_DATA, "the task grpo needs a tokenizer");
    if (!language_model_task.setup(task, error) || !surrogate_refuse_metrics(task, error))
        return false;
    task->updates.items[0]->forward = learn;
    groups_declare(task, grpo_of(task)->beta);
    return true;
}

static void interpret(TaskPass *pass) {
    language_model_task.interpret(pass);
}

// Only what training moves needs a copy: under LoRA, the adapters.
static void probed(Task *task) {
    if (grpo_of(task)->beta) task->context = model_twins(task->arena, task->models.items[0]);
}

static bool begin(const Task *task, const Dataset *dataset, Device *device, Error *error) {
    return !task->context ||
           model_copy_to_twins(task->models.items[0], task->context, device, error);
}

static void state_needs(const Settings *settings, DataNeeds *needs) {
    needs->form = NEEDS_PROBLEMS;
    needs->horizon = settings->generation.max_new_tokens;
}

static Rollouts *open_rollouts(const Task *task, const Dataset *dataset, Error *error) {
    const Settings *settings = task->settings;
    if (settings->generation.sampling.temperature == 0 || settings->generation.sampling.top_k == 1)
        instance_fail(task->root,
                      settings->generation.sampling.top_k == 1 ? "generation.top_k"
                                                               : "generation.temperature",
                      error, "would give a group equal answers, with nothing to learn from");
    if (settings->lora.lora_dropout)
        instance_fail(task->root, "lora.lora_dropout", error,
                      "would do nothing, since the model learns as it writes");
    return failed(error)
               ? NULL
               : groups_open(task, dataset, grpo_of(task)->groups, assess, task->context, error);
}

static Trial *open_trial(const Task *task, const Dataset *dataset, Workshop *workshop,
                         Error *error) {
    return answer_trial_open(task, dataset, grpo_of(task)->groups.rewards, workshop, error);
}

const TaskType grpo_task = {
    COMPONENT("grpo", Grpo, fields, "teach a language model by rewards for its own answers",
              .check = check, .foreign_names = foreign_names),
    .any_length = true,
    .adjustable_fields =
        (const char *const[]){"clip_range*", "rewards.*.command", "rewards.*.timeout_sec", NULL},
    .fixed_settings = (const char *const[]){"generation.temperature", NULL},
    .state_needs = state_needs,
    .setup = setup,
    .probed = probed,
    .interpret = interpret,
    .begin = begin,
    .open_rollouts = open_rollouts,
    .open_trial = open_trial,
};
