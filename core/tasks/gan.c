// Generative adversarial network. The `model` makes samples from noise, from noise and a class, or
// from another picture, and a discriminator scores them. A step moves the first, then the second.
//
// A condition is joined to the input of both, along the features, so any model will do for either.
#include "core/base/log.h"
#include "core/nn/layer.h"
#include "core/optim/optimizer.h"
#include "core/tasks/tasks.h"

enum { USUAL_LATENT_DIM = 64 };

typedef enum { GIVEN_NOTHING, GIVEN_CLASS, GIVEN_INPUT, GIVEN_AUTO } Given;

typedef struct {
    Given condition;
    int64_t latent_dim;
    enum { NON_SATURATING, HINGE, LEAST_SQUARES } objective;
    double adversarial_weight;
    const Instance *discriminator, *discriminator_optimizer;
    int discriminator_steps;
} Gan;

static const Field fields[] = {
    FIELD_CHOICE(Gan, condition, auto,
                 "what the generator is given beside noise, or `input` in its place; auto is that "
                 "if the targets are pictures, else none",
                 WORDS("none", "class", "input"), .unset = GIVEN_AUTO),
    FIELD_INT(Gan, latent_dim, auto, "numbers of noise for a sample; auto is 64", .min = 1,
              .max = 1 << 20),
    FIELD_CHOICE(Gan, objective, "non_saturating", "the loss of both sides",
                 WORDS("non_saturating", "hinge", "least_squares")),
    FIELD_FLOAT(Gan, adversarial_weight, auto,
                "of the generator's adversarial term beside the `loss`; auto is 1", .min = 0,
                .unset = NAN),
    FIELD_COMPONENT(Gan, discriminator, &layer_kind, null,
                    "gives scores; null is patchgan from picture to picture, else "
                    "dcgan_discriminator"),
    FIELD_COMPONENT(Gan, discriminator_optimizer, &optimizer_kind, null,
                    "null is a copy of the generator's"),
    FIELD_INT(Gan, discriminator_steps, 1, "the generator moves in one of so many steps", .min = 1),
    {0},
};

static const Gan *gan_of(const Task *task) {
    return task->settings->task->self;
}

static Given given(const Task *task) {
    if (gan_of(task)->condition != GIVEN_AUTO) return gan_of(task)->condition;
    const SampleField *target = signature_find(task->signature, "target");
    return target && target->shape.rank >= 2 ? GIVEN_INPUT : GIVEN_NOTHING;
}

static Tensor noise(TaskPass *pass, int64_t batch) {
    return task_normal(pass, shape_prepend(batch, pass->task->inputs.fields[0].shape), "latent");
}

// The real samples become the target.
static void prepare(TaskPass *pass) {
    Container *container = &pass->container;
    if (given(pass->task) == GIVEN_INPUT) return;
    Tensor real = container_get(container, "input");
    if (given(pass->task) == GIVEN_CLASS)
        container_set(container, "input/class", task_classes(pass, "target"));
    container_set(container, "target", k_float(real));
    container_set(container, "input", noise(pass, k_dim(real, 0)));
}

static Tensor with_class(TaskPass *pass, Tensor x) {
    if (given(pass->task) != GIVEN_CLASS) return x;
    Tensor classes = task_given_classes(pass);
    Shape shape = x->shape;
    shape.dims[1] = k_dim(classes, 1);
    while (classes->shape.rank < shape.rank)
        classes = k_unsqueeze(classes, classes->shape.rank);
    return k_concat((Tensor[]){x, shape.rank > 2 ? k_broadcast(classes, shape) : classes}, 2, 1);
}

static void forward(TaskPass *pass) {
    Tensor input = with_class(pass, container_get(&pass->container, "input"));
    Tensor output = task_run_model(pass, pass->task->models.items[0], input);
    task_set_pred(pass, task_fit_output(pass, output));
}

static Tensor score(TaskPass *pass, Tensor sample) {
    if (given(pass->task) == GIVEN_INPUT)
        sample =
            k_concat((Tensor[]){k_float(container_get(&pass->container, "input")), sample}, 2, 1);
    return task_run_model(pass, pass->task->models.items[1], with_class(pass, sample));
}

