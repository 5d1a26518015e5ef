// Opens a task: sets it up, builds it once, and checks it.
#include "core/train/task/task.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/data/labels.h"
#include "core/graph/op_table.h"
#include "core/losses/fixed_network.h"
#include "core/losses/weights.h"
#include "core/metrics/metric.h"
#include "core/nn/layer.h"
#include "core/train/task/feed.h"
#include "core/train/task/ports.h"

const Kind task_kind = {"task", "what is learned"};

Model *task_add_model(Task *task, const char *name, const Instance *layers) {
    Model *model = NEW(task->arena, Model);
    uint64_t seed = random_derive((uint64_t)task->settings->seed, str_hash(name));
    *model = (Model){.name = name, .layers = layers, .store = store_new(task->arena, seed)};
    PUSH(task->arena, &task->models, model);
    return model;
}

static LossTermList terms_of(Arena *arena, const Instance *task, const Instance *loss) {
    const TaskType *type = task->type;
    LossTermList terms = loss ? loss_terms(arena, loss) : (LossTermList){0};
    for (int i = 0; i < terms.count && type->ignored_label; i++) {
        LossTerm *term = &terms.items[i];
        if (term->has_labels && !instance_has(term->loss, "ignore_index"))
            term->ignore_index = type->ignored_label(task->self);
    }
    return terms;
}

DataNeeds task_data_needs(Arena *arena, const Registry *registry, const Settings *settings) {
    const TaskType *type = settings->task->type;
    const Instance *loss = settings->loss;
    if (!loss && type->usual_loss)
        loss = instantiate_text(arena, registry, &loss_kind, type->usual_loss, &(Error){0});
    const LossTerm *labels = loss_label_term(terms_of(arena, settings->task, loss), "target");
    DataNeeds needs = {.signed_pixels = type->is_generative,
                       .ignores_label = labels,
                       .ignored_label = labels ? (int32_t)labels->ignore_index : 0};
    if (type->state_needs) type->state_needs(settings, &needs);
    return needs;
}

void task_add_update(Task *task, Update update) {
    if (update.loss) update.terms = terms_of(task->arena, task->settings->task, update.loss);
    update.own_terms = update.terms.count;
    if (!update.owner) update.owner = update.name;
    update.period = update.period ? update.period : 1;
    PUSH(task->arena, &task->updates, arena_copy(task->arena, &update, sizeof update));
}

const char *task_key(const Task *task, const char *first, const char *last) {
    const char *parts[] = {first, task->is_one_of_several ? task->mode : NULL, last};
    StringList given = {0};
    for (int i = 0; i < COUNT_OF(parts); i++)
        if (parts[i]) PUSH(task->arena, &given, parts[i]);
    return str_join(task->arena, given, "/");
}

const SampleField *task_require_field(const Task *task, const char *name, Error *error) {
    const SampleField *field = signature_find(task->signature, name);
    if (!field) {
        fail(error, ERROR_DATA, "the task %s needs a `%s` for each sample, and the data has none",
             task->type->component.name, name);
        if (task->signature->fields[0].framing)
            error_hint(error, "photos take their classes from their folders: dataset.path must "
                              "hold one for each class");
        error_hint(error, "add it to the data, or choose another task: see `kiln list task`");
    }
    return field;
}

bool task_check_column_names(const Task *task, const SampleField *target, Error *error) {
    Shape shape = target->shape; // the classes lie as nn_class_axis says
    int64_t columns = shape.rank ? shape.dims[shape.rank == 2] : 1;
    int names = target->class_names.count;
    bool may_be_mask = shape.rank == 2; // [height, width] looks like [time, classes]
    if (!names || names == max_i64(columns, 2) || (names == 2 && may_be_mask)) return true;
    if (columns > 1) {
        fail(error, ERROR_CONFIG, "the dataset has %d class name%s, but `%s` has %lld columns",
             names, names == 1 ? "" : "s", target->name, (long long)columns);
        return error_hint(error, "give class_names one name for each column%s",
                          may_be_mask ? ", or for a mask its no and its yes" : "");
    }
    fail(error, ERROR_CONFIG, "the dataset names %d class%s, but one output tells two apart", names,
         names == 1 ? "" : "es");
    return error_hint(error, "name the no and then the yes; more classes need integer labels "
                             "and loss=cross_entropy");
}

// The user's own text is what a misfit comes from.
Instance *task_usual(const Task *task, const Kind *kind, const char *yaml, Error *error) {
    Instance *usual = instantiate_text(task->arena, task->registry, kind, yaml, error);
    const Settings *settings = task->settings;
    if (usual) usual->origin = (settings->model ? settings->model : settings->task)->origin;
    return usual;
}

bool task_condition_on_class(Task *task, Error *error) {
    const SampleField *labels = task->target_field = task_require_field(task, "target", error);
    if (!labels) return false;
    if (!labels_are_classes(task->signature) || !labels->num_classes)
        return instance_fail(task->settings->task, "condition", error,
                             "needs one label for each sample, and `target` is %s",
                             sample_field_text(labels).text);
    task->inputs.fields[task->inputs.count++] = (SampleField){
        "label", DTYPE_I32, .num_classes = labels->num_classes, .class_names = labels->class_names};
    PUSH(task->arena, &task->ranges, (FieldRange){labels->name, {labels->num_classes}});
    return true;
}

