// Logs statistics of weights, gradients, updates and a model's inner tensors. It only reads, so a
// run that is observed trains exactly as one that is not.
#include "core/base/log.h"
#include "core/callbacks/callbacks.h"
#include "core/callbacks/cloud.h"
#include "core/train/task/selection.h"
#include "core/train/views/probe.h"

enum { WEIGHTS, GRADIENTS, UPDATES, ASPECTS };

static const char *const aspect_names[] = {"weights", "gradients", "updates"};

#define NUMBER_NAMES "mean", "std", "norm", "min", "max"

static const char *const number_names[] = {NUMBER_NAMES};

typedef struct {
    StringList patterns[ASPECTS], tensors, statistics;
    int64_t every_steps, samples;
} Observe;

static const Field fields[] = {
    FIELD_STRINGS(Observe, patterns[WEIGHTS], "[]",
                  "dotted paths or globs of parameters; * is those of all models",
                  .name = "weights"),
    FIELD_STRINGS(Observe, patterns[GRADIENTS], "[]", "those whose gradient is observed, unclipped",
                  .name = "gradients"),
    FIELD_STRINGS(Observe, patterns[UPDATES], "[]",
                  "those whose change in the step is, also as a ratio of norms", .name = "updates"),
    FIELD_STRINGS(Observe, tensors, "[]", "tags, layers' paths, or keys such as pred"),
    FIELD_STRINGS(Observe, statistics, "[norm]", "what is logged of each; points is for tensors",
                  WORDS(NUMBER_NAMES, "histogram", "points")),
    FIELD_INT(Observe, every_steps, auto, "a multiple of log_interval; auto is with every row",
              .min = 1),
    FIELD_INT(Observe, samples, 256, "on how many validation samples the tensors are computed",
              .min = 1, .max = 1e6),
    {0},
};

typedef struct {
    Variable *variable;
    const char *keys[ASPECTS]; // NULL where it is not picked
    // Of the step that is observed.
    Variable *gradient; // NULL if it does not move the parameter
    double loss_scale;
    Array before;
} Watched;

typedef struct {
    LIST(Watched) parameters;
    ProbeList probes;
} Memory;

static bool wants(const Observe *self, const char *statistic) {
    return strings_contain(self->statistics, statistic);
}

static bool check(const Instance *instance, Error *error) {
    const Observe *self = instance->self;
    bool has_parameters = false;
    for (int aspect = 0; aspect < ASPECTS; aspect++)
        has_parameters |= self->patterns[aspect].count > 0;
    if (!has_parameters && !self->tensors.count)
        return instance_fail(instance, NULL, error, "needs weights, gradients, updates or tensors");
    if (!self->statistics.count) return instance_fail(instance, "statistics", error, "is empty");
    if (!self->tensors.count && wants(self, "points"))
        return instance_fail(instance, "statistics", error, "points are made of `tensors` alone");
    if (has_parameters && self->statistics.count == 1 && wants(self, "points"))
        return instance_fail(instance, "statistics", error, "none of these suits a parameter");
    return self->tensors.count || !instance_has(instance, "samples") ||
           instance_fail(instance, "samples", error, "would do nothing without `tensors`");
}

static void announce_key(Progress *progress, const char *subject, const char *statistic) {
    progress_announce(progress, str_format(progress->run.task->arena, "%s/%s", subject, statistic));
}

static const char *announce(const Observe *self, Progress *progress, const char *aspect,
                            const char *name) {
    const char *subject = str_format(progress->run.task->arena, "%s/%s", aspect, name);
    for (int i = 0; i < COUNT_OF(number_names); i++)
        if (wants(self, number_names[i])) announce_key(progress, subject, number_names[i]);
    return subject;
}

