// The top level of a config. configs/default.yaml spells out the same defaults.
#pragma once

#include "core/base/array.h"
#include "core/config/sweep.h"
#include "core/infer/sampling.h"
#include "core/registry/load.h"

#define USUAL_RESULTS_DIR "results"

// An entry of `optimizer_groups`.
typedef struct {
    StringList params;
    double lr_scale;
    double weight_decay;       // NaN: the optimizer's
    const Instance *optimizer; // NULL: the update's
} OptimizerGroup;

// An entry of `thaw`. With neither time, it waits for a trend.
typedef struct {
    StringList params;
    int64_t step, epoch;
} Thaw;

// An entry of `load_parts`.
typedef struct {
    const char *path, *from, *to;
} ModelPart;

typedef struct {
    int opset_version;
    const Value *dynamic_axes; // see export_wish
    bool preprocess, postprocess, past, fold_batch_norm;
    enum { WEIGHTS_FLOAT32, WEIGHTS_FLOAT16 } weights_dtype;
    bool external_data, metadata, verify;
    double tolerance;
    IntList verify_batch_sizes;
    InstanceList inputs, outputs, modules; // see core/train/export/fields.h
} ExportSettings;

// The fields are those of peft's LoraConfig.
typedef struct {
    StringList target_modules; // empty: there are no adapters
    StringList modules_to_save;
    int64_t r;
    double lora_alpha, lora_dropout;
} LoraSettings;

typedef struct {
    int64_t max_new_tokens;
    Sampling sampling;
    StringList stop;
    bool use_cache;
} GenerationSettings;

// The schedule has the fields of torch.profiler.schedule.
typedef struct {
    int64_t skip_first, wait, warmup;
    int64_t active; // 0: the profiler is off
    int64_t repeat; // 0: until the run ends
    StringList tables;
    int64_t row_limit; // 0: none
    bool trace;
} ProfilerSettings;

typedef struct {
    double init_scale, growth_factor, backoff_factor;
    int64_t growth_interval;
} ScalerSettings;

typedef struct {
    const char *destination; // NULL: there is no backup
    int64_t keep;
    double final_wait_sec;
} BackupSettings;

typedef struct {
    bool sync_batch_norm, balance;
    int64_t average_every_steps; // 0: the gradients are summed in every step
    double timeout_sec;
} RankSettings;

enum { RECOMPUTE_AUTO = -1, DISTRIBUTED_AUTO = -1 };

// A number that is null or auto is 0, unless its comment says otherwise; a pointer is NULL.
typedef struct {
    const Value *plugins;
    const Instance *task, *model, *dataset, *loss, *optimizer, *scheduler;
    const Instance *tokenizer, *chat_format;
    const Instance *loss_weighting;
    InstanceList metrics, postprocessors, callbacks, loggers;
    int mode; // 1 for `graph`
    InstanceList nodes, phases;

    double lr; // NaN: the optimizer's
    double clip_grad_norm;
    StringList freeze;
    InstanceList thaw;
    LoraSettings lora;
    InstanceList optimizer_groups;
    double ema_decay;
    bool use_ema;

    int64_t batch_size, micro_batch_size;
    const char *memory_limit;
    int recompute; // or RECOMPUTE_AUTO
    int64_t num_epochs, max_steps;
    double max_wall_time_sec;

    int64_t seed;
    bool shuffle, drop_last;
    int num_workers; // or LOADER_AUTO_WORKERS
    const char *device, *dtype;
    StringList float32_layers;
    ScalerSettings loss_scaler;
    int threads;
    bool winograd, tf32, deterministic;
    int distributed; // or DISTRIBUTED_AUTO
    RankSettings ranks;

    int64_t log_interval, validation_interval, validation_interval_steps;
    const char *experiment_name, *results_dir, *run_dir;
    const char *load_checkpoint_path;
    InstanceList load_parts;
    bool resume_training, strict;
    GenerationSettings generation;
    ExportSettings export;
    ProfilerSettings profiler;
    BackupSettings remote_backup;
    SweepOptions sweep;
} Settings;

extern const Component settings_record, sweep_record, generation_record, export_record;

static inline const Settings *settings_of(const Config *config) {
    return config->settings->self;
}

// The key that gives the run's length unless `max_steps` does: `num_epochs`, or the task's or its
// last phase's.
const char *settings_length_key(Arena *arena, const Settings *settings);
// Those of an entry of `thaw`, or else its name.
StringList thaw_patterns(const Instance *thaw);
// float32, bfloat16 or float16; DTYPE_COUNT for any other name.
DType training_dtype_named(const char *name);
// The factor of an adapter's product.
static inline double lora_scale(const LoraSettings *lora) {
    return lora->lora_alpha / (double)lora->r;
}

// The bytes that a run may use: `memory_limit`, or most of what the machine offers. `own_memory` is
// that of a device whose memory is not the host's, or 0.
int64_t settings_memory_limit(const Settings *settings, int64_t own_memory);
