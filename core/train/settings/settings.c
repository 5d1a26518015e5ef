// The field table of the settings.
#include "core/train/settings/settings.h"

#include "core/base/system.h"
#include "core/data/loader.h"
#include "core/infer/postprocessor.h"
#include "core/losses/weighting.h"
#include "core/metrics/metric.h"
#include "core/nn/layer.h"
#include "core/optim/optimizer.h"
#include "core/optim/scheduler.h"
#include "core/text/chat.h"
#include "core/text/tokenizers.h"
#include "core/train/backup/backup.h"
#include "core/train/callback.h"
#include "core/train/journal/logger.h"
#include "core/train/task/task.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

static const Field group_fields[] = {
    FIELD_STRINGS(OptimizerGroup, params, REQUIRED, "dotted paths or globs"),
    FIELD_FLOAT(OptimizerGroup, lr_scale, 1, "multiplies the learning rate", .min = 0),
    FIELD_FLOAT(OptimizerGroup, weight_decay, null, "replaces the optimizer's", .min = 0,
                .unset = NAN),
    FIELD_COMPONENT(OptimizerGroup, optimizer, &optimizer_kind, null,
                    "moves them, in place of the run's"),
    {0},
};

static const Component group_record = COMPONENT("optimizer group", OptimizerGroup, group_fields,
                                                "parameters with optimizer settings of their own");

static const Field thaw_fields[] = {
    FIELD_STRINGS(Thaw, params, null, "dotted paths or globs; null is the entry's name"),
    FIELD_INT(Thaw, step, null, "the steps for which they stay frozen", .min = 1),
    FIELD_INT(Thaw, epoch, null, "or the epochs; with neither, a trend thaws them", .min = 1,
              .max = 1e9),
    {0},
};

static bool check_thaw(const Instance *instance, Error *error) {
    const Thaw *thaw = instance->self;
    return !thaw->step || !thaw->epoch ||
           instance_fail(instance, NULL, error, "has `step` or `epoch`, not both");
}

static const Component thaw_record = COMPONENT(
    "thaw", Thaw, thaw_fields, "parameters that join the training late", .check = check_thaw);

StringList thaw_patterns(const Instance *thaw) {
    StringList given = ((const Thaw *)thaw->self)->params;
    return given.count ? given : (StringList){(const char **)&thaw->name, 1};
}

static const Field part_fields[] = {
    FIELD_PATH(ModelPart, path, REQUIRED, "a run, a checkpoint, or a safetensors or PyTorch file",
               .only_starts = true),
    FIELD_STRING(ModelPart, from, null,
                 "the dotted path of the part there; null is `to`, and empty is the whole"),
    FIELD_STRING(ModelPart, to, null, "its path in this model; null is the entry's name"),
    {0},
};

static const Component part_record =
    COMPONENT("part", ModelPart, part_fields, "a sub-model with the weights of another run");

static const Field lora_fields[] = {
    FIELD_STRINGS(
        LoraSettings, target_modules, "[]",
        "names, paths or globs of the linear layers that get adapters; all else is then frozen"),
    FIELD_STRINGS(LoraSettings, modules_to_save, "[]", "those of layers that are trained in full"),
    FIELD_INT(LoraSettings, r, 8, "the adapters' rank", .min = 1, .max = 4096),
    FIELD_FLOAT(LoraSettings, lora_alpha, 8, "their product is scaled by this over r", .above = 0),
    FIELD_FLOAT(LoraSettings, lora_dropout, 0, "dropout of their inputs", .min = 0, .below = 1),
    {0},
};

static const Component lora_record = COMPONENT(
    "lora", LoraSettings, lora_fields, "small adapters that are trained in place of the model");

static const Field generation_fields[] = {
    FIELD_INT(GenerationSettings, max_new_tokens, 256, "the longest text", .min = 1,
              .max = 1 << 24),
    FIELD_FLOAT(GenerationSettings, sampling.temperature, 1,
                "divides the logits; 0 takes the likeliest token", .min = 0, .name = "temperature"),
    FIELD_INT(GenerationSettings, sampling.top_k, null, "draw from so many likeliest tokens",
              .min = 1, .name = "top_k"),
    FIELD_FLOAT(GenerationSettings, sampling.top_p, 1,
                "draw from the fewest likeliest that have this probability", .above = 0, .max = 1,
                .name = "top_p"),
    FIELD_STRINGS(GenerationSettings, stop, "[]",
                  "texts or special tokens that end it, beside the model's own"),
    FIELD_BOOL(GenerationSettings, use_cache, true, "keep the keys and values of earlier tokens"),
    {0},
};

