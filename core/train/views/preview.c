// Loads one batch, and augments it.
#include "core/train/views/preview.h"

#include "core/train/task/feed.h"
#include "core/train/views/pictures.h"

static Loader *open_loader(Arena *arena, const Dataset *dataset, uint64_t seed, int count,
                           Error *error) {
    SplitId id = dataset->splits[SPLIT_VAL] ? SPLIT_VAL : SPLIT_TEST;
    if (!dataset->splits[SPLIT_TRAIN])
        return loader_for_evaluation(arena, dataset->splits[id], count, 0, error);
    return loader_for_training(arena, dataset,
                               (LoaderOptions){count, .shuffle = true, .seed = seed}, error);
}

bool preview_samples(Arena *arena, const Dataset *dataset, Device *device, uint64_t seed, int count,
                     Image *sheet, Error *error) {
    Loader *loader = open_loader(arena, dataset, seed, count, error);
    const Batch *batch = loader ? loader_next(loader, error) : NULL;
    if (!batch) return false;
    const Feed *feed = feed_new(arena, &dataset->signature, batch->size);
    const Clock *clock = clock_new(arena, seed);
    Graph *graph = graph_new(arena);
    const SampleField *target = signature_find(&dataset->signature, "target");
    Augmenter fields = feed_fields(feed, &dataset->signature, graph);
    fields.counter = k_read(graph, clock->counter);
    fields.class_count = target ? target->num_classes : 0;
    if (dataset->splits[SPLIT_TRAIN]) pipeline_augment(&dataset->pipeline, &fields);
    Tensor shown[2];
    int group = 1 + field_is_pictorial(target);
    for (int i = 0; i < group; i++) {
        int index = signature_index(&dataset->signature, i ? "target" : "input");
        shown[i] = picture_of(&dataset->signature.fields[index], fields.fields[index]);
    }
    Variable *output = k_output(store_new(arena, 0), "pictures", pictures_interleave(shown, group));

    Plan *plan = plan_compile(arena, device, graph, error);
    Array pictures;
    if (!plan || !feed_upload(feed, device, batch, error) ||
        !clock_set(clock, device, 0, 0, 0, error) || !plan_run(plan, error) ||
        !device_fetch(device, arena, output, &pictures, error))
        return false;
    *sheet = pictures_sheet(arena, pictures, group);
    return true;
}