static bool add_penalty(Task *task, Update *update, Penalty penalty, Error *error) {
    Instance *loss = task_usual(task, &loss_kind, penalty.loss, error);
    if (!loss) return false;
    LossTerm own = loss_terms(task->arena, loss).items[0];
    own.name = penalty.name;
    own.weight = isnan(penalty.weight) ? penalty.usual_weight : penalty.weight;
    own.is_measure = penalty.counted_like;
    if (own.is_measure) own.target_key = penalty.counted_like;
    for (LossTerm *term = update->terms.items;
         update->terms.count && term < update->terms.items + update->terms.count; term++) {
        if (!term->name) term->name = term->loss->component->name;
        bool replaces = !own.is_measure && str_equal(term->pred_key, own.pred_key) &&
                        str_equal(term->target_key, own.target_key);
        if (replaces && !isnan(penalty.weight)) {
            fail_at(error, penalty.origin,
                    "%s%s would do nothing, since the loss has that term as %s",
                    penalty.setting ? "" : "the weight of ",
                    penalty.setting ? penalty.setting : own.name, term->name);
            return error_hint(error, "set one of the two: the other to null");
        }
        if (replaces) return true;
        if (str_equal(term->name, own.name))
            return instance_fail(term->loss, NULL, error,
                                 "the model's own term is logged as %s too", own.name);
    }
    PUSH(task->arena, &update->terms, own);
    return true;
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

// A GAN's `target` is not what its `target_field` holds, which is the condition.
static void add_yes_or_no_range(Task *task, const LossTerm *term, const Container *container) {
    const SampleField *field = str_equal(term->target_key, "target")
                                   ? task->target_field
                                   : signature_find(task->signature, term->target_key);
    Shape sample = shape_tail(container_get(container, term->target_key)->shape);
    if (!field || shape_count(field->shape) != shape_count(sample)) return;
    double yes = 1 / task_probability_scale(task_units_of(task, term->target_key));
    if (field->dtype == DTYPE_U8 && yes >= UINT8_MAX) return;
    PUSH(task->arena, &task->ranges,
         (FieldRange){field->name,
                      {.count = field->dtype == DTYPE_I32 && yes == 1 ? 2 : 0,
                       .yes = yes,
                       .mask_key = str_equal(field->name, "input") ? NULL : term->mask_key,
                       .mask_inverted = term->mask_inverted}});
}

// The last step of `x`, if that makes probabilities; else NULL.
static const char *squashing_of(Tensor x) {
    while (x->op == &op_reshape || x->op == &op_permute)
        x = x->inputs[0];
    return x->op == &op_softmax ? "softmax" : x->op == &op_sigmoid ? "sigmoid" : NULL;
}

static bool probe(Task *task, Update *update, int64_t batch_size, Error *error) {
    Graph *graph = graph_new(task->arena);
    Feed *feed = feed_new(task->arena, &task->batch, batch_size);
    TaskPass pass = feed_pass(feed, clock_new(task->arena, 0), task, graph, true, NULL);
    pass.probing = true;
    task_unnormalize_targets(task, update->terms);
    task_prepare(&pass);
    task->input_shape = shape_tail(container_first_input(&pass.container)->shape);
    task_forward_for_loss(&pass, update);
    for (int i = 0; i < pass.container.penalties.count; i++)
        if (!add_penalty(task, update, pass.container.penalties.items[i], error)) return false;
    for (int i = 0; i < update->terms.count; i++) {
        LossTerm *term = &update->terms.items[i];
        loss_sum(term, &pass.container);
        if (failed(&graph->error)) break;
        if (loss_takes_logits(term))
            term->squashed_by = squashing_of(container_get_logits(&pass.container, term->pred_key));
        if (term->is_yes_or_no) add_yes_or_no_range(task, term, &pass.container);
        if (!term->has_labels) continue;
        LabelRange range = {loss_class_count(term, &pass.container), true, term->ignore_index,
                            .are_tokens = task->type->any_length};
        bool is_target = str_equal(term->target_key, "target");
        add_range(task,
                  is_target ? task->target_field
                            : signature_find(task->signature, term->target_key),
                  range);
    }
    if (update == task->updates.items[0]) probe_evaluation(task, &pass);
    return graph_check(graph, error);
}

bool task_add_metric(Task *task, Instance *metric, Error *error) {
    bool is_taken = str_equal(metric->name, "loss") || str_starts_with(metric->name, "loss/");
    for (int i = 0; i < task->metrics.count && !is_taken; i++)
        if (str_equal(task->metrics.items[i]->name, metric->name))
            return instance_fail(metric, NULL, error, "another metric has this name");
    PUSH(task->arena, &task->metrics, metric);
    if (!is_taken) return true;
    instance_fail(metric, NULL, error, "the loss is logged under this name");
    return error_hint(error, "give the metric another");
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
    for (int i = 0; i < task->settings->metrics.count; i++)
        if (!task_add_metric(task, task->settings->metrics.items[i], error)) return false;
    return true;
}

static bool set_up(Task *task, Model *model, Error *error) {
    const Settings *settings = task->settings;
    if (!model->layers && task->type->usual_model)
        model->layers = task_usual(task, &layer_kind,
                                   task->type->usual_model(task->arena, task->signature), error);
    if (task->type->outline) model->layers = settings->task; // which builds them itself
    if (!model->layers) {
        instance_fail(task->root, "model", error, "the config names none");
        return error_hint(error, "write one under `model:`; `kiln list layer` shows the choices");
    }
    const Instance *loss = settings->loss;
    const char *usual = task->type->usual_loss;
    if (!loss && usual && !(loss = task_usual(task, &loss_kind, usual, error))) return false;
    task->inputs = (Signature){1, {task->signature->fields[0]}};
    task->batch = *task->signature;
    task_add_update(task, (Update){.model = model, .loss = loss, .optimizer = settings->optimizer});
    return add_metrics(task, error) && task->type->setup(task, error);
}

static bool open_task(Task *task, const Task *earlier, int64_t batch_size, Error *error) {
    Model *model = task_add_model(task, "model", task->settings->model);
    if (earlier) model->store = earlier->models.items[0]->store;
    if (!set_up(task, model, error)) return false;
    ports_size_heads(task);
    for (int i = 0; i < task->updates.count; i++)
        if (!probe(task, task->updates.items[i], batch_size, error)) return false;
    ports_add_inputs(task);
    if (task->type->probed) task->type->probed(task);
    if (model->token_count)
        add_range(task, signature_find(task->signature, "input"),
                  (LabelRange){.count = model->token_count, .are_tokens = true});
    return true;
}

Task **tasks_open(Arena *arena, const Registry *registry, const Config *config,
                  const Course *course, const Signature *const *signatures, int64_t batch_size,
                  Error *error) {
    const Settings *settings = settings_of(config);
    Task **tasks = NEW_ARRAY(arena, Task *, course->modes.count);
    for (int i = 0; i < course->modes.count; i++) {
        Task task = {.arena = arena,
                     .registry = registry,
                     .root = config->settings,
                     .settings = settings,
                     .type = settings->task->type,
                     .signature = signatures[i],
                     .dataset = course->modes.items[i].dataset,
                     .mode = course->modes.items[i].name,
                     .is_one_of_several = course->modes.count > 1,
                     .generation_steps = 1};
        tasks[i] = arena_copy(arena, &task, sizeof task);
        if (!open_task(tasks[i], i ? tasks[0] : NULL, batch_size, error)) return NULL;
    }
    Store *average = settings->ema_decay ? model_twins(arena, tasks[0]->models.items[0]) : NULL;
    for (int i = 0; i < course->modes.count; i++)
        tasks[i]->models.items[0]->average = average;
    return tasks;
}

Task *task_open_bare(Arena *arena, const Config *config, SampleField input, Model sizes,
                     Error *error) {
    static const TaskType bare = {COMPONENT_WITHOUT_FIELDS("none", "runs the model")};
    Task *task = NEW(arena, Task);
    *task = (Task){arena, config->registry, config->settings,       settings_of(config),
                   &bare, &task->inputs,    .inputs = {1, {input}}, .input_shape = input.shape};
    Model *model = task_add_model(task, "model", task->settings->model);
    sizes.name = model->name;
    sizes.layers = model->layers;
    sizes.store = model->store;
    *model = sizes;
    task_add_update(task, (Update){.model = model});
    Graph *graph = graph_new(arena);
    Variable *x = NEW(arena, Variable);
    *x = (Variable){input.name, input.dtype, shape_prepend(2, input.shape)};
    TaskPass pass = task_pass(task, graph, false);
    pass.probing = true;
    task_set_input(&pass, &input, k_read(graph, x), false);
    task_forward(&pass, NULL);
    return graph_check(graph, error) ? task : NULL;
}

bool task_is_bare(const Task *task) {
    return task->signature == &task->inputs;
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
    if (task->type->open_rollouts && task->models.items[0]->differs_in_training)
        log_info("dropout is off and batch norms keep their statistics, so that the model learns "
                 "as it acts");
    for (int u = 0; u < task->updates.count; u++) {
        LossTermList terms = task->updates.items[u]->terms;
        for (int i = 0; i < terms.count; i++) {
            const LossTerm *term = &terms.items[i];
            const char *name = term->name ? term->name : term->loss->component->name;
            if (term->squashed_by)
                log_warning("`%s` ends in %s, but %s takes %s, so it will learn badly and give "
                            "wrong probabilities; %s",
                            term->pred_key, term->squashed_by, term->loss->component->name,
                            term->takes_logs ? "log-probabilities" : "logits",
                            term->takes_logs ? "end in log_softmax" : "remove that layer");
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