static void watch(const Callback *callback, Progress *progress, const Model *model,
                  Variable *variable) {
    const Observe *self = callback->instance->self;
    const Task *task = progress->run.task;
    const char *name = model == task->models.items[0]
                           ? variable->name
                           : key_join(task->arena, model->name, variable->name);
    Watched own = {variable};
    for (int aspect = 0; aspect < ASPECTS; aspect++)
        if ((aspect == WEIGHTS || !variable->frozen) &&
            (strings_contain(self->patterns[aspect], "*") ||
             selection_picks(task, model, self->patterns[aspect], variable->name)))
            own.keys[aspect] = announce(self, progress, aspect_names[aspect], name);
    if (own.keys[UPDATES]) announce_key(progress, own.keys[UPDATES], "ratio");
    if (own.keys[WEIGHTS] || own.keys[GRADIENTS] || own.keys[UPDATES])
        PUSH(task->arena, &((Memory *)callback->memory)->parameters, own);
}

static bool open_callback(Callback *callback, Progress *progress, Error *error) {
    const Instance *instance = callback->instance;
    const Observe *self = instance->self;
    Memory *memory = callback->memory;
    const Task *task = progress->run.task;
    if (self->every_steps % task->settings->log_interval)
        return instance_fail(instance, "every_steps", error,
                             "must be a multiple of log_interval, which is %lld",
                             (long long)task->settings->log_interval);
    if (self->every_steps > progress->total_steps)
        log_warning("the run ends before %s.every_steps", instance->path);
    for (int aspect = 0; aspect < ASPECTS; aspect++)
        if (!selection_check_patterns(task, instance, aspect_names[aspect], self->patterns[aspect],
                                      error))
            return false;
    for (int m = 0; m < task->models.count; m++) {
        VariableList variables = task->models.items[m]->store->variables;
        for (int i = 0; i < variables.count; i++)
            if (variables.items[i]->role == VARIABLE_PARAMETER)
                watch(callback, progress, task->models.items[m], variables.items[i]);
    }
    for (int i = 0; i < self->tensors.count; i++)
        announce(self, progress, "tensors", self->tensors.items[i]);
    memory->probes = probes_new(&progress->run, instance, self->tensors, self->samples, error);
    if (!self->tensors.count && !memory->parameters.count)
        instance_fail(instance, NULL, error, "would do nothing, since all that it picks is frozen");
    return !failed(error);
}

static bool is_due(const Observe *self, const Progress *progress, int64_t step) {
    return progress->has_row && (!self->every_steps || step % self->every_steps == 0);
}

static bool find_gradient(Watched *own, const Progress *progress, Error *error) {
    const Step *step = progress->run.step;
    own->gradient = NULL;
    own->loss_scale = 1;
    for (int u = 0; u < step->updates.count; u++) {
        const Updater *updater = step->updates.items[u].updater;
        const LossScaler *scaler = updater->learner->scaler;
        for (int i = 0; i < updater->reached.count; i++) {
            Reached reached = updater->reached.items[i];
            if (reached.parameter != own->variable || progress->step % updater->update->period)
                continue;
            own->gradient = reached.gradient;
            if (scaler && !scalar_get(progress->run.device, scaler->scale, &own->loss_scale, error))
                return false;
        }
    }
    return true;
}

static bool start_step(Callback *callback, Progress *progress, Error *error) {
    const Memory *memory = callback->memory;
    if (!is_due(callback->instance->self, progress, progress->step + 1)) return true;
    for (int i = 0; i < memory->parameters.count; i++) {
        Watched *own = &memory->parameters.items[i];
        if (!find_gradient(own, progress, error)) return false;
        if (!own->keys[UPDATES] || !own->gradient) continue;
        if (!own->before.data)
            own->before = array_new(progress->run.task->arena, DTYPE_F32, own->variable->shape);
        if (!device_download(progress->run.device, own->variable, own->before.data, error))
            return false;
    }
    return true;
}

static double norm_of(Array values) {
    double squares = 0;
    for (int64_t i = 0, count = shape_count(values.shape); i < count; i++)
        squares += (double)((float *)values.data)[i] * ((float *)values.data)[i];
    return sqrt(squares);
}

