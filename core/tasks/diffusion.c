// Diffusion and flow matching. A sample x0 at the time t is alpha(t) x0 + sigma(t) noise, and the
// model, told t, predicts the noise, v = alpha noise - sigma x0, or the flow noise - x0. Generation
// starts from noise alone, and steps towards what the predictions say that x0 is.
#include "core/infer/noise.h"
#include "core/tasks/tasks.h"

typedef struct {
    enum { PREDICT_NOISE, PREDICT_V, PREDICT_FLOW } prediction;
    int timesteps;
    NoiseSchedule beta_schedule;
    enum { TIME_UNIFORM, TIME_LOGIT_NORMAL } time_sampling;
    enum { GIVEN_NOTHING, GIVEN_CLASS } condition;
    double class_dropout;
    enum { SAMPLER_DDPM, SAMPLER_DDIM } sampler;
    int sampling_steps;
    double guidance;
} Diffusion;

static const Field fields[] = {
    FIELD_CHOICE(Diffusion, prediction, "noise", "what the model learns; flow is flow matching",
                 WORDS("noise", "v", "flow")),
    FIELD_INT(Diffusion, timesteps, 1000, "levels of noise", .min = 2, .max = 10000),
    FIELD_CHOICE(Diffusion, beta_schedule, auto,
                 "how the noise grows, for noise and v; auto is linear", WORDS("linear", "cosine")),
    FIELD_CHOICE(Diffusion, time_sampling, "uniform",
                 "of training's times; logit_normal favours the middle ones",
                 WORDS("uniform", "logit_normal")),
    FIELD_CHOICE(Diffusion, condition, "none", "what else the model is told",
                 WORDS("none", "class")),
    FIELD_FLOAT(Diffusion, class_dropout, 0.1,
                "the share of training samples whose class is withheld, which guidance needs",
                .min = 0, .below = 1),
    FIELD_CHOICE(Diffusion, sampler, "ddim", "ddpm adds fresh noise in each step, and ddim none",
                 WORDS("ddpm", "ddim")),
    FIELD_INT(Diffusion, sampling_steps, auto,
              "of generation; auto is 50, or for ddpm all timesteps", .min = 1),
    FIELD_FLOAT(Diffusion, guidance, 1,
                "classifier-free guidance: 1 follows the class, more exaggerates it, 0 ignores it",
                .min = 0),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Diffusion *self = instance->self;
    if (self->prediction == PREDICT_FLOW && instance_has(instance, "beta_schedule"))
        return instance_fail(instance, "beta_schedule", error,
                             "flow matching has its own: set this to auto");
    if (self->sampling_steps > self->timesteps)
        return instance_fail(instance, "sampling_steps", error, "is more than the %d timesteps",
                             self->timesteps);
    if (self->condition == GIVEN_NOTHING &&
        (self->guidance != 1 || instance_has(instance, "class_dropout")))
        return instance_fail(instance, self->guidance != 1 ? "guidance" : "class_dropout", error,
                             "needs a model that is trained with %s.condition=class",
                             instance->path);
    return self->guidance == 1 || self->class_dropout > 0 ||
           instance_fail(instance, "guidance", error,
                         "needs a model that is trained with class_dropout");
}

static const Diffusion *diffusion_of(const Task *task) {
    return task->settings->task->self;
}

static const NoiseLevel *levels_of(Arena *arena, const Diffusion *self) {
    return noise_levels(arena, self->prediction == PREDICT_FLOW ? NOISE_FLOW : self->beta_schedule,
                        self->timesteps);
}

// The columns of the table's rows at `index`, which is [batch], shaped to broadcast over `like`.
static void look_up(Array table, Tensor index, Tensor like, Tensor *columns) {
    Tensor rows = k_array(index->graph, table);
    Tensor picks = k_equal(k_unsqueeze(index, 1), k_squeeze(k_iota_like(rows, 0), 1));
    rows = k_matmul(picks, rows, NULL);
    while (rows->shape.rank < like->shape.rank)
        rows = k_unsqueeze(rows, 2);
    k_split(rows, 1, (int)table.shape.dims[1], columns);
}

static Tensor draw_times(TaskPass *pass, int64_t batch) {
    const Diffusion *self = diffusion_of(pass->task);
    Tensor share = self->time_sampling == TIME_UNIFORM
                       ? task_uniform(pass, SHAPE(batch), "time")
                       : k_sigmoid(task_normal(pass, SHAPE(batch), "time"));
    return k_minimum(k_floor(k_mul_scalar(share, self->timesteps)),
                     k_scalar(share->graph, self->timesteps - 1));
}

static Tensor blend(Tensor a, Tensor x, Tensor b, Tensor y) {
    return k_add(k_mul(a, x), k_mul(b, y));
}