static bool check_generation(const Instance *instance, Error *error) {
    return !strings_contain(((const GenerationSettings *)instance->self)->stop, "") ||
           instance_fail(instance, "stop", error, "an empty text would end everything at once");
}

const Component generation_record =
    COMPONENT("generation", GenerationSettings, generation_fields, "how a language model writes",
              .check = check_generation);

static const Field scaler_fields[] = {
    FIELD_FLOAT(ScalerSettings, init_scale, 65536, "the loss's first factor", .min = 1,
                .max = 1e38),
    FIELD_FLOAT(ScalerSettings, growth_factor, 2, "raises it", .min = 1),
    FIELD_FLOAT(ScalerSettings, backoff_factor, 0.5, "lowers it after an overflow", .above = 0,
                .below = 1),
    FIELD_INT(ScalerSettings, growth_interval, 2000, "steps without one before it is raised",
              .min = 1, .max = 1 << 24),
    {0},
};

static const Component scaler_record =
    COMPONENT("loss_scaler", ScalerSettings, scaler_fields, "keeps float16's small gradients");

static const Field rank_fields[] = {
    FIELD_BOOL(RankSettings, sync_batch_norm, false,
               "batch norms take the statistics of all ranks' samples"),
    FIELD_BOOL(RankSettings, balance, false,
               "each rank's share of a batch follows its measured speed"),
    FIELD_INT(
        RankSettings, average_every_steps, null,
        "for slow links: each rank steps alone, and they average their weights after so many steps",
        .min = 2),
    FIELD_FLOAT(RankSettings, timeout_sec, 1800, "the longest that one waits for another",
                .above = 0),
    {0},
};

static bool check_ranks(const Instance *instance, Error *error) {
    const RankSettings *ranks = instance->self;
    const char *other = ranks->sync_batch_norm ? "sync_batch_norm"
                        : ranks->balance       ? "balance"
                                               : NULL;
    return !other || !ranks->average_every_steps ||
           instance_fail(instance, other, error,
                         "needs ranks that sum their gradients in every step, and "
                         "average_every_steps is set");
}

static const Component rank_record =
    COMPONENT("ranks", RankSettings, rank_fields, "how several processes train one run",
              .check = check_ranks);

static const Field profiler_fields[] = {
    FIELD_INT(ProfilerSettings, skip_first, 0, "steps before the first cycle", .min = 0,
              .max = 1e12),
    FIELD_INT(ProfilerSettings, wait, 1, "steps of a cycle that are left alone", .min = 0,
              .max = 1e12),
    FIELD_INT(ProfilerSettings, warmup, 2, "steps after those that are recorded and discarded",
              .min = 0, .max = 1e12),
    FIELD_INT(ProfilerSettings, active, null,
              "steps after those that are reported; null switches the profiler off", .min = 1,
              .max = 10000),
    FIELD_INT(ProfilerSettings, repeat, 1, "cycles; 0 goes on until the run ends", .min = 0),
    FIELD_STRINGS(ProfilerSettings, tables, "[layers, kernels]",
                  "what is printed below the summary", WORDS("layers", "kernels", "instructions")),
    FIELD_INT(ProfilerSettings, row_limit, 20, "print only so many of a table's slowest rows",
              .min = 1, .nullable = true),
    FIELD_BOOL(ProfilerSettings, trace, true, "also write a Chrome trace, which Perfetto opens"),
    {0},
};

static const Component profiler_record = COMPONENT("profiler", ProfilerSettings, profiler_fields,
                                                   "where the time of a training step goes");

static const Field sweep_fields[] = {
    FIELD_CHOICE(SweepOptions, mode, "grid",
                 "every combination; the first values together, then the second; or random ones",
                 WORDS("grid", "zip", "random")),
    FIELD_INT(SweepOptions, trials, null, "the number of jobs of a random sweep", .min = 1),
    FIELD_INT(SweepOptions, seed, 0, "of a random sweep's values, and of shuffle(...)"),
    {0},
};

