// A trained model, opened from a checkpoint alone, for evaluation, prediction and export.
#pragma once

#include "core/models/pretrained.h"
#include "core/train/row.h"
#include "core/train/setup/devices.h"

typedef struct {
    Arena *arena;
    const Checkpoint *checkpoint; // closed; of a published model, it has only a name
    const Config *config;         // the saved one, with the overrides
    const Task *task;
    Device *device;
    int64_t batch_size; // what fitted in training
    bool has_average;   // the weights are from a checkpoint that has one, used or not
} Trained;

// `run` is a RUN, or a published language model; `request` has the overrides and the search path.
// `uses` lists, up to a NULL, the settings that the caller reads beside those of the model and the
// device: an override of any other would do nothing, and is refused.
Trained *trained_open(Arena *arena, const Registry *registry, Backends backends, const char *run,
                      ConfigRequest request, const char *const *uses, Error *error);
// The same with other weights, unless those are NULL.
Trained *trained_open_with(Arena *arena, const Registry *registry, Backends backends,
                           const char *run, const Pretrained *weights, ConfigRequest request,
                           const char *const *uses, Error *error);
// The same for a checkpoint, which it closes. If the request has a `saved` config, that stands in
// for the checkpoint's.
Trained *trained_open_checkpoint(Arena *arena, const Registry *registry, Backends backends,
                                 Checkpoint *checkpoint, ConfigRequest request,
                                 const char *const *uses, Error *error);
// The check of overrides that those make.
bool trained_check_overrides(const Composition *composition, const char *const *uses, Error *error);
// Whether the path is within one of the keys, up to a NULL.
bool key_is_listed(const char *path, const char *const *keys);
// A node's dataset is treated as the setting is: `dataset.path` for `nodes.NAME.dataset.path`.
const char *key_outside_node(const char *path);
// "KEY would do nothing in this command", with the keys that it reads. `more` may be NULL.
bool fail_unread(const TypedOverride *typed, const char *const *keys, const char *const *more,
                 Error *error);

// Refuses an override within `key`, unless that is NULL: "KEY would do nothing, since REASON".
bool trained_refuse_setting(const Trained *trained, const char *key, const char *reason,
                            Error *error);
// Refuses a `use_ema` that has no average to choose. `is_run` says that the weights are a run's.
bool trained_check_use_ema(const Trained *trained, bool is_run, Error *error);
// For a writer that takes the likeliest token: refuses the settings of a random draw.
bool trained_refuse_sampling(const Trained *trained, Error *error);

typedef struct {
    Row values;
    json_t *tables; // the metrics that are no single numbers
    int64_t samples;
} Evaluation;

// The loss and metrics on a split of the config's dataset, under keys such as `test/loss`. A NULL
// `split_name` means the test split, else the validation split, else the training split. Unless it
// is 0, `count` is that of a trial's episodes or problems.
bool trained_evaluate(const Trained *trained, const char *split_name, int64_t count,
                      Evaluation *results, Error *error);

// Runs the model on a split of inputs. The results, which lie in `arena`, are what the task and the
// post-processors make of its output: `pred` first, each with one row per sample. Unless `wanted`
// is empty, only those that it names are computed, and, if it names more than one, the
// post-processors'. A non-finite output is an ERROR_RUN that names the layer and the sample.
bool trained_predict(Arena *arena, const Trained *trained, const Split *inputs, StringList wanted,
                     ArrayList *results, Error *error);

// The same, one batch at a time. `first` is the index of its first sample.
typedef bool PredictionSink(void *context, ArrayList results, int64_t first, Error *error);
bool trained_predict_each(const Trained *trained, const Split *inputs, StringList wanted,
                          PredictionSink *sink, void *context, Error *error);

// The model as it is deployed, on a batch of each of `Task.inputs`. If `raw`, the inputs and an
// output that estimates them are in the data's own units, and images are [N, H, W, C].
Tensor trained_forward(const Trained *trained, Graph *graph, const Tensor *inputs, bool raw);
// The same in a fresh pass of the caller's, which then has the model's other outputs.
Tensor trained_forward_in(TaskPass *pass, const Tensor *inputs, bool raw);
// The types and the shapes of one sample of those.
Signature trained_inputs(const Trained *trained, bool raw);
// Fails with ERROR_RUN if a weight, or the output for a plain input, is not finite.
bool trained_check_finite(const Trained *trained, Error *error);