// If a value is not finite, only the histogram of the others is logged.
static void describe(const Observe *self, Progress *progress, Arena *arena, const char *subject,
                     Array values) {
    Histogram all = histogram_of(values.data, shape_count(values.shape));
    if (wants(self, "histogram") && all.count)
        progress_log(progress, (LogEntry){ENTRY_HISTOGRAM, .key = subject, .histogram = all});
    if (all.count < shape_count(values.shape)) return;
    double mean = all.sum / (double)all.count;
    double variance = fmax(all.sum_of_squares / (double)all.count - mean * mean, 0);
    double numbers[] = {mean, sqrt(variance), sqrt(all.sum_of_squares), all.min, all.max};
    for (int i = 0; i < COUNT_OF(number_names); i++)
        if (wants(self, number_names[i]))
            progress_measure(progress, str_format(arena, "%s/%s", subject, number_names[i]),
                             numbers[i]);
}

static bool measure_parameter(const Observe *self, Progress *progress, Arena *arena, Watched *own,
                              Error *error) {
    Device *device = progress->run.device;
    int64_t count = shape_count(own->variable->shape);
    Array values;
    if (own->keys[GRADIENTS] && own->gradient) {
        if (!device_fetch(device, arena, own->gradient, &values, error)) return false;
        for (int64_t i = 0; i < count; i++)
            ((float *)values.data)[i] /= (float)own->loss_scale;
        describe(self, progress, arena, own->keys[GRADIENTS], values);
    }
    bool shows_update = own->keys[UPDATES] && own->gradient;
    if (!own->keys[WEIGHTS] && !shows_update) return true;
    if (!device_fetch(device, arena, own->variable, &values, error)) return false;
    if (own->keys[WEIGHTS]) describe(self, progress, arena, own->keys[WEIGHTS], values);
    if (!shows_update) return true;
    for (int64_t i = 0; i < count; i++)
        ((float *)values.data)[i] -= ((float *)own->before.data)[i];
    describe(self, progress, arena, own->keys[UPDATES], values);
    progress_measure(progress, str_format(arena, "%s/ratio", own->keys[UPDATES]),
                     norm_of(values) / norm_of(own->before));
    return true;
}

static void measure_tensors(const Observe *self, Progress *progress, Arena *arena,
                            const TensorProbe *probe, Error *error) {
    Array labels = {0}, *all = probe_run(probe, arena, &labels, error);
    for (int i = 0; all && i < probe->names.count; i++) {
        const char *subject = str_format(arena, "tensors/%s", probe->names.items[i]);
        describe(self, progress, arena, subject, all[i]);
        if (wants(self, "points") && isfinite(norm_of(all[i])))
            progress_log(progress,
                         (LogEntry){ENTRY_POINTS, .key = str_format(arena, "%s/points", subject),
                                    .points = cloud_of(arena, all[i], labels)});
    }
}

static bool measure(Callback *callback, Progress *progress, Error *error) {
    const Observe *self = callback->instance->self;
    const Memory *memory = callback->memory;
    if (!is_due(self, progress, progress->step)) return true;
    int parameters = memory->parameters.count;
    for (int i = 0; i < parameters + memory->probes.count && !failed(error); i++) {
        Arena *arena = arena_new();
        if (i < parameters)
            measure_parameter(self, progress, arena, &memory->parameters.items[i], error);
        else
            measure_tensors(self, progress, arena, &memory->probes.items[i - parameters], error);
        arena_free(arena);
    }
    return !failed(error);
}

const CallbackType observe_callback = {
    COMPONENT("observe", Observe, fields,
              "logs statistics of weights, gradients, updates and inner tensors", .check = check),
    .memory_size = sizeof(Memory),
    .open = open_callback,
    .on[EVENT_STEP_START] = start_step,
    .measure = measure,
};