static bool check_sweep(const Instance *instance, Error *error) {
    const SweepOptions *sweep = instance->self;
    if ((sweep->mode == SWEEP_RANDOM) == (sweep->trials > 0)) return true;
    if (sweep->trials)
        instance_fail(instance, "trials", error, "only a random sweep has trials");
    else
        instance_fail(instance, "mode", error, "a random sweep needs its number of jobs");
    return error_hint(error, "add %s", sweep->trials ? "sweep.mode=random" : "sweep.trials=N");
}

const Component sweep_record = COMPONENT("sweep", SweepOptions, sweep_fields,
                                         "how -m makes jobs of the values", .check = check_sweep);

static const Field fields[] = {
    FIELD_COMPONENT(Settings, task, &task_kind, "classification", "what is learned"),
    FIELD_COMPONENT(Settings, model, &layer_kind, null,
                    "the network; null takes that of load_checkpoint_path"),
    FIELD_COMPONENT(Settings, dataset, &dataset_kind, null, "the data"),
    FIELD_COMPONENT(Settings, tokenizer, &tokenizer_kind, null,
                    "for text; null takes that of load_checkpoint_path"),
    FIELD_COMPONENT(Settings, chat_format, &chat_format_kind, null,
                    "for conversations; null follows the tokenizer's template"),
    FIELD_COMPONENT(Settings, loss, &loss_kind, null, "null is the task's usual one"),
    FIELD_COMPONENT(Settings, loss_weighting, &weighting_kind, null,
                    "finds weights for the loss's terms"),
    FIELD_COMPONENT(Settings, optimizer, &optimizer_kind, "adamw", "moves the parameters"),
    FIELD_COMPONENT(Settings, scheduler, &scheduler_kind, "constant", "moves the learning rate"),
    FIELD_NAMED_COMPONENTS(Settings, metrics, &metric_kind, "{}",
                           "measured in evaluation, beside the task's own; null removes one"),
    FIELD_NAMED_COMPONENTS(Settings, postprocessors, &postprocessor_kind, "{}",
                           "each makes post_processed/NAME, in this order; null removes one"),
    FIELD_NAMED_COMPONENTS(Settings, callbacks, &callback_kind, "{checkpoint: {}, mistakes: {}}",
                           "watch the run and steer it; null removes one"),
    FIELD_NAMED_COMPONENTS(Settings, loggers, &logger_kind, "{tensorboard: {}, report: {}}",
                           "show the run in other tools; null removes one"),
    FIELD_VALUE(Settings, plugins, "[]", "C files or shared libraries that add components"),

    FIELD_CHOICE(Settings, mode, "task", "graph is another way to write task: graph",
                 WORDS("task", "graph")),
    FIELD_RECORDS(Settings, nodes, &node_record, "{}", "of the task graph, by name"),
    FIELD_RECORDS(Settings, phases, &phase_record, "{}", "of the task graph, by name and in order"),

    FIELD_FLOAT(Settings, lr, null, "the default of optimizer.lr; null is PyTorch's", .min = 0,
                .unset = NAN),
    FIELD_FLOAT(Settings, clip_grad_norm, null, "scale longer gradients down to this norm",
                .above = 0),
    FIELD_STRINGS(Settings, freeze, "[]", "dotted paths or globs of parameters to leave alone"),
    FIELD_RECORDS(Settings, thaw, &thaw_record, "{}",
                  "{NAME: {params, step or epoch}}: frozen until then"),
    FIELD_RECORD(Settings, lora, &lora_record, "adapters; lora.target_modules switches them on"),
    FIELD_RECORDS(Settings, optimizer_groups, &group_record, "{}",
                  "{NAME: {params, lr_scale, weight_decay, optimizer}}; the first match wins"),
    FIELD_FLOAT(Settings, ema_decay, null, "keep a moving average of the weights", .above = 0,
                .below = 1),
    FIELD_BOOL(Settings, use_ema, true, "use the average, if there is one, in all but training"),

    FIELD_INT(Settings, batch_size, 64, "samples per optimizer step", .min = 1, .max = 1 << 30),
    FIELD_INT(Settings, micro_batch_size, auto, "the most samples that run at once", .min = 1),
    FIELD_STRING(Settings, memory_limit, auto,
                 "such as 4GiB; auto is 80% of the machine's, or 90% of a GPU's"),
    FIELD_BOOL(Settings, recompute, auto,
               "compute activations twice to save memory; auto does if the step would not fit",
               .unset = RECOMPUTE_AUTO),
    FIELD_INT(Settings, num_epochs, 10, "the run's length", .min = 1, .max = 1e9),
    FIELD_INT(Settings, max_steps, null, "the run's length in steps; wins over num_epochs",
              .min = 1),
    FIELD_FLOAT(Settings, max_wall_time_sec, null, "save and exit with code 75 after this long",
                .above = 0),

    FIELD_INT(Settings, seed, 0, "of the initial weights, the data order and dropout"),
    FIELD_BOOL(Settings, shuffle, true, "a new order of samples in each epoch"),
    FIELD_BOOL(Settings, drop_last, false, "leave out an epoch's last batch if it is short"),
    FIELD_INT(Settings, num_workers, auto, "threads that read ahead", .min = 0, .max = 256,
              .unset = LOADER_AUTO_WORKERS),
    FIELD_STRING(Settings, device, auto, "cpu, cuda or cuda:N; auto is a GPU if there is one"),
    FIELD_STRING(
        Settings, dtype, auto,
        "float32, or mixed with bfloat16 or float16; auto is bfloat16 on GPUs that have it"),
    FIELD_STRINGS(Settings, float32_layers, "[]",
                  "dotted paths or globs of layers that are never mixed"),
    FIELD_RECORD(Settings, loss_scaler, &scaler_record, "keeps float16's small gradients"),
    FIELD_BOOL(Settings, tf32, false, "lets a GPU round the operands of float32 products to TF32"),
    FIELD_BOOL(Settings, deterministic, true,
               "false lets a GPU take faster kernels, with which runs differ in their rounding"),
    FIELD_INT(Settings, threads, auto, "threads that compute; auto is one per core", .min = 1,
              .max = 1024),
    FIELD_BOOL(Settings, winograd, true,
               "use Winograd's method for 3x3 and 5x5 filters where it is faster"),
    FIELD_BOOL(Settings, distributed, auto,
               "whether the processes of mpirun or srun train one run; true refuses to train alone",
               .unset = DISTRIBUTED_AUTO),
    FIELD_RECORD(Settings, ranks, &rank_record, "how they do, or those of --nproc"),

    FIELD_INT(Settings, log_interval, 50, "steps between rows of metrics.jsonl", .min = 1),
    FIELD_INT(Settings, validation_interval, auto,
              "epochs between validations; auto is 1, unless validation_interval_steps is set",
              .min = 1),
    FIELD_INT(Settings, validation_interval_steps, null, "steps between validations", .min = 1),
    FIELD_STRING(Settings, experiment_name, null, "null is the experiment's own name"),
    FIELD_PATH(Settings, results_dir, "results", "runs go to results_dir/experiment_name/DATE_TIME",
               .is_local = true),
    FIELD_PATH(Settings, run_dir, null, "the run's folder, in place of that", .is_local = true),
    FIELD_PATH(Settings, load_checkpoint_path, null,
               "start from the weights of a run, a checkpoint, a safetensors or PyTorch file, a "
               "Hugging Face folder or hf://ORG/NAME",
               .only_starts = true),
    FIELD_RECORDS(Settings, load_parts, &part_record, "{}",
                  "{NAME: {path, from, to}}: sub-models from other runs"),
    FIELD_BOOL(Settings, resume_training, false, "continue that run, as --resume does"),
    FIELD_BOOL(Settings, strict, true, "false leaves missing or mis-shaped tensors fresh"),
    FIELD_RECORD(Settings, generation, &generation_record, "how a language model writes"),
    FIELD_RECORD(Settings, export, &export_record, "how models are exported"),
    FIELD_RECORD(Settings, profiler, &profiler_record,
                 "times layers and kernels; profiler=default switches it on"),
    FIELD_RECORD(Settings, remote_backup, &backup_record,
                 "copies checkpoints to S3, SFTP or a folder; its destination switches it on"),
    FIELD_RECORD(Settings, sweep, &sweep_record, "how -m makes jobs of the values"),
    {0},
};

