// A task says what is learned: its models, how a batch becomes predictions and targets, and the
// updates that a step makes. The trainer knows no task by name.
//
// A task starts with one model and one update, made of the settings. Its `setup` sizes them for the
// data and adds any others: a GAN adds a discriminator, and an update that moves it.
#pragma once

#include "core/data/dataset.h"
#include "core/losses/loss.h"
#include "core/nn/scope.h"
#include "core/train/settings/timetable.h"
#include "core/train/task/rollouts.h"

typedef struct Task Task;

typedef struct {
    const char *name; // also of its entry in a checkpoint
    const Instance *layers;
    int64_t output_size, vocabulary_size; // see Build
    Shape output_shape;                   // likewise
    OutputParts output_parts;             // likewise
    int64_t sequence_length;              // likewise
    bool predicts_next;                   // likewise
    bool starts_orthogonal;               // likewise
    HeadSizeList head_sizes;              // likewise

    // Filled when the task is opened.
    Store *store;
    Store *average; // under `ema_decay`, a twin of each variable that training moves; else NULL
    LayerTable table;
    LIST(ContainerEntry) seen; // what the container held once the model had run
    const char *mixing_layer, *time_mixing_layer;
    int64_t token_count, max_positions;
    bool reads_conditions, has_prior, differs_in_training, carries_state;
    StringList named_inputs, heads;
} Model;

typedef LIST(Model *) ModelList;

// One pass over a task's code, which builds one graph. The container starts with the samples'
// fields, normalised, and with `step` and `epoch`.
typedef struct {
    const Task *task;
    Container container;
    bool training;
    bool from_prior;        // see Build
    bool syncs_batch_norm;  // likewise
    KeyCache cache;         // likewise
    StatePort states;       // likewise
    const Holding *holding; // may be NULL
    Tensor random_counter;
    LayerTable layers; // of the first model, once it has run

    // Private.
    bool probing;
    uint64_t model_runs;
} TaskPass;

typedef struct {
    const char *name;     // NULL for the first; the others' values are logged as train/NAME/loss
    Model *model;         // the one that it moves
    const Instance *loss; // may be NULL, where the forward pass adds penalties
    const Instance *optimizer;
    int period;                      // it runs in every period-th step; 0 is 1
    void (*forward)(TaskPass *pass); // fills the container for the loss; NULL is the task's

    // Optional: the name of its optimizer's state, which updates of other modes may share; else
    // `name`.
    const char *owner;
    const Instance *scheduler; // NULL for the setting
    StringList params;         // optional: patterns of the parameters that it moves
    ModelList companions;      // further models that the same loss and optimizer move
    // Optional: the update is held back where that measure of its batch exceeds the limit.
    const char *limited;
    double limit;

    LossTermList terms; // of the loss, unless they are given; and then of the penalties
    int own_terms;      // those before the penalties
} Update;

// The values that a field of the data may hold.
typedef struct {
    const char *field;
    LabelRange range;
} FieldRange;

// What `interpret` makes of a sample, where that can be right or wrong.
typedef enum { ANSWERS_NOTHING, ANSWERS_CLASS, ANSWERS_MASK, ANSWERS_NUMBERS } AnswerKind;

typedef struct {
    Component component;
    const char *usual_loss, *usual_metric; // may be NULL
    bool any_length; // the input is a sequence, which may be longer or shorter later
    // Its loss says little of how good its samples are, so it ranks no checkpoints; and pictures go
    // from -1 to 1, unless the dataset's fields say otherwise.
    bool is_generative;
    bool measures_at_random; // so the seed bears on its validation loss
    AnswerKind answers;

    // Optional: the field that gives the run's length, in place of `num_epochs`.
    const char *length_field;
    // Optional, each up to a NULL: patterns of its fields that a resumed run may change beside that
    // one, and other settings that its saved state depends on.
    const char *const *adjustable_fields, *const *fixed_settings;

    // Optional: the modes and phases of a task that wires its own data, layers and losses.
    bool (*outline)(Arena *arena, const Instance *root, Course *course, Error *error);
    // Optional: adds to what the dataset is told.
    void (*state_needs)(const Settings *settings, DataNeeds *needs);
    // Optional: the model of a config that names none, in YAML.
    const char *(*usual_model)(Arena *arena, const Signature *signature);
    // Optional: the label that losses ignore, unless they have an `ignore_index` of their own.
    int64_t (*ignored_label)(const void *self);

    bool (*setup)(Task *task, Error *error);
    // Optional: what has to wait until the models have been built once.
    void (*probed)(Task *task);
    // Optional: work on the whole batch that needs no parameters, such as making the targets. Every
    // entry that it sets has the batch as its first axis. It does not run in prediction or export.
    void (*prepare)(TaskPass *pass);
    // Sets `pred`. Optional: it is otherwise the first model's output for `input`.
    void (*forward)(TaskPass *pass);
    // Optional: sets what `kiln predict` writes, as `post_processed/pred` and any other
    // `post_processed/KEY`. It is otherwise `pred` in the units of `Task.output_field`.
    void (*interpret)(TaskPass *pass);
    // For a task that sets `generated_field`: one step of generation, from the result of the step
    // before to its own. The container has `step` and `input/label`. The last result is the
    // samples.
    Tensor (*generate)(TaskPass *pass, Tensor before);

    // Optional: comes before the first step of a run, once the models have their first weights.
    bool (*begin)(const Task *task, const Dataset *dataset, Device *device, Error *error);
    // Optional: see rollouts.h. A task with rollouts trains its models as they are when they act:
    // without dropout, and by their running statistics.
    Rollouts *(*open_rollouts)(const Task *task, const Dataset *dataset, Error *error);
    Trial *(*open_trial)(const Task *task, const Dataset *dataset, Workshop *workshop,
                         Error *error);
} TaskType;

