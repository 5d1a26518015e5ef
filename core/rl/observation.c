// Gathers and normalises observations.
#include "core/rl/observation.h"

#include "core/data/environments/environment.h"
#include "core/rl/moments.h"
#include "core/train/task/selection.h"

enum { MOST_DEVIATIONS = 10 };

static bool is_picture(const SampleField *field) {
    return field->dtype == DTYPE_U8 && (field->shape.rank == 2 || field->shape.rank == 3);
}

// The shortest axis has the channels, which is Stable-Baselines3's rule too.
static bool has_channels_first(Shape picture) {
    return picture.rank == 3 && picture.dims[0] <= min_i64(picture.dims[1], picture.dims[2]);
}

void observation_declare(Task *task) {
    task->inputs = *task->signature;
    task->inputs.count = observation_count(task->signature);
    task->keeps_input_types = true;
    for (int i = 0; i < task->inputs.count; i++)
        task->inputs.fields[i].name = observation_key(&task->inputs.fields[i]);
}

static Tensor as_picture(Tensor raw) {
    Tensor x = k_mul_scalar(k_float(raw), 1.0 / 255);
    if (x->shape.rank == 3) return k_unsqueeze(x, 1);
    return has_channels_first(shape_tail(x->shape)) ? x : k_permute(x, AXES(0, 3, 1, 2));
}

static Tensor as_rows(Tensor x) {
    return x->shape.rank < 2 ? k_unsqueeze(x, 1) : k_flatten(x, 1, -1);
}

static Tensor one_hot(const SampleField *field, Tensor raw) {
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < shape_count(field->shape); i++) {
        low = fmin(low, field->low[i]);
        high = fmax(high, field->high[i]);
    }
    Tensor values = k_broadcast(k_scalar(raw->graph, 0), SHAPE(1, 1, (int64_t)(high - low) + 1));
    Tensor x = k_unsqueeze(as_rows(k_add_scalar(k_float(raw), -low)), 2);
    return as_rows(k_equal(x, k_iota_like(values, 2)));
}

static const char *buffer_name(Arena *arena, const SampleField *field, const char *statistic) {
    return str_format(arena, "observation.%s.%s", observation_key(field), statistic);
}

static Tensor normalize(Scope scope, const SampleField *field, Tensor x) {
    Graph *graph = x->graph;
    Variable *mean =
        nn_buffer(scope, buffer_name(graph->arena, field, "running_mean"), field->shape, 0);
    Variable *variance =
        nn_buffer(scope, buffer_name(graph->arena, field, "running_var"), field->shape, 1);
    nn_buffer(scope, buffer_name(graph->arena, field, "count"), (Shape){0}, 0);
    x = k_mul(k_sub(x, k_read(graph, mean)), k_rsqrt(k_add_scalar(k_read(graph, variance), 1e-8)));
    return k_clamp(x, -MOST_DEVIATIONS, MOST_DEVIATIONS);
}

static Tensor as_numbers(Scope scope, const SampleField *field, Tensor raw, bool normalizes) {
    if (field->dtype == DTYPE_I32) return one_hot(field, raw);
    if (field->dtype == DTYPE_U8) return k_mul_scalar(k_float(raw), 1.0 / 255);
    return normalizes ? normalize(scope, field, raw) : raw;
}

static Tensor joined(TensorList parts) {
    return parts.count > 1 ? k_concat(parts.items, parts.count, 1)
           : parts.count   ? parts.items[0]
                           : NULL;
}

Tensor observation_read(TaskPass *pass, Scope scope, bool normalizes) {
    Container *container = &pass->container;
    Graph *graph = container->graph;
    const Signature *signature = pass->task->signature;
    int count = observation_count(signature);
    TensorList pictures = {0}, numbers = {0}, texts = {0};
    for (const SampleField *field = signature->fields; field < signature->fields + count; field++) {
        Tensor x = container_find(container, field->name);
        if (!x) x = container_get(container, observation_key(field));
        if (field->is_text) {
            PUSH(graph->arena, &texts, x);
        } else if (is_picture(field)) {
            PUSH(graph->arena, &pictures, as_picture(x));
        } else {
            x = as_numbers(scope, field, x, normalizes);
            PUSH(graph->arena, &numbers, count == 1 && x->shape.rank > 1 ? x : as_rows(x));
        }
    }
    for (int i = 1; i < pictures.count; i++)
        if (k_dim(pictures.items[i], 2) != k_dim(pictures.items[0], 2) ||
            k_dim(pictures.items[i], 3) != k_dim(pictures.items[0], 3))
            return graph_fail(
                graph, "the observation's pictures differ in size; resize them in the environment");
    if (!pictures.count && !numbers.count)
        return graph_fail(graph, "a policy needs a picture or numbers beside its text");
    if (texts.count) container_set(container, TEXT_KEY, joined(texts));
    if (pictures.count && numbers.count) container_set(container, STATE_KEY, joined(numbers));
    container_set(container, OBSERVATION_KEY, joined(pictures.count ? pictures : numbers));
    return container_get(container, OBSERVATION_KEY);
}

