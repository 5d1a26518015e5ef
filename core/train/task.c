// Opens a task, and runs its code for those who build graphs from it.
#include "core/train/task.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/infer/postprocessor.h"
#include "core/losses/perceptual.h"
#include "core/losses/weights.h"
#include "core/metrics/metric.h"
#include "core/nn/layer.h"
#include "core/train/feed.h"
#include "core/train/selection.h"
#include "core/train/weights.h"

#define AVERAGE_ENTRY "ema"

const Kind task_kind = {"task", "what is learned"};

Model *task_add_model(Task *task, const char *name, const Instance *layers) {
    Model *model = NEW(task->arena, Model);
    uint64_t seed = random_derive((uint64_t)task->settings->seed, str_hash(name));
    *model = (Model){.name = name, .layers = layers, .store = store_new(task->arena, seed)};
    PUSH(task->arena, &task->models, model);
    return model;
}

void task_add_update(Task *task, Update update) {
    update.terms = loss_terms(task->arena, update.loss);
    for (int i = 0; i < update.terms.count && task->type->ignored_label; i++) {
        LossTerm *term = &update.terms.items[i];
        if (term->has_labels && !instance_has(term->loss, "ignore_index"))
            term->ignore_index = task->type->ignored_label(task->settings->task->self);
    }
    update.period = update.period ? update.period : 1;
    PUSH(task->arena, &task->updates, arena_copy(task->arena, &update, sizeof update));
}

const SampleField *task_require_field(const Task *task, const char *name, Error *error) {
    const SampleField *field = signature_find(task->signature, name);
    if (!field) {
        fail(error, ERROR_DATA, "the task %s needs a `%s` for each sample, and the data has none",
             task->type->component.name, name);
        error_hint(error, "add it to the data, or choose another task: see `kiln list task`");
    }
    return field;
}

typedef struct {
    Array scale, shift;
} Affine;

// A normalisation, or if `inverse` its undoing, as one multiplication and one addition. The result
// is also multiplied by `factor`.
static Affine affine_of(Arena *arena, const Normalization *normalization, int sample_rank,
                        bool inverse, double factor) {
    Shape shape = {normalization->channels > 1 ? sample_rank : 0};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == 0 ? normalization->channels : 1;
    Affine affine = {array_new(arena, DTYPE_F32, shape), array_new(arena, DTYPE_F32, shape)};
    for (int c = 0; c < shape_count(shape); c++) {
        double a = normalization->scale / normalization->std[c];
        double b = -normalization->mean[c] / normalization->std[c];
        array_set(affine.scale, c, factor * (inverse ? 1 / a : a));
        array_set(affine.shift, c, factor * (inverse ? -b / a : b));
    }
    return affine;
}

TaskPass task_pass(const Task *task, Graph *graph, bool training) {
    Container container = {.graph = graph, .model = task->models.items[0]->store};
    const SampleField *field = task->output_field;
    if (field && field->is_image) {
        Affine pixels = affine_of(graph->arena, &field->normalization, 3, true, 1.0 / 255);
        container.pixel_scale = pixels.scale;
        container.pixel_shift = pixels.shift;
    }
    return (TaskPass){.task = task, .container = container, .training = training};
}

static Tensor rescale(Tensor x, const Normalization *normalization, bool inverse) {
    if (!normalization->channels) return x;
    int sample_rank = (int)max_i64(x->shape.rank - 1, 0);
    Affine affine = affine_of(x->graph->arena, normalization, sample_rank, inverse, 1);
    return k_add(k_mul(k_float(x), k_array(x->graph, affine.scale)),
                 k_array(x->graph, affine.shift));
}

Tensor task_normalize(const SampleField *field, Tensor raw) {
    return rescale(raw, &field->normalization, false);
}

void task_set_field(TaskPass *pass, const char *name, Tensor raw) {
    const SampleField *field = signature_find(pass->task->signature, name);
    container_set(&pass->container, name, field ? task_normalize(field, raw) : raw);
}

Tensor task_output(TaskPass *pass) {
    const SampleField *field = pass->task->output_field;
    Tensor pred = container_get(&pass->container, "pred");
    return field ? rescale(pred, &field->normalization, true) : pred;
}

typedef struct {
    const Task *task;
    const Model *model;
} Owner;

static bool is_frozen(void *context, const char *name) {
    const Owner *owner = context;
    return selection_is_frozen(owner->task, owner->model, name);
}

Tensor task_run_model(TaskPass *pass, Model *model, Tensor input) {
    Build build = {
        .graph = pass->container.graph,
        .store = model->store,
        .training = pass->training,
        .random_counter = pass->random_counter,
        .output_size = model->output_size,
        .vocabulary_size = model->vocabulary_size,
        .predicts_next = model->predicts_next,
        .is_frozen = is_frozen,
        .freeze_context = &(Owner){pass->task, model},
    };
    Tensor output = model_build(&build, model->layers, input);
    if (pass->probing) {
        model->table = build.table;
        model->mixing_layer = build.mixing_layer;
        model->token_count = build.token_count;
    }
    return output;
}