struct Task {
    Arena *arena;
    const Registry *registry;
    const Instance *root; // the settings' instance, for errors that point at a setting
    const Settings *settings;
    const TaskType *type;
    const Signature *signature;
    const Instance *dataset; // of its mode; may be NULL
    const char *mode;        // see course.h; may be NULL
    bool is_one_of_several;  // so its logged keys name the mode
    ModelList models;        // the first is the one that is averaged and exported
    LIST(Update *) updates;  // the first one's loss is the one that is evaluated
    InstanceList metrics;

    // Set by `setup`.
    const SampleField *target_field; // where the targets come from
    const SampleField *output_field; // the field whose normalised values `pred` estimates, if any
    const SampleField *generated_field; // that of which it can make new samples, if any
    int64_t generation_steps;           // 1 unless it is set
    int64_t tokens_per_sample;          // if the rate of tokens is to be logged
    Array token_bytes;                  // see Container
    // What prediction and export give the model: `input`, and any others as `input/NAME`. It is the
    // data's `input` unless it is set.
    Signature inputs;
    StringList
        outputs; // the keys pred/NAME that are deployed, if there are several; else the heads
    bool keeps_input_types; // those are deployed as they are, also where they are no floats
    Signature batch;        // the fields of a training batch; the data's unless they are set
    void *context;          // the task's own

    // Filled when the task is opened.
    Shape input_shape;       // of one sample, as the model takes it
    LIST(FieldRange) ranges; // of the losses and the first model; `setup` may add its own
};

extern const Kind task_kind;

// What the settings' task and loss ask of a dataset, before there is one.
DataNeeds task_data_needs(Arena *arena, const Registry *registry, const Settings *settings);
// A task for each mode of the course, on that mode's signature; their first models share one store.
// Builds every update once, on a batch of that size, which declares the models' variables, fills
// their tables and finds shapes that do not fit.
Task **tasks_open(Arena *arena, const Registry *registry, const Config *config,
                  const Course *course, const Signature *const *signatures, int64_t batch_size,
                  Error *error);
// The config's model alone, with no data and no loss, for an input like that field. `sizes` has
// what data would tell the model.
Task *task_open_bare(Arena *arena, const Config *config, SampleField input, Model sizes,
                     Error *error);
bool task_is_bare(const Task *task);
// FIRST/MODE/LAST, where the task is one of several. Either may be NULL.
const char *task_key(const Task *task, const char *first, const char *last);
// Holds the data's labels and tokens to what the models take. Call it before taking a split.
bool task_check_labels(const Task *task, Dataset *dataset, Error *error);
// Gives the networks inside the losses their weights. Call it before a loss runs.
bool task_load_fixed_networks(const Task *task, Error *error);
// Warns of terms of the loss that get probabilities for logits, that start after the run's end, or
// that depend on the size of its micro-batches. `piece_size` is 0 if batches run whole.
void task_warn_about_terms(const Task *task, int64_t total_steps, int64_t steps_per_epoch,
                           int64_t piece_size);

// A twin of each of the model's variables that training moves.
Store *model_twins(Arena *arena, const Model *model);
// Sets the twins to the model's own values.
bool model_copy_to_twins(const Model *model, const Store *twins, Device *device, Error *error);
// Makes a finished graph read them in place of those.
void model_read_twins(const Model *model, const Store *twins, Graph *graph);
// Sets the first model's average to its weights.
bool task_reset_average(const Task *task, Device *device, Error *error);
// Whether all but training runs on that average.
bool task_uses_average(const Task *task);
// Makes a graph read that average in place of the weights.
void task_read_average(const Task *task, Graph *graph);
// Saves or restores the models and their averages.
void task_sync(const Task *task, State state);
// The weights of the models that a checkpoint has. The first gets their average, if there is one
// and `use_ema` is set. Adapters are merged into their layers, unless the task has the same.
bool task_load_weights(const Task *task, Device *device, const Checkpoint *checkpoint, bool strict,
                       Error *error);

