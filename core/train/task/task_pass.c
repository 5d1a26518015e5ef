// Runs a task's code for those who build graphs from it, and gives that code its tools.
#include "core/infer/postprocessor.h"
#include "core/nn/layer.h"
#include "core/train/task/ports.h"
#include "core/train/task/selection.h"
#include "core/train/task/task.h"

typedef struct {
    Array scale, shift;
} Affine;

// A normalisation, or if `inverse` its undoing, as one multiplication and one addition. The result
// is also multiplied by `factor`.
static Affine affine_of(Arena *arena, const Normalization *normalization, int sample_rank,
                        bool inverse, double factor) {
    Shape shape = {normalization->channels > 1 ? sample_rank : 0};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] =
            axis == (normalization->along_last ? shape.rank - 1 : 0) ? normalization->channels : 1;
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
    Container container = {
        .graph = graph, .model = task->models.items[0]->store, .token_bytes = task->token_bytes};
    const SampleField *field = task->output_field;
    if (field && field->is_image) {
        Affine pixels = affine_of(graph->arena, &field->normalization, 3, true, 1.0 / 255);
        container.pixel_scale = pixels.scale;
        container.pixel_shift = pixels.shift;
    } else if (field && field->columns && field->normalization.channels) {
        Affine units = affine_of(graph->arena, &field->normalization, 1, true, 1);
        container.unit_scale = units.scale;
        container.unit_shift = units.shift;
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

Tensor task_denormalize(const SampleField *field, Tensor x) {
    return rescale(x, &field->normalization, true);
}

const SampleField *task_units_of(const Task *task, const char *target_key) {
    if (!str_equal(target_key, "target")) return signature_find(task->signature, target_key);
    return task->output_field ? task->output_field : task->target_field;
}

double task_probability_scale(const SampleField *field) {
    return field && field->normalization.channels ? field->normalization.scale : 1;
}

Tensor task_probabilities(const SampleField *field, Tensor x) {
    return k_mul_scalar(task_denormalize(field, x), task_probability_scale(field));
}

void task_unnormalize_targets(const Task *task, LossTermList terms) {
    for (int i = 0; i < terms.count; i++) {
        LossTerm *term = &terms.items[i];
        const SampleField *field = task_units_of(task, term->target_key);
        if (!loss_takes_logits(term) || !field || !field->normalization.channels) continue;
        Affine affine = affine_of(task->arena, &field->normalization, field->shape.rank, true,
                                  task_probability_scale(field));
        term->target_scale = affine.scale;
        term->target_shift = affine.shift;
    }
}

Tensor task_clip_pixels(const SampleField *field, Tensor x) {
    if (!field->is_image) return x;
    Tensor black = k_broadcast(k_scalar(x->graph, 0), SHAPE(1, 1, 1, 1));
    return k_minimum(k_maximum(x, task_normalize(field, black)),
                     task_normalize(field, k_add_scalar(black, 255)));
}

void task_set_input(TaskPass *pass, const SampleField *input, Tensor x, bool is_raw) {
    const char *key = str_equal(input->name, "input")
                          ? "input"
                          : str_format(x->graph->arena, "input/%s", input->name);
    container_set(&pass->container, key, is_raw ? task_normalize(input, x) : x);
}

void task_set_field(TaskPass *pass, const char *name, Tensor raw) {
    const SampleField *field = signature_find(pass->task->signature, name);
    container_set(&pass->container, name, field ? task_normalize(field, raw) : raw);
}

// The model's output that the term takes as logits, unless that has its scores already; else NULL.
static Tensor unscored_logits(const Container *container, const LossTerm *term) {
    const ContainerEntry *entry = container_entry(container, term->pred_key);
    bool is_output = entry && str_starts_with(entry->key, "pred");
    return is_output && loss_takes_logits(term) && !entry->scores.logits ? entry->value : NULL;
}

// One output may have several keys, as the first head is also `pred`.
static StringList keys_of_output(const Container *container, Tensor output) {
    StringList keys = {0};
    for (int i = 0; i < container->entries.count; i++) {
        const ContainerEntry *entry = &container->entries.items[i];
        if (entry->value == output && str_starts_with(entry->key, "pred"))
            PUSH(container->graph->arena, &keys, entry->key);
    }
    return keys;
}

static void set_estimate(TaskPass *pass, const LossTerm *term, Tensor logits) {
    Container *container = &pass->container;
    StringList keys = keys_of_output(container, logits);
    const SampleField *field =
        task_units_of(pass->task, strings_contain(keys, "pred") ? "target" : term->target_key);
    // Probabilities of classes are no estimate of a label.
    if (!field || (term->has_labels && field->dtype == DTYPE_I32)) return;
    Scores scores = {logits, loss_probabilities(term, logits)};
    Tensor estimate = task_normalize(
        field, k_mul_scalar(scores.probabilities, 1 / task_probability_scale(field)));
    for (int i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        const char *logits_key = str_equal(key, "pred")
                                     ? "pred/logits"
                                     : str_format(container->graph->arena, "%s_logits", key);
        if (!container_find(container, logits_key)) {
            container_set(container, logits_key, logits);
            container_entry(container, logits_key)->scores = scores;
        }
        container_set(container, key, estimate);
        container_entry(container, key)->scores =
            (Scores){logits, scores.probabilities, logits_key};
    }
}

void task_set_pred(TaskPass *pass, Tensor output) {
    container_set(&pass->container, "pred", output);
    LossTermList terms = pass->task->updates.items[0]->terms;
    for (int i = 0; pass->task->output_field && i < terms.count; i++) {
        Tensor logits = unscored_logits(&pass->container, &terms.items[i]);
        if (logits) set_estimate(pass, &terms.items[i], logits);
    }
}

Tensor task_output(TaskPass *pass) {
    const SampleField *field = pass->task->output_field;
    Tensor pred = container_get(&pass->container, "pred");
    return field ? task_denormalize(field, pred) : pred;
}

typedef struct {
    const Task *task;
    const Model *model;
    const Holding *holding;
} Owner;

static bool is_frozen(void *context, const char *name) {
    const Owner *owner = context;
    return selection_is_frozen(owner->task, owner->model, name) ||
           selection_is_held(owner->task, owner->model, owner->holding, name);
}

static bool has_adapter(void *context, const char *path) {
    const Owner *owner = context;
    return selection_has_adapter(owner->task, owner->model, path);
}

Scope task_begin_model(TaskPass *pass, Model *model) {
    Arena *arena = pass->container.graph->arena;
    const LoraSettings *lora = &pass->task->settings->lora;
    Build build = {
        .graph = pass->container.graph,
        .store = model->store,
        .training = pass->training && !pass->task->type->open_rollouts,
        .title = model == pass->task->models.items[0] ? NULL : model->name,
        .random_counter = pass->random_counter,
        .output_size = model->output_size,
        .vocabulary_size = model->vocabulary_size,
        .output_shape = model->output_shape,
        .output_parts = model->output_parts,
        .sequence_length = model->sequence_length,
        .head_sizes = model->head_sizes,
        .cache = pass->cache,
        .states = pass->states,
        .predicts_next = model->predicts_next,
        .starts_orthogonal = model->starts_orthogonal,
        .from_prior = pass->from_prior,
        .syncs_batch_norm = pass->syncs_batch_norm,
        .run = pass->model_runs++,
        .container = &pass->container,
        .is_frozen = is_frozen,
        .adapters = {has_adapter, lora->r, lora_scale(lora), lora->lora_dropout},
        .context = arena_copy(arena, &(Owner){pass->task, model, pass->holding}, sizeof(Owner)),
    };
    return (Scope){arena_copy(arena, &build, sizeof build), ""};
}

void task_end_model(TaskPass *pass, Model *model, Scope scope) {
    const Build *build = scope.build;
    if (model == pass->task->models.items[0] && !pass->layers.count) pass->layers = build->table;
    if (!pass->probing) return;
    model->table = build->table;
    model->seen.count = 0;
    for (int i = 0; i < pass->container.entries.count; i++)
        PUSH(build->graph->arena, &model->seen, pass->container.entries.items[i]);
    model->mixing_layer = build->mixing_layer;
    model->time_mixing_layer = build->time_mixing_layer;
    model->max_positions = build->max_positions;
    model->token_count = build->token_count;
    model->reads_conditions = build->reads_conditions;
    model->has_prior = build->has_prior;
    model->carries_state = build->carries_state;
    model->named_inputs = build->named_inputs;
    model->heads = build->heads;
    model->differs_in_training = build->differs_in_training;
}

Tensor task_run_model(TaskPass *pass, Model *model, Tensor input) {
    Scope scope = task_begin_model(pass, model);
    Tensor output = model_build(scope.build, model->layers, input);
    task_end_model(pass, model, scope);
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
        task_set_pred(
            pass, task_run_model(pass, task->models.items[0], container_get(container, "input")));
}

// All that is not one of the data's own fields is taken to be in the units of `pred`.
static Tensor restore_units(const void *context, const char *key, Tensor x) {
    const Task *task = ((const TaskPass *)context)->task;
    const SampleField *field =
        signature_find(str_equal(key, "input") ? &task->inputs : task->signature, key);
    if (!field || (task->output_field && str_equal(key, "target"))) field = task->output_field;
    return field && field->normalization.channels ? rescale(x, &field->normalization, true) : NULL;
}

static void set_scores(Container *container, Scores scores) {
    StringList keys = keys_of_output(container, scores.logits);
    for (int i = 0; i < keys.count; i++)
        container_entry(container, keys.items[i])->scores = scores;
}

// Says what the outputs that have stayed logits stand for.
static void score_outputs(TaskPass *pass) {
    Container *container = &pass->container;
    LossTermList terms = pass->task->updates.items[0]->terms;
    for (int i = 0; i < terms.count; i++) {
        Tensor logits = unscored_logits(container, &terms.items[i]);
        if (logits)
            set_scores(container, (Scores){logits, loss_probabilities(&terms.items[i], logits)});
    }
    // A classifier's outputs are logits under any loss.
    AnswerKind answers = pass->task->type->answers;
    Scores pred = container_scores(container, "pred");
    if ((answers == ANSWERS_CLASS || answers == ANSWERS_MASK) && pred.logits && !pred.probabilities)
        set_scores(container, (Scores){pred.logits, k_sigmoid(k_float(pred.logits))});
}

void task_interpret_estimate(TaskPass *pass) {
    Container *container = &pass->container;
    if (container_scores(container, "pred").probabilities)
        container_restate(container, POST_PROCESSED "pred", task_output(pass), "pred");
    else
        container_set(container, POST_PROCESSED "pred", task_output(pass));
}

void task_postprocess(TaskPass *pass, bool inputs_only) {
    const Task *task = pass->task;
    score_outputs(pass);
    if (task->type->interpret)
        task->type->interpret(pass);
    else
        task_interpret_estimate(pass);
    ports_interpret(pass);
    postprocessors_apply(task->settings->postprocessors, &pass->container,
                         (DataUnits){restore_units, pass}, inputs_only);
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

const SampleField *task_shown_field(const Task *task) {
    if (task->output_field) return task->output_field->is_image ? task->output_field : NULL;
    return task->type->interpret ? task->target_field : NULL;
}

Tensor task_fit_output(TaskPass *pass, Tensor output) {
    const Model *model = pass->task->models.items[0];
    Graph *graph = output->graph;
    if (failed(&graph->error) || shape_equal(shape_tail(output->shape), model->output_shape))
        return output;
    instance_fail(model->layers, NULL, &graph->error,
                  "gives %s for each sample, but the task needs %s",
                  shape_text(shape_tail(output->shape)).text, shape_text(model->output_shape).text);
    error_hint(&graph->error, "check its last layers against the data");
    return graph->poison;
}

static uint64_t stream_named(const char *name) {
    return str_hash(name) ^ str_hash("task");
}

Tensor task_uniform(const TaskPass *pass, Shape shape, const char *name) {
    return k_uniform(shape, pass->random_counter, stream_named(name));
}

Tensor task_normal(const TaskPass *pass, Shape shape, const char *name) {
    return k_normal(shape, pass->random_counter, stream_named(name));
}

Tensor task_classes(const TaskPass *pass, const char *key) {
    Tensor labels = container_get(&pass->container, key);
    if (labels->dtype == DTYPE_F32) return labels; // mixup has made probabilities of them
    Shape all = SHAPE(1, signature_find(&pass->task->inputs, "label")->num_classes);
    if (labels->shape.rank == 1) labels = k_unsqueeze(labels, 1);
    return k_equal(k_float(labels), k_iota_like(k_broadcast(k_scalar(labels->graph, 0), all), 1));
}

Tensor task_given_classes(TaskPass *pass) {
    if (!container_find(&pass->container, "input/class"))
        container_set(&pass->container, "input/class", task_classes(pass, "input/label"));
    return container_get(&pass->container, "input/class");
}
