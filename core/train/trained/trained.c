// Rebuilds a model from a checkpoint, and runs it as it is deployed.
#include "core/train/trained/trained.h"

#include "core/base/log.h"
#include "core/train/run/lookup.h"
#include "core/train/setup/run_tokenizer.h"
#include "core/train/setup/setup.h"
#include "core/train/task/non_finite.h"
#include "core/train/task/published.h"

const char *key_outside_node(const char *path) {
    const char *dot = str_starts_with(path, "nodes.") ? strchr(path + strlen("nodes."), '.') : NULL;
    return dot && key_is_within(dot + 1, "dataset") ? dot + 1 : path;
}

bool key_is_listed(const char *path, const char *const *keys) {
    for (; *keys; keys++)
        if (key_is_within(path, *keys) || key_is_within(key_outside_node(path), *keys)) return true;
    return false;
}

bool fail_unread(const TypedOverride *typed, const char *const *keys, const char *const *more,
                 Error *error) {
    Arena *arena = arena_new();
    StringList read = {0};
    for (; *keys; keys++)
        PUSH(arena, &read, *keys);
    for (; more && *more; more++)
        PUSH(arena, &read, *more);
    fail_at(error, typed->origin, "%s would do nothing in this command", typed->path);
    error_hint(error, "it reads %s", str_join(arena, read, ", "));
    arena_free(arena);
    return false;
}

bool trained_check_overrides(const Composition *composition, const char *const *uses,
                             Error *error) {
    static const char *const always[] = {
        "model",         "use_ema",     "device",    "threads",   "winograd", "tf32",
        "deterministic", "results_dir", "task.mode", PLUGINS_KEY, NULL};
    static const char *const normalization[] = {"dataset.scale", "dataset.mean", "dataset.std",
                                                "dataset.transforms", NULL};
    for (int i = 0; i < composition->typed.count; i++) {
        const TypedOverride *typed = &composition->typed.items[i];
        bool normalizes = key_is_listed(typed->path, normalization);
        bool idle = normalizes || str_equal(typed->path, "dataset.sampler");
        const char *key = key_is_within(typed->path, "float32_layers") ? "dtype" : typed->path;
        if (!idle && (key_is_listed(key, always) || key_is_listed(key, uses))) continue;
        if (!idle) return fail_unread(typed, uses, always, error);
        fail_at(error, typed->origin, "%s would do nothing in this command", typed->path);
        return error_hint(error, normalizes ? "data is normalised as the training data was"
                                            : "only training draws samples");
    }
    return true;
}

static int64_t fitting_batch_size(const Trained *trained) {
    const Settings *settings = trained->task->settings;
    const json_t *choices = json_object_get(trained->checkpoint->manifest, "choices");
    int64_t micro = settings->micro_batch_size;
    if (!micro && !composition_typed(&trained->config->composition, "batch_size"))
        micro = json_integer_value(json_object_get(choices, "micro_batch_size"));
    return micro > 0 ? min_i64(micro, settings->batch_size) : settings->batch_size;
}

typedef struct {
    Checkpoint *checkpoint;      // of a published model, only a name
    const Pretrained *published; // NULL for a run
    const Pretrained *weights;   // NULL for the checkpoint's
} Origins;

// The adapters of a run are merged as its weights are loaded, its device may be elsewhere, and
// only training has a backup, callbacks and loggers.
static Value *saved_config(Arena *arena, Origins from, const Value *given, Error *error) {
    if (from.published) return published_config(arena, from.published, error);
    Value *saved =
        given ? value_copy(arena, given) : checkpoint_config(arena, from.checkpoint, error);
    static const char *const unused[] = {"lora", "device", "remote_backup", "callbacks", "loggers"};
    for (int i = 0; saved && i < COUNT_OF(unused); i++)
        value_remove(saved, unused[i]);
    return saved;
}

static const Signature *saved_signature(Arena *arena, Origins from, const Settings *settings,
                                        const char *mode, Error *error) {
    Signature *signature = from.published
                               ? published_signature(arena, from.published, error)
                               : checkpoint_mode_signature(arena, from.checkpoint, mode, error);
    if (!signature) return NULL;
    if (!from.published) signature->tokenizer = checkpoint_tokenizer(arena, from.checkpoint, error);
    signature->tokenizer = tokenizer_with_format(arena, settings, signature->tokenizer, error);
    return failed(error) ? NULL : signature;
}