static void prepare(TaskPass *pass) {
    const Diffusion *self = diffusion_of(pass->task);
    Container *container = &pass->container;
    Tensor clean = k_float(container_get(container, "input")), level[2];
    int64_t batch = k_dim(clean, 0);
    if (self->condition == GIVEN_CLASS) {
        Tensor dropout = k_scalar(container->graph, pass->training ? self->class_dropout : 0);
        Tensor kept = k_less_equal(dropout, task_uniform(pass, SHAPE(batch, 1), "class"));
        container_set(container, "input/class", k_mul(task_classes(pass, "target"), kept));
    }
    Tensor time = draw_times(pass, batch), noise = task_normal(pass, clean->shape, "noise");
    const NoiseLevel *levels = levels_of(container->graph->arena, self);
    look_up((Array){DTYPE_F64, SHAPE(self->timesteps, 2), (void *)levels}, time, clean, level);
    container_set(container, "input/time", time);
    container_set(container, "input", blend(level[0], clean, level[1], noise));
    container_set(container, "target",
                  self->prediction == PREDICT_NOISE ? noise
                  : self->prediction == PREDICT_V   ? blend(level[0], noise, k_neg(level[1]), clean)
                                                    : k_sub(noise, clean));
}

static void forward(TaskPass *pass) {
    Container *container = &pass->container;
    Model *model = pass->task->models.items[0];
    if (diffusion_of(pass->task)->condition == GIVEN_CLASS) task_given_classes(pass);
    Tensor output = task_run_model(pass, model, container_get(container, "input"));
    container_set(container, "pred", task_fit_output(pass, output));
    if (model->reads_conditions || failed(&container->graph->error)) return;
    instance_fail(model->layers, NULL, &container->graph->error,
                  "is not told how noisy its input is");
    error_hint(&container->graph->error, "use unet, or put add_condition among its layers");
}

// A step takes x0 = from_x x + from_pred pred, and then descends.
typedef struct {
    double time, from_x, from_pred;
    Descent descent;
} Stride;

static Stride stride_between(const Diffusion *self, int time, NoiseLevel now, NoiseLevel next) {
    Stride stride = {time, now.alpha, -now.sigma};
    if (self->prediction == PREDICT_FLOW) stride.from_x = 1;
    if (self->prediction == PREDICT_NOISE)
        stride = (Stride){time, 1 / now.alpha, -now.sigma / now.alpha};
    stride.descent = noise_descent(now, next, self->sampler == SAMPLER_DDPM);
    return stride;
}

// Evenly spaced, from the last timestep.
static Array plan_strides(Arena *arena, const Diffusion *self, int64_t steps) {
    const NoiseLevel *levels = levels_of(arena, self);
    Stride *strides = NEW_ARRAY(arena, Stride, steps);
    for (int64_t i = 0, time = self->timesteps - 1; i < steps; i++) {
        int64_t next = llround((double)((steps - 1 - i) * self->timesteps) / (double)steps) - 1;
        strides[i] = stride_between(self, (int)time, levels[time], levels[next]);
        time = next;
    }
    return (Array){DTYPE_F64, SHAPE(steps, sizeof(Stride) / sizeof(double)), strides};
}

static Tensor guided_prediction(TaskPass *pass) {
    Container *container = &pass->container;
    double guidance = diffusion_of(pass->task)->guidance;
    forward(pass);
    Tensor with_class = container_get(container, "pred");
    if (guidance == 1) return with_class;
    container_set(container, "input/class",
                  k_mul_scalar(container_get(container, "input/class"), 0));
    forward(pass);
    Tensor without = container_get(container, "pred");
    return k_add(without, k_mul_scalar(k_sub(with_class, without), guidance));
}

static Tensor generate(TaskPass *pass, Tensor x) {
    const Task *task = pass->task;
    Container *container = &pass->container;
    Tensor step = container_get(container, "step"), stride[sizeof(Stride) / sizeof(double)];
    look_up(plan_strides(x->graph->arena, diffusion_of(task), task->generation_steps),
            k_broadcast(step, SHAPE(k_dim(x, 0))), x, stride);
    x = k_where(step, x, task_normal(pass, x->shape, "start"));
    container_set(container, "input", x);
    container_set(container, "input/time", k_reshape(stride[0], SHAPE(-1)));
    Tensor clean = blend(stride[1], x, stride[2], guided_prediction(pass));
    clean = task_clip_pixels(task->generated_field, clean);
    return k_add(blend(stride[3], clean, stride[4], x),
                 k_mul(stride[5], task_normal(pass, x->shape, "noise")));
}

static bool setup(Task *task, Error *error) {
    const Diffusion *self = diffusion_of(task);
    const SampleField *input = task->generated_field = signature_find(task->signature, "input");
    if (!input->shape.rank)
        return fail(error, ERROR_DATA, "diffusion needs a vector or a picture for each sample");
    const LossTerm *binary = loss_yes_or_no_term(task->updates.items[0]->terms);
    if (binary && str_equal(binary->target_key, "target")) {
        instance_fail(binary->loss, NULL, error, "diffusion's targets are no probabilities");
        return error_hint(error, "use mse, l1 or huber");
    }
    task->models.items[0]->output_shape = input->shape;
    task->inputs = (Signature){2, {{"input", DTYPE_F32, input->shape}, {"time", DTYPE_F32}}};
    int usual = self->sampler == SAMPLER_DDPM ? self->timesteps : (int)min_i64(50, self->timesteps);
    task->generation_steps = self->sampling_steps ? self->sampling_steps : usual;
    return self->condition == GIVEN_NOTHING || task_condition_on_class(task, error);
}

const TaskType diffusion_task = {
    COMPONENT("diffusion", Diffusion, fields, "take noise out of samples, and so make new ones",
              .check = check),
    .usual_loss = "mse",
    .is_generative = true,
    .setup = setup,
    .prepare = prepare,
    .forward = forward,
    .generate = generate,
};