// Those of a checkpoint's first model, as that takes them.
bool task_read_weights(Arena *arena, const Task *task, const Checkpoint *checkpoint,
                       ArrayList *arrays, Error *error);

// Starts a pass with an empty container.
TaskPass task_pass(const Task *task, Graph *graph, bool training);
// Puts a batch of raw values of one of the data's fields into the container, normalised.
void task_set_field(TaskPass *pass, const char *name, Tensor raw);
// Likewise for one of `Task.inputs`, which may be normalised already.
void task_set_input(TaskPass *pass, const SampleField *input, Tensor x, bool is_raw);
void task_prepare(TaskPass *pass);
// `update` is NULL in prediction and export.
void task_forward(TaskPass *pass, const Update *update);
// The same in training, with task_postprocess if the update's loss reads what that sets.
void task_forward_for_loss(TaskPass *pass, const Update *update);
// After task_forward: sets the task's own `post_processed/KEY`, then those of the post-processors.
// With `inputs_only`, a post-processor that needs more, such as the target, is left out.
void task_postprocess(TaskPass *pass, bool inputs_only);
// `pred` in the units of the data's own files.
Tensor task_output(TaskPass *pass);
// The field of which `post_processed/pred` is an estimate, as a picture or as a mask; or NULL.
const SampleField *task_shown_field(const Task *task);

// For those who write tasks.

Model *task_add_model(Task *task, const char *name, const Instance *layers);
void task_add_update(Task *task, Update update);
bool task_add_metric(Task *task, Instance *metric, Error *error);
// NULL, with an error that says what the task needs, if the data has no such field.
const SampleField *task_require_field(const Task *task, const char *name, Error *error);
// For a target that has a number for each class: fails unless its class names, if it has any, are
// one for each of those, or the no and the yes of a lone one or of a mask.
bool task_check_column_names(const Task *task, const SampleField *target, Error *error);
// A component that the task supplies where the config names none.
Instance *task_usual(const Task *task, const Kind *kind, const char *yaml, Error *error);
// Makes the data's labels a condition, and `label` one of the inputs.
bool task_condition_on_class(Task *task, Error *error);

// A batch of raw values, normalised as the field is, and back.
Tensor task_normalize(const SampleField *field, Tensor raw);
Tensor task_denormalize(const SampleField *field, Tensor x);
// The field in whose units the key lies, where a loss reads it as a target; NULL if there is none.
const SampleField *task_units_of(const Task *task, const char *target_key);
// The factor that makes probabilities of a field's raw values: 1/255 for pixels. It may be NULL.
double task_probability_scale(const SampleField *field);
// The probabilities that a field's normalised values stand for.
Tensor task_probabilities(const SampleField *field, Tensor x);
// Lets the terms that take logits have probabilities as targets, however the data is normalised.
void task_unnormalize_targets(const Task *task, LossTermList terms);
// Holds normalised pictures to the values that pixels can have. Other fields pass.
Tensor task_clip_pixels(const SampleField *field, Tensor x);
// Adds a model to the pass's graph.
Tensor task_run_model(TaskPass *pass, Model *model, Tensor input);
// The same in two halves, for a task that builds around the model's layers, in the same store.
Scope task_begin_model(TaskPass *pass, Model *model);
void task_end_model(TaskPass *pass, Model *model, Scope scope);
// Sets `pred` to the model's output. In a task with an `output_field`, it and each `pred/NAME` that
// the loss takes as logits become the estimate that those stand for, and they become `pred/logits`
// and `pred/NAME_logits`.
void task_set_pred(TaskPass *pass, Tensor output);
// Sets `post_processed/pred` to `pred` in the data's units.
void task_interpret_estimate(TaskPass *pass);
// Fails unless the first model's output has its `output_shape`.
Tensor task_fit_output(TaskPass *pass, Tensor output);
// Fresh in each step. `name` tells apart the draws of one step.
Tensor task_uniform(const TaskPass *pass, Shape shape, const char *name);
Tensor task_normal(const TaskPass *pass, Shape shape, const char *name);
// The labels under a key, as [batch, classes] with a 1 for each. The label -1 has none.
Tensor task_classes(const TaskPass *pass, const char *key);
// `input/class`, which it makes of `input/label` if the container lacks it.
Tensor task_given_classes(TaskPass *pass);