void task_prepare(TaskPass *pass) {
    if (pass->task->type->prepare) pass->task->type->prepare(pass);
}

void task_forward(TaskPass *pass, const Update *update) {
    const Task *task = pass->task;
    Container *container = &pass->container;
    if (update && update->forward)
        update->forward(pass);
    else if (task->type->forward)
        task->type->forward(pass);
    else
        container_set(
            container, "pred",
            task_run_model(pass, task->models.items[0], container_get(container, "input")));
}

// All that is not one of the data's own fields is taken to be in the units of `pred`.
static Tensor restore_units(const void *context, const char *key, Tensor x) {
    const Task *task = context;
    const SampleField *field = signature_find(task->signature, key);
    if (!field || (task->output_field && str_equal(key, "target"))) field = task->output_field;
    return field && field->normalization.channels ? rescale(x, &field->normalization, true) : NULL;
}

void task_postprocess(TaskPass *pass, bool inputs_only) {
    const Task *task = pass->task;
    if (task->type->interpret)
        task->type->interpret(pass);
    else
        container_set(&pass->container, POST_PROCESSED "pred", task_output(pass));
    postprocessors_apply(task->settings->postprocessors, &pass->container,
                         (DataUnits){restore_units, task}, inputs_only);
}

static bool is_post_processed(const char *key) {
    return key && str_starts_with(key, POST_PROCESSED);
}

static bool reads_post_processed(const Update *update) {
    for (int i = 0; i < update->terms.count; i++) {
        const LossTerm *term = &update->terms.items[i];
        if (is_post_processed(term->pred_key) || is_post_processed(term->target_key) ||
            is_post_processed(term->mask_key))
            return true;
    }
    return false;
}

void task_forward_for_loss(TaskPass *pass, const Update *update) {
    task_forward(pass, update);
    if (reads_post_processed(update)) task_postprocess(pass, false);
}

// So that a misfit is found before training, also where there is no split to evaluate.
static void probe_evaluation(const Task *task, TaskPass *pass) {
    task_postprocess(pass, false);
    for (int i = 0; i < task->metrics.count; i++)
        metric_tally(task->metrics.items[i], &pass->container, task->updates.items[0]->terms);
}

static void add_range(Task *task, const SampleField *field, LabelRange range) {
    if (field && field->dtype == DTYPE_I32)
        PUSH(task->arena, &task->ranges, (FieldRange){field->name, range});
}

static bool probe(Task *task, const Update *update, int64_t batch_size, Error *error) {
    Graph *graph = graph_new(task->arena);
    Feed *feed = feed_new(task->arena, task->signature, batch_size);
    TaskPass pass = feed_pass(feed, clock_new(task->arena, 0), task, graph, true, NULL);
    pass.probing = true;
    task_prepare(&pass);
    task->input_shape = shape_tail(container_get(&pass.container, "input")->shape);
    task_forward_for_loss(&pass, update);
    for (int i = 0; i < update->terms.count; i++) {
        const LossTerm *term = &update->terms.items[i];
        loss_sum(term, &pass.container);
        if (!term->has_labels || failed(&graph->error)) continue;
        LabelRange range = {loss_class_count(term, &pass.container), true, term->ignore_index,
                            .are_tokens = task->type->any_length};
        bool is_target = str_equal(term->target_key, "target");
        add_range(task,
                  is_target ? task->target_field
                            : signature_find(task->signature, term->target_key),
                  range);
    }
    if (update == task->updates.items[0] && !update->forward) probe_evaluation(task, &pass);
    return graph_check(graph, error);
}

// A scalar buffer is a counter, which has no meaningful average.
static void declare_average(Task *task, Model *model) {
    model->average = store_new(task->arena, 0);
    for (int i = 0; i < model->store->variables.count; i++) {
        const Variable *variable = model->store->variables.items[i];
        bool moves =
            variable->role == VARIABLE_PARAMETER ? !variable->frozen : variable->shape.rank > 0;
        if (moves) store_add_like(model->average, variable->name, variable);
    }
}

static bool add_metrics(Task *task, Error *error) {
    const char *usual = task->type->usual_metric;
    if (usual && !value_get(value_get(task->root->value, "metrics"), usual)) {
        Instance *metric =
            instantiate_text(task->arena, task->registry, &metric_kind, usual, error);
        if (!metric) return false;
        metric->name = usual;
        PUSH(task->arena, &task->metrics, metric);
    }
    for (int i = 0; i < task->settings->metrics.count; i++) {
        Instance *metric = task->settings->metrics.items[i];
        if (str_equal(metric->name, "loss") || str_starts_with(metric->name, "loss/")) {
            instance_fail(metric, NULL, error, "the loss is logged under this name");
            return error_hint(error, "give the metric another");
        }
        PUSH(task->arena, &task->metrics, metric);
    }
    return true;
}

