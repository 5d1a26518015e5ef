// Fuzzes overrides, one on each line: their grammar, their sweeps, and how they merge.
#include "core/config/override.h"
#include "core/config/sweep.h"
#include "core/registry/schema.h"
#include "core/train/settings/settings.h"
#include "tests/fuzz/fuzzer.h"

static const BuiltinFile configs[] = {
    {"configs/default.yaml", "seed: 0\n"},
    {"experiments/main.yaml",
     "defaults: [_self_, {size: small}]\n"
     "lr: 0.1\nexperiment_name: a${lr}\nlist: [1, {b: 2}]\nalias: ${list}\n"
     "optimizer: {sgd: {momentum: 0.9}}\nmodel: ???\n"},
    {"configs/size/small.yaml", "width: 1\n"},
    {"configs/size/large.yaml", "# @package _global_\ndefaults: [{depth: deep}]\nlr: 2\n"},
    {"configs/size/depth/deep.yaml", "layers: [1, 2]\n"},
    {0},
};

static bool compose_job(Arena *arena, const ConfigRequest *request, const Schema *schema,
                        Error *error) {
    Composition composition;
    return compose(arena, request, schema, &composition, error) &&
           resolve(arena, composition.context, NULL, error);
}

bool fuzz_overrides(Arena *arena, Bytes input, Error *error) {
    ConfigRequest request = {.experiment = "main", .builtins = configs, .occasion.now = 1};
    for (char *rest = input_text(arena, input); rest;)
        PUSH(arena, &request.overrides, str_copy(arena, strsep(&rest, "\n")));
    const Schema *schema = schema_new(arena, fuzzer_registry(), &settings_record);
    compose_job(arena, &request, NULL, &(Error){0});

    ConfigRequest rough = request;
    rough.outline = true;
    Composition outline;
    SweepJobList jobs = {0};
    if (!compose(arena, &rough, schema, &outline, error)) return false;
    sweep_expand(arena, &request, &outline, (SweepOptions){SWEEP_RANDOM, 2}, &(SweepJobList){0},
                 &(Error){0});
    return sweep_expand(arena, &request, &outline, (SweepOptions){SWEEP_GRID}, &jobs, error) &&
           compose_job(arena, &jobs.items[jobs.count - 1].request, schema, error);
}
