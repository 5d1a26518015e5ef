// The trainer on a task that it has never heard of, with two models and two updates.
#include "backends/reference/reference.h"
#include "cli/command.h"
#include "core/train/run/lookup.h"
#include "core/train/trainer.h"
#include "tests/support/data.h"
#include "tests/support/test.h"

// A pupil imitates the first model, in every second step. Its loss also depends on that model,
// which it must not move.
static void imitate(TaskPass *pass) {
    Tensor input = container_get(&pass->container, "input");
    Tensor teacher = task_run_model(pass, pass->task->models.items[0], input);
    Tensor pupil = task_run_model(pass, pass->task->models.items[1], input);
    Tensor target = container_get(&pass->container, "target");
    container_set(&pass->container, "pred", k_add(k_sub(pupil, teacher), target));
}

static bool setup(Task *task, Error *error) {
    Model *pupil = task_add_model(task, "pupil", task->settings->model);
    pupil->output_size = task->models.items[0]->output_size = 1;
    task_add_update(task, (Update){"pupil", pupil, task->updates.items[0]->loss,
                                   task->settings->optimizer, .period = 2, .forward = imitate});
    return true;
}

static const TaskType school_task = {
    COMPONENT_WITHOUT_FIELDS("school", "a teacher and a pupil"),
    .usual_loss = "mse",
    .setup = setup,
};

static void write_experiment(void) {
    Array input = array_new(test_arena, DTYPE_F32, SHAPE(10, 2));
    Array target = array_new(test_arena, DTYPE_F32, SHAPE(10, 1));
    for (int i = 0; i < 10; i++) {
        array_set(input, 2 * i, sin(i));
        array_set(input, 2 * i + 1, cos(3 * i));
        array_set(target, i, sin(i) - cos(3 * i));
    }
    test_write_samples("data.npz", input, target);
    test_write("school.yaml", "task: school\n"
                              "dataset: {arrays: {train: data.npz}}\n"
                              "model: {sequential: {layers: [{dropout: {p: 0.1}}, linear]}}\n"
                              "batch_size: 4\nmicro_batch_size: 3\nlr: 0.1\nmax_steps: 60\n"
                              "log_interval: 1\n");
}

typedef struct {
    int64_t stop_at;
    volatile sig_atomic_t stop;
    double pupil_loss; // the last that was logged
} Watcher;

static void watch(void *context, const Progress *progress) {
    Watcher *watcher = context;
    watcher->stop = progress->step == watcher->stop_at;
    const Scalar *pupil = row_find(progress->row, "train/pupil/loss");
    ck_assert(row_find(progress->row, "train/loss"));
    ck_assert_int_eq(pupil != NULL, progress->step % 2);
    if (pupil) watcher->pupil_loss = pupil->value;
}

static RunStatus train(const char *run_dir, const char *override, Watcher *watcher) {
    Arena *arena = arena_new();
    Registry *registry = builtin_registry(arena);
    registry_add(registry, &task_kind, (const void *[]){&school_task, NULL});
    const char *overrides[] = {str_format(arena, "run_dir=%s", run_dir), override};
    LaunchRequest request = {
        {"school.yaml", .overrides = {overrides, 2}, .builtins = builtin_configs},
        .resume = true,
        .run = "auto"};
    Launch *launch = launch_prepare(arena, registry, &request, test_error);
    ASSERT_OK(launch);
    Setup *ready = setup_open(arena, registry, (const Backend *[]){&reference_backend, NULL},
                              launch->config, launch->checkpoint, test_error);
    ASSERT_OK(ready);
    Trainer *trainer =
        trainer_open(ready, launch, (TrainerHooks){&watcher->stop, 0, watch, watcher}, test_error);
    ASSERT_OK(trainer && launch_claim(arena, launch, test_error));
    RunStatus status = trainer_run(trainer, test_error);
    arena_free(arena);
    return status;
}

static Array saved(const char *run_dir, const char *entry, const char *tensor) {
    Checkpoint *checkpoint;
    ArrayList arrays;
    ASSERT_OK(lookup_newest(test_arena, run_dir, &checkpoint, test_error));
    ASSERT_OK(checkpoint_tensors(checkpoint, entry, &arrays, test_error));
    ck_assert(array_find(arrays, tensor));
    return *array_find(arrays, tensor);
}

static bool same_in_both(const char *entry, const char *tensor) {
    Array a = saved("a", entry, tensor), b = saved("b", entry, tensor);
    return memcmp(a.data, b.data, (size_t)array_bytes(a)) == 0;
}

TEST(each_update_runs_in_its_period_and_resumes_exactly) {
    write_experiment();
    Watcher watcher = {0};
    ck_assert_int_eq(train("a", "seed=0", &watcher), RUN_FINISHED);
    ck_assert_double_lt(watcher.pupil_loss, 0.2);
    ck_assert_double_eq(array_get(saved("a", "optimizer", "step"), 0), 60);
    ck_assert_double_eq(array_get(saved("a", "pupil_optimizer", "step"), 0), 30);

    ck_assert_int_eq(train("b", "seed=0", &(Watcher){.stop_at = 7}), RUN_STOPPED);
    ck_assert_int_eq(train("b", "seed=0", &(Watcher){0}), RUN_FINISHED);
    ck_assert(same_in_both("model", "1.weight") && same_in_both("pupil", "1.weight"));
    ck_assert(same_in_both("pupil_optimizer", "1.weight.exp_avg"));
}

TEST(an_update_moves_its_own_model_alone_and_patterns_reach_that_by_its_name) {
    write_experiment();
    ck_assert_int_eq(train("a", "seed=0", &(Watcher){0}), RUN_FINISHED);
    ck_assert_int_eq(train("b", "freeze=[pupil.1.weight]", &(Watcher){0}), RUN_FINISHED);
    ck_assert(same_in_both("model", "1.weight") && !same_in_both("pupil", "1.weight"));
}