static bool set_up(Task *task, Model *model, Error *error) {
    const Settings *settings = task->settings;
    if (!settings->model) {
        instance_fail(task->root, "model", error, "the config names none");
        return error_hint(error, "write one under `model:`; `kiln list layer` shows the choices");
    }
    const Instance *loss = settings->loss;
    if (!loss) {
        Instance *usual = instantiate_text(task->arena, task->registry, &loss_kind,
                                           task->type->usual_loss, error);
        if (!usual) return false;
        usual->origin = settings->model->origin; // the user's own text is what a misfit comes from
        loss = usual;
    }
    task_add_update(task, (Update){.model = model, .loss = loss, .optimizer = settings->optimizer});
    return add_metrics(task, error) && task->type->setup(task, error);
}

Task *task_open(Arena *arena, const Registry *registry, const Config *config,
                const Signature *signature, int64_t batch_size, Error *error) {
    const Settings *settings = settings_of(config);
    Task *task = NEW(arena, Task);
    *task = (Task){.arena = arena,
                   .registry = registry,
                   .root = config->settings,
                   .settings = settings,
                   .type = settings->task->type,
                   .signature = signature};
    Model *model = task_add_model(task, "model", settings->model);
    if (!task_require_field(task, "input", error) || !set_up(task, model, error)) return NULL;
    for (int i = 0; i < task->updates.count; i++)
        if (!probe(task, task->updates.items[i], batch_size, error)) return NULL;
    if (model->token_count)
        add_range(task, signature_find(signature, "input"),
                  (LabelRange){.count = model->token_count, .are_tokens = true});
    if (settings->ema_decay) declare_average(task, model);
    return task;
}

bool task_check_labels(const Task *task, Dataset *dataset, Error *error) {
    for (int i = 0; i < task->ranges.count; i++) {
        const FieldRange *limit = &task->ranges.items[i];
        if (signature_find(&dataset->signature, limit->field) &&
            !dataset_check_labels(dataset, limit->field, limit->range, error))
            return false;
    }
    return true;
}

bool task_load_fixed_networks(const Task *task, Error *error) {
    for (int i = 0; i < task->updates.count; i++)
        if (!fixed_networks_load(task->arena, task->updates.items[i]->terms, error)) return false;
    return true;
}

void task_warn_about_terms(const Task *task, int64_t total_steps, int64_t steps_per_epoch,
                           int64_t piece_size) {
    for (int u = 0; u < task->updates.count; u++) {
        LossTermList terms = task->updates.items[u]->terms;
        for (int i = 0; i < terms.count; i++) {
            const LossTerm *term = &terms.items[i];
            const char *name = term->name ? term->name : term->loss->component->name;
            if (piece_size && loss_depends_on_pieces(term))
                log_warning("the loss term %s is no sum over samples, and sees micro-batches of "
                            "%lld, so the result depends on that size",
                            name, (long long)piece_size);
            if (loss_starts_too_late(term, (RunTime){0, steps_per_epoch, total_steps}))
                log_warning("the run ends before the phase or schedule of the loss term %s starts",
                            name);
        }
    }
}

bool task_reset_average(const Task *task, Device *device, Error *error) {
    const Model *model = task->models.items[0];
    for (int i = 0; model->average && i < model->average->variables.count && !failed(error); i++) {
        Variable *twin = model->average->variables.items[i];
        Arena *arena = arena_new();
        Array array;
        if (device_fetch(device, arena, store_find(model->store, twin->name), &array, error))
            device_upload(device, twin, array, error);
        arena_free(arena);
    }
    return !failed(error);
}

// The saved average is a whole state_dict: what has no twin stands for itself.
static void sync_average(const Task *task, State state) {
    const Model *model = task->models.items[0];
    if (state.source && !checkpoint_has_tensors(state.source, AVERAGE_ENTRY)) {
        task_reset_average(task, state.device, state.error);
        return;
    }
    Arena *arena = arena_new();
    VariableList variables = {0};
    for (int i = 0; i < model->store->variables.count; i++) {
        Variable *variable = model->store->variables.items[i];
        Variable *twin = store_find(model->average, variable->name);
        PUSH(arena, &variables, twin ? twin : variable);
    }
    state_tensors(state, AVERAGE_ENTRY, variables);
    arena_free(arena);
}

void task_sync(const Task *task, State state) {
    for (int i = 0; i < task->models.count; i++)
        state_tensors(state, task->models.items[i]->name, task->models.items[i]->store->variables);
    if (task->models.items[0]->average) sync_average(task, state);
}

bool task_load_weights(const Task *task, Device *device, const Checkpoint *checkpoint, bool strict,
                       Error *error) {
    const Model *model = task->models.items[0];
    bool averaged = task->settings->use_ema && checkpoint_has_tensors(checkpoint, AVERAGE_ENTRY);
    log_info("using the %s of %s (step %lld)", averaged ? "averaged weights" : "weights",
             checkpoint->path, (long long)checkpoint->milestone.step);
    ArrayList arrays;
    return checkpoint_tensors(checkpoint, averaged ? AVERAGE_ENTRY : model->name, &arrays, error) &&
           weights_load(device, model->store, arrays, checkpoint->path, strict, error);
}
