// Masked autoencoder: fill in the hidden patches of a picture. The model gets the picture with
// zeros there, and `input/visible` if it would rather leave them out. Its output is kept there
// alone.
//
// Prediction and export hide the same patches of every picture.
#include "core/base/random.h"
#include "core/tasks/tasks.h"

typedef struct {
    int patch_size;
    double mask_ratio;
} MaskedAutoencoder;

static const Field fields[] = {
    FIELD_INT(MaskedAutoencoder, patch_size, 16, "side of the squares that are hidden or seen",
              .min = 1, .max = 1 << 12),
    FIELD_FLOAT(MaskedAutoencoder, mask_ratio, 0.75, "the share of them that is hidden", .above = 0,
                .below = 1),
    {0},
};

typedef struct {
    int64_t size, rows, count, seen;
} Patches;

static Patches patches_of(const Task *task) {
    const MaskedAutoencoder *self = task->settings->task->self;
    const int64_t *dims = task->output_field->shape.dims;
    int64_t size = self->patch_size, count = (dims[1] / size) * (dims[2] / size);
    return (Patches){size, dims[1] / size, count, llround((double)count * (1 - self->mask_ratio))};
}

static bool setup(Task *task, Error *error) {
    const Instance *instance = task->settings->task;
    const SampleField *input = signature_find(task->signature, "input");
    if (input->shape.rank != 3)
        return fail(error, ERROR_DATA, "masked_autoencoder needs pictures, and `input` is %s",
                    sample_field_text(input).text);
    task->target_field = task->output_field = input;
    task->models.items[0]->output_shape = input->shape;
    Patches patches = patches_of(task);
    if (input->shape.dims[1] % patches.size || input->shape.dims[2] % patches.size)
        return instance_fail(instance, "patch_size", error, "%lld does not divide the sides of %s",
                             (long long)patches.size, shape_text(input->shape).text);
    return (patches.seen > 0 && patches.seen < patches.count) ||
           instance_fail(instance, "mask_ratio", error, "hides %s of the %lld patches",
                         patches.seen ? "none" : "all", (long long)patches.count);
}

// Each patch's place in a random order: how many have a smaller draw. -> [batch, patches]
static Tensor random_order(TaskPass *pass, int64_t batch, Patches patches) {
    Tensor own = task_uniform(pass, SHAPE(batch, patches.count, 1), "patches");
    Tensor other = k_transpose(own, 1, 2);
    Tensor wins_ties = k_less(k_iota_like(other, 2), k_iota_like(own, 1));
    return k_squeeze(
        k_sum(k_where(wins_ties, k_less_equal(other, own), k_less(other, own)), AXES(2)), 2);
}

static Tensor fixed_order(Tensor input, Patches patches) {
    Array order = array_new(input->graph->arena, DTYPE_F32, SHAPE(patches.count));
    for (int64_t i = 0; i < patches.count; i++)
        array_set(order, i, (double)random_permute(str_hash("patches"), i, patches.count));
    return k_broadcast_like(k_array(input->graph, order),
                            k_slice(k_flatten(input, 1, -1), 1, 0, patches.count));
}

// 1 for each hidden pixel. -> [batch, 1, height, width]
static Tensor mask_of(Tensor order, Patches patches) {
    Tensor hidden = k_less_equal(k_scalar(order->graph, (double)patches.seen), order);
    return k_resize(k_unflatten(hidden, 1, SHAPE(1, patches.rows, patches.count / patches.rows)),
                    (Resizing){.scale = {(double)patches.size, (double)patches.size}});
}

static void prepare(TaskPass *pass) {
    Container *container = &pass->container;
    Tensor input = container_get(container, "input");
    Tensor order = random_order(pass, k_dim(input, 0), patches_of(pass->task));
    container_set(container, "input/order", order);
    container_set(container, "mask", mask_of(order, patches_of(pass->task)));
    container_set(container, "target", input);
}

static void forward(TaskPass *pass) {
    Container *container = &pass->container;
    Patches patches = patches_of(pass->task);
    Tensor input = k_float(container_get(container, "input"));
    Tensor order = container_find(container, "input/order"),
           mask = container_find(container, "mask");
    if (!order) mask = mask_of(order = fixed_order(input, patches), patches);
    Tensor places = k_slice(k_iota_like(k_unsqueeze(order, 2), 1), 1, 0, patches.seen);
    container_set(container, "input/visible", k_equal(k_unsqueeze(order, 1), places));
    Tensor seen = k_where(mask, k_scalar(container->graph, 0), input);
    container_set(container, "input", seen);
    Tensor output = task_run_model(pass, pass->task->models.items[0], seen);
    task_set_pred(pass, task_fit_output(pass, output));
    ContainerEntry *pred = container_entry(container, "pred");
    pred->value = k_where(mask, pred->value, input);
    if (pred->scores.probabilities)
        pred->scores.probabilities = task_probabilities(pass->task->output_field, pred->value);
}

const TaskType masked_autoencoder_task = {
    COMPONENT("masked_autoencoder", MaskedAutoencoder, fields,
              "fill in the patches of `input` that are hidden at random"),
    .usual_loss = "{masked: {loss: mse}}",
    .measures_at_random = true,
    .setup = setup,
    .prepare = prepare,
    .forward = forward,
};