// "4GiB", "500 MB" or a number of bytes; 0 for anything else.
static int64_t parse_bytes(const char *text) {
    static const struct {
        const char *name;
        double bytes;
    } units[] = {
        {"", 1},       {"B", 1},        {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
        {"TB", 1e12},  {"K", 0x1p10},   {"M", 0x1p20},   {"G", 0x1p30},   {"T", 0x1p40},
        {"KiB", 1024}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
    };
    char *unit;
    double number = strtod(text, &unit);
    unit += strspn(unit, " ");
    for (int i = 0; i < COUNT_OF(units); i++) {
        double bytes = number * units[i].bytes;
        if (strcasecmp(unit, units[i].name) == 0 && bytes >= 1 && bytes < 0x1p62)
            return (int64_t)bytes;
    }
    return 0;
}

DType training_dtype_named(const char *name) {
    static const DType known[] = {DTYPE_F32, DTYPE_BF16, DTYPE_F16};
    for (int i = 0; i < COUNT_OF(known); i++)
        if (str_equal(name, dtype_name(known[i]))) return known[i];
    return DTYPE_COUNT;
}

static bool check_hardware(const Instance *instance, Error *error) {
    const Settings *settings = instance->self;
    if (settings->device &&
        fnmatch("@(cpu|cuda?(:[0-9]?([0-9])))", settings->device, FNM_EXTMATCH)) {
        instance_fail(instance, "device", error, "there is no device %s", settings->device);
        return error_hint(error, "use auto, cpu, cuda or cuda:N");
    }
    if (!settings->dtype || training_dtype_named(settings->dtype) != DTYPE_COUNT) return true;
    instance_fail(instance, "dtype", error, "there is no dtype %s to compute in", settings->dtype);
    return error_hint(error, "use auto, float32, bfloat16 or float16");
}

static bool check(const Instance *instance, Error *error) {
    const Settings *settings = instance->self;
    if (settings->memory_limit && !parse_bytes(settings->memory_limit)) {
        instance_fail(instance, "memory_limit", error, "%s is not a size", settings->memory_limit);
        return error_hint(error, "write a number and a unit, such as 512MiB or 4GB");
    }
    if (settings->run_dir && !settings->run_dir[0])
        return instance_fail(instance, "run_dir", error,
                             "is empty; leave it null, or name a folder");
    return check_hardware(instance, error);
}

static const ForeignName foreign_names[] = {
    {"learning_rate", "did you mean lr?"},
    {"weight_decay", "did you mean optimizer.weight_decay?"},
    {"momentum", "did you mean optimizer.momentum?"},
    {"warmup_steps", "did you mean scheduler.warmup_steps?"},
    {"gradient_clip_val", "did you mean clip_grad_norm?"},
    {"max_grad_norm", "did you mean clip_grad_norm?"},
    {"precision", "did you mean dtype?"},
    {"accelerator", "did you mean device?"},
    {"devices", "--nproc N starts a process for each device"},
    {"num_nodes", "--hosts names the machines; under mpirun or srun, kiln finds them by itself"},
    {"sync_batchnorm", "did you mean ranks.sync_batch_norm?"},
    {"criterion", "did you mean loss?"},
    {"accumulate_grad_batches",
     "set batch_size to the whole batch, and micro_batch_size to a part"},
    {"ckpt_path", "--resume=RUN continues a run; load_checkpoint_path starts from its weights"},
    {"temperature", "did you mean generation.temperature?"},
    {"top_k", "did you mean generation.top_k?"},
    {"top_p", "did you mean generation.top_p?"},
    {"max_new_tokens", "did you mean generation.max_new_tokens?"},
    {"trainer", "settings such as num_epochs stand at the top level: see `kiln help settings`"},
    {0},
};

const Component settings_record =
    COMPONENT("settings", Settings, fields, "the top level of a config",
              .foreign_names = foreign_names, .check = check);

int64_t settings_memory_limit(const Settings *settings, int64_t own_memory) {
    if (settings->memory_limit) return parse_bytes(settings->memory_limit);
    return own_memory ? own_memory / 10 * 9 : system_memory() / 5 * 4;
}

const char *settings_length_key(Arena *arena, const Settings *settings) {
    const char *field = ((const TaskType *)settings->task->type)->length_field;
    const Instance *last =
        settings->phases.count ? settings->phases.items[settings->phases.count - 1] : NULL;
    if (last && (instance_has(last, "epochs") || instance_has(last, "steps")))
        return key_join(arena, last->path, instance_has(last, "epochs") ? "epochs" : "steps");
    return field ? key_join(arena, "task", field) : "num_epochs";
}
