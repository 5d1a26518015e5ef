// Runs each instruction by its op's reference kernel.
#include "backends/reference/reference.h"

#include "core/base/system.h"
#include "core/compile/backend.h"

static bool open_reference(Arena *arena, DeviceOptions options, OpenedBackend *opened,
                           Error *error) {
    *opened = (OpenedBackend){.description = "reference", .threads = 1};
    return true;
}

static bool supports(void *self, Tensor node, DType dtype) {
    return node->op->reference != NULL;
}

static void *prepare(void *self, Arena *arena, Schedule schedule, Error *error) {
    return arena; // there is nothing to prepare, and NULL would mean failure
}

static bool run(void *self, void *prepared, Schedule schedule, Timeline *timeline, Error *error) {
    for (int i = 0; i < schedule.count; i++) {
        const Instruction *instruction = &schedule.items[i];
        double began = timeline ? system_seconds() : 0;
        instruction->op->reference(instruction->attributes, instruction->views,
                                   instruction_results(instruction));
        if (timeline)
            PUSH(timeline->arena, &timeline->spans,
                 (Span){instruction, ALL_THREADS, 1, began, system_seconds()});
    }
    return true;
}

const Backend reference_backend = {
    .name = "reference",
    .filter_order = {0, 1, 2, 3},
    .has_host_memory = true,
    .open = open_reference,
    .alloc = host_alloc,
    .free = host_free,
    .upload = host_copy,
    .download = host_copy,
    .supports = supports,
    .prepare = prepare,
    .run = run,
};