void observation_check_read(const TaskPass *pass, const Model *model, const Build *build) {
    Error *error = &pass->container.graph->error;
    bool has_text = container_find(&pass->container, TEXT_KEY);
    if (build->reads_observation || failed(error) ||
        !(has_text || container_find(&pass->container, STATE_KEY)))
        return;
    instance_fail(model->layers, NULL, error, "does not read the observation's %s",
                  has_text ? "text" : "numbers, which come beside its picture");
    error_hint(error, "put join_observation among its layers, or use vla_encoder");
}

static bool measure_field(Arena *arena, const Model *model, Device *device, const Split *split,
                          int index, Error *error) {
    static const char *const names[] = {"count", "running_mean", "running_var"};
    const SampleField *field = &split->signature->fields[index];
    Array saved[COUNT_OF(names)];
    for (int s = 0; s < COUNT_OF(names); s++)
        if (!device_fetch(device, arena,
                          store_find(model->store, buffer_name(arena, field, names[s])), &saved[s],
                          error))
            return false;
    int64_t length = shape_count(field->shape);
    RunningMoments *moments = NEW_ARRAY(arena, RunningMoments, length);
    float *values = NEW_ARRAY(arena, float, length);
    for (int64_t i = 0; i < length; i++)
        moments[i] = (RunningMoments){array_get(saved[0], 0), array_get(saved[1], i),
                                      array_get(saved[2], i)};
    for (int64_t row = 0; row < split->count && split_read_field(split, row, index, values, error);
         row++)
        for (int64_t i = 0; i < length; i++)
            running_moments_add(&moments[i], values[i]);
    array_set(saved[0], 0, moments[0].count);
    for (int64_t i = 0; i < length; i++) {
        array_set(saved[1], i, moments[i].mean);
        array_set(saved[2], i, moments[i].variance);
    }
    for (int s = 0; s < COUNT_OF(names) && !failed(error); s++) {
        const char *name = buffer_name(arena, field, names[s]);
        Variable *twin = model->average ? store_find(model->average, name) : NULL;
        if (device_upload(device, store_find(model->store, name), saved[s], error) && twin)
            device_upload(device, twin, saved[s], error);
    }
    return !failed(error);
}

bool observation_measure(const Task *task, Device *device, const Split *split, Error *error) {
    const Model *model = task->models.items[0];
    Arena *arena = arena_new();
    for (int i = 0; i < observation_count(task->signature) && !failed(error); i++) {
        const char *name = buffer_name(arena, &task->signature->fields[i], "running_mean");
        if (store_find(model->store, name) && !selection_is_frozen(task, model, name))
            measure_field(arena, model, device, split, i, error);
    }
    arena_free(arena);
    return !failed(error);
}

// The convolutions are those of Mnih et al. (2015), which need 36 pixels.
const char *observation_usual_model(Arena *arena, const Signature *signature) {
    int count = observation_count(signature), pictures = 0;
    int64_t side = 0;
    bool has_text = false;
    for (const SampleField *field = signature->fields; field < signature->fields + count; field++) {
        const int64_t *size = field->shape.dims + has_channels_first(field->shape);
        has_text |= field->is_text;
        pictures += is_picture(field);
        if (is_picture(field)) side = min_i64(size[0], size[1]);
    }
    const char *join = has_text || (pictures && pictures < count) ? "join_observation, " : "";
    if (!pictures)
        return str_format(arena,
                          "{sequential: {layers: [%s%s{linear: {out_features: 64}}, tanh, "
                          "{linear: {out_features: 64}}, tanh, linear]}}",
                          count == 1 && signature->fields[0].shape.rank > 1 ? "flatten, " : "",
                          join);
    return str_format(arena,
                      "{sequential: {layers: [{conv2d: {out_channels: 32, kernel_size: %s}}, relu, "
                      "{conv2d: {out_channels: 64, kernel_size: %s}}, relu, "
                      "{conv2d: {out_channels: 64, kernel_size: %s}}, relu, flatten, %s"
                      "{linear: {out_features: 512}}, relu, linear]}}",
                      side >= 36 ? "8, stride: 4" : "3, stride: 2, padding: 1",
                      side >= 36 ? "4, stride: 2" : "3, stride: 2, padding: 1",
                      side >= 36 ? "3" : "3, padding: 1", join);
}