// All modes are opened, since each may add layers to the model.
static const Task *open_main_task(Arena *arena, const Registry *registry, Origins from,
                                  const Config *config, Error *error) {
    const Course *course = course_of(arena, config, error);
    if (!course) return NULL;
    const Signature **signatures = NEW_ARRAY(arena, const Signature *, course->modes.count);
    for (int i = 0; i < course->modes.count; i++) {
        const char *mode = course->modes.count > 1 ? course->modes.items[i].name : NULL;
        if (!(signatures[i] = saved_signature(arena, from, settings_of(config), mode, error)))
            return NULL;
    }
    // Two samples are a batch that every layer can train on, whatever `batch_size` is now.
    // Only an imported model may take nothing but single ones.
    Error *problem = NEW(arena, Error);
    Task **tasks = tasks_open(arena, registry, config, course, signatures, 2, problem);
    if (!tasks && settings_of(config)->batch_size == 1)
        tasks = tasks_open(arena, registry, config, course, signatures, 1, NEW(arena, Error));
    if (!tasks) *error = *problem;
    return tasks ? tasks[course->main] : NULL;
}

// Writing text is bound by reading the weights, so there it is they that bfloat16 applies to.
static bool set_precision(Device *device, const Task *task, const char *const *uses, Error *error) {
    const Settings *settings = task->settings;
    const Model *model = task->models.items[0];
    bool writes_text = model->predicts_next && key_is_listed("generation", uses);
    if (!key_is_listed("dtype", uses)) return true;
    if (!device_take_precision(device, task, DTYPE_F32, error)) return false;
    if (!writes_text || device_dtype(device) != DTYPE_BF16) return true;
    device_set_precision(device, (Precision){DTYPE_F32});
    for (int i = 0; i < model->store->variables.count; i++) {
        Variable *variable = model->store->variables.items[i];
        bool narrows = variable->role == VARIABLE_PARAMETER && variable->shape.rank == 2;
        for (int j = 0; j < settings->float32_layers.count; j++)
            narrows &= !str_picks_path(settings->float32_layers.items[j], variable->name);
        if (narrows) variable->dtype = DTYPE_BF16;
    }
    return true;
}

static Trained *open_from(Arena *arena, const Registry *registry, Backends backends, Origins from,
                          ConfigRequest request, const char *const *uses, Error *error) {
    if (!(request.saved = saved_config(arena, from, request.saved, error))) return NULL;
    const Config *config = settings_load(arena, registry, &request, error);
    if (!config || !trained_check_overrides(&config->composition, uses, error)) return NULL;
    const Task *task = open_main_task(arena, registry, from, config, error);
    Device *device =
        task ? device_for(arena, backends, config->settings, (EarlierDevice){0}, error) : NULL;
    if (!device || !set_precision(device, task, uses, error) ||
        !(from.weights ? published_load(arena, task, device, from.weights, error)
                       : task_load_weights(task, device, from.checkpoint, true, error)))
        return NULL;

    Trained *trained = NEW(arena, Trained);
    *trained = (Trained){arena, from.checkpoint, config, task, device};
    trained->has_average = !from.weights && checkpoint_has_tensors(from.checkpoint, AVERAGE_ENTRY);
    checkpoint_close(from.checkpoint);
    trained->batch_size = fitting_batch_size(trained);
    return trained;
}

Trained *trained_open(Arena *arena, const Registry *registry, Backends backends, const char *run,
                      ConfigRequest request, const char *const *uses, Error *error) {
    return trained_open_with(arena, registry, backends, run, NULL, request, uses, error);
}

Trained *trained_open_with(Arena *arena, const Registry *registry, Backends backends,
                           const char *run, const Pretrained *weights, ConfigRequest request,
                           const char *const *uses, Error *error) {
    const char *source = path_expand(arena, run);
    Origins from = {0};
    if (!pretrained_is_repository(source)) {
        from.checkpoint = lookup_checkpoint(arena, registry, run, request, error);
    } else if (pretrained_check_model(arena, source, true, error) &&
               (from.published = pretrained_open(arena, source, true, error))) {
        from.checkpoint =
            arena_copy(arena, &(Checkpoint){from.published->name}, sizeof(Checkpoint));
    }
    from.weights = weights ? weights : from.published;
    return from.checkpoint ? open_from(arena, registry, backends, from, request, uses, error)
                           : NULL;
}

Trained *trained_open_checkpoint(Arena *arena, const Registry *registry, Backends backends,
                                 Checkpoint *checkpoint, ConfigRequest request,
                                 const char *const *uses, Error *error) {
    return open_from(arena, registry, backends, (Origins){checkpoint}, request, uses, error);
}

