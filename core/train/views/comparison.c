// Builds and runs the plan that pictures a batch.
#include "core/train/views/comparison.h"

#include "core/train/views/pictures.h"

struct Comparison {
    Device *device;
    Clock *clock;
    Feed *feed;
    Variable *pictures;
    Plan *plan;
};

bool comparison_suits(const Task *task) {
    return task->inputs.fields[0].shape.rank == 3 && field_is_pictorial(task_shown_field(task));
}

static Tensor picture_at(const TaskPass *pass, const SampleField *field, const char *key) {
    Tensor x = container_get(&pass->container, key);
    return picture_of(field, task_denormalize(field, x));
}

Comparison *comparison_new(Arena *arena, const Task *task, Device *device, int64_t batch_size,
                           bool averaged, Error *error) {
    Comparison *comparison = NEW(arena, Comparison);
    *comparison =
        (Comparison){device, clock_new(arena, 0), feed_new(arena, task->signature, batch_size)};
    Graph *graph = graph_new(arena);
    TaskPass pass = feed_pass(comparison->feed, comparison->clock, task, graph, false, NULL);
    Tensor mask = container_find(&pass.container, "target");
    task_prepare(&pass);
    task_forward(&pass, NULL);
    task_postprocess(&pass, true);

    const SampleField *shown = task_shown_field(task);
    Tensor pictures[3] = {picture_at(&pass, &task->inputs.fields[0], "input")};
    int count = 1;
    if (shown != task->output_field)
        pictures[count++] = picture_of(shown, mask);
    else if (container_find(&pass.container, "target") != container_find(&pass.container, "input"))
        pictures[count++] = picture_at(&pass, shown, "target");
    pictures[count++] = picture_of(shown, container_get(&pass.container, POST_PROCESSED "pred"));
    comparison->pictures =
        k_output(store_new(arena, 0), "pictures", pictures_interleave(pictures, count));
    if (averaged) task_read_average(task, graph);
    comparison->plan = plan_compile(arena, device, graph, error);
    return comparison->plan ? comparison : NULL;
}

bool comparison_run(Comparison *comparison, Arena *arena, const Batch *batch, int64_t first,
                    Array *pictures, Error *error) {
    Device *device = comparison->device;
    return feed_upload(comparison->feed, device, batch, error) &&
           clock_set(comparison->clock, device, 0, 0, first, error) &&
           plan_run(comparison->plan, error) &&
           device_fetch(device, arena, comparison->pictures, pictures, error);
}