// What it costs the discriminator to give these scores to real samples, or to made ones.
static Tensor cost(const Gan *gan, Tensor scores, bool are_real) {
    Tensor wrongness = are_real ? k_neg(scores) : scores;
    if (gan->objective == LEAST_SQUARES) return k_square(k_add_scalar(scores, are_real ? -1 : 0));
    return gan->objective == HINGE ? k_relu(k_add_scalar(wrongness, 1)) : k_softplus(wrongness);
}

static void generator_forward(TaskPass *pass) {
    const Gan *gan = gan_of(pass->task);
    forward(pass);
    Tensor scores = score(pass, container_get(&pass->container, "pred"));
    container_set(&pass->container, "pred/score", scores);
    container_penalize(&pass->container, "adversarial",
                       gan->objective == HINGE ? k_neg(scores) : cost(gan, scores, true),
                       gan->adversarial_weight, 1);
}

static void discriminator_forward(TaskPass *pass) {
    const Gan *gan = gan_of(pass->task);
    Container *container = &pass->container;
    forward(pass);
    container->penalties.count = 0; // the generator's own
    Tensor real = score(pass, k_float(container_get(container, "target")));
    Tensor fake = score(pass, k_stop_gradient(container_get(container, "pred")));
    container_penalize(container, "real", cost(gan, real, true), NAN, 1);
    container_penalize(container, "fake", cost(gan, fake, false), NAN, 1);
}

static Tensor generate(TaskPass *pass, Tensor before) {
    container_set(&pass->container, "input", noise(pass, k_dim(before, 0)));
    forward(pass);
    return container_get(&pass->container, "pred");
}

static bool set_up_translation(Task *task, Error *error) {
    const Instance *instance = task->settings->task;
    const SampleField *target = task->target_field = task_require_field(task, "target", error);
    if (!target) return false;
    task->output_field = target;
    if (gan_of(task)->latent_dim)
        return instance_fail(instance, "latent_dim", error,
                             "the generator takes the input, and no noise");
    if (target->dtype != DTYPE_I32) return true;
    fail(error, ERROR_DATA, "from picture to picture, a GAN needs pictures as targets, not %s",
         sample_field_text(target).text);
    return error_hint(error, "paint masks with dataset.target_type=colors, or set task.condition");
}

static bool set_up_generation(Task *task, Error *error) {
    int64_t size = gan_of(task)->latent_dim ? gan_of(task)->latent_dim : USUAL_LATENT_DIM;
    task->output_field = task->generated_field = signature_find(task->signature, "input");
    task->inputs = (Signature){1, {{"input", DTYPE_F32, SHAPE(size)}}};
    return given(task) != GIVEN_CLASS || task_condition_on_class(task, error);
}

static void warn_about_range(const SampleField *field) {
    const Normalization *steps = &field->normalization;
    for (int c = 0; field->is_image && c < steps->channels; c++) {
        if (fmax(steps->mean[c], 255 * steps->scale - steps->mean[c]) < 1.001 * steps->std[c])
            continue;
        log_warning("the dataset's mean and std take pixels past -1 or 1, which a generator that "
                    "ends in tanh cannot reach");
        return;
    }
}

static bool setup(Task *task, Error *error) {
    const Gan *gan = gan_of(task);
    bool translates = given(task) == GIVEN_INPUT;
    if (!(translates ? set_up_translation : set_up_generation)(task, error)) return false;
    warn_about_range(task->output_field);
    task->models.items[0]->output_shape = task->output_field->shape;
    task->updates.items[0]->forward = generator_forward;
    task->updates.items[0]->period = gan->discriminator_steps;

    const Instance *layers = gan->discriminator;
    if (!layers)
        layers =
            task_usual(task, &layer_kind, translates ? "patchgan" : "dcgan_discriminator", error);
    if (!layers) return false;
    Model *critic = task_add_model(task, "discriminator", layers);
    critic->output_size = 1;
    const Instance *optimizer = gan->discriminator_optimizer;
    task_add_update(task, (Update){"discriminator", critic,
                                   .optimizer = optimizer ? optimizer : task->settings->optimizer,
                                   .forward = discriminator_forward});
    return true;
}

const TaskType gan_task = {
    COMPONENT("gan", Gan, fields, "make samples that a discriminator takes for the data's"),
    .is_generative = true,
    .adjustable_fields = (const char *const[]){"discriminator_optimizer.lr",
                                               "discriminator_optimizer.weight_decay", NULL},
    .setup = setup,
    .prepare = prepare,
    .forward = forward,
    .generate = generate,
};