bool trained_refuse_setting(const Trained *trained, const char *key, const char *reason,
                            Error *error) {
    for (int i = 0; key && i < trained->config->composition.typed.count; i++) {
        const TypedOverride *typed = &trained->config->composition.typed.items[i];
        if (key_is_within(typed->path, key))
            return fail_at(error, typed->origin, "%s would do nothing, since %s", typed->path,
                           reason);
    }
    return true;
}

bool trained_check_use_ema(const Trained *trained, bool is_run, Error *error) {
    return trained->has_average || (is_run && !trained->task->settings->use_ema) ||
           trained_refuse_setting(trained, "use_ema",
                                  is_run ? "the run has no average" : "the weights are not a run's",
                                  error);
}

bool trained_refuse_sampling(const Trained *trained, Error *error) {
    static const char *const keys[] = {"generation.top_k", "generation.top_p", "seed"};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (!trained_refuse_setting(trained, keys[i], "the likeliest token is always taken", error))
            return error_hint(error, "set generation.temperature above 0 to draw at random");
    return true;
}

Signature trained_inputs(const Trained *trained, bool raw) {
    Signature inputs = trained->task->inputs;
    if (trained->task->keeps_input_types) return inputs;
    SampleField *field = inputs.fields;
    const int64_t *dims = trained->task->input_shape.dims;
    field->shape =
        raw && field->is_image ? SHAPE(dims[1], dims[2], dims[0]) : trained->task->input_shape;
    bool is_ids = trained->task->models.items[0]->token_count;
    if (!is_ids && !(raw && field->dtype == DTYPE_U8)) field->dtype = DTYPE_F32;
    return inputs;
}

Tensor trained_forward_in(TaskPass *pass, const Tensor *inputs, bool raw) {
    const Task *task = pass->task;
    for (int i = 0; i < task->inputs.count; i++) {
        const SampleField *field = &task->inputs.fields[i];
        Tensor x = inputs[i];
        if (raw && field->is_image)
            x = field->framing ? k_frame(x, field->framing)
                               : k_permute(k_float(x), AXES(0, 3, 1, 2));
        task_set_input(pass, field, x, raw);
    }
    task_forward(pass, NULL);
    bool stays_normalized = !raw && task->inputs.fields[0].normalization.channels &&
                            task->output_field == signature_find(task->signature, "input");
    return stays_normalized ? container_get(&pass->container, "pred") : task_output(pass);
}

Tensor trained_forward(const Trained *trained, Graph *graph, const Tensor *inputs, bool raw) {
    TaskPass pass = task_pass(trained->task, graph, false);
    return trained_forward_in(&pass, inputs, raw);
}

bool trained_check_finite(const Trained *trained, Error *error) {
    Arena *arena = trained->arena;
    Store *store = store_new(arena, 0);
    Graph *graph = graph_new(arena);
    Signature signature = trained_inputs(trained, false);
    Tensor inputs[MAX_SAMPLE_FIELDS] = {0};
    for (int i = 0; i < signature.count; i++) {
        SampleField field = signature.fields[i];
        Variable *input =
            store_add(store, (Variable){field.name, field.dtype, shape_prepend(1, field.shape)});
        if (field.dtype == DTYPE_F32) input->init = init_normal(0, 1);
        inputs[i] = k_read(graph, input);
    }
    Variable *output = k_output(store, "pred", trained_forward(trained, graph, inputs, false));
    Plan *plan = plan_compile(arena, trained->device, graph, error);
    Array array;
    if (!plan || !plan_run(plan, error) ||
        !device_fetch(trained->device, arena, output, &array, error))
        return false;
    const char *cause;
    if (non_finite_index(array) >= 0 &&
        non_finite_cause(arena, trained->device, graph, &cause, error))
        return fail(error, ERROR_RUN, "the output `pred` is not finite: %s",
                    cause ? cause : "a sum overflows");

    VariableList weights = trained->task->models.items[0]->store->variables;
    for (int i = 0; i < weights.count && !failed(error); i++) {
        Arena *scratch = arena_new();
        if (device_fetch(trained->device, scratch, weights.items[i], &array, error) &&
            non_finite_index(array) >= 0)
            fail(error, ERROR_RUN, "the model's tensor `%s` is not finite", weights.items[i]->name);
        arena_free(scratch);
    }
    return !failed(error);
}
