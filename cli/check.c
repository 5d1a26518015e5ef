// kiln check: a dry run that reports the data, the layers and the planned memory.
#include "cli/check_lr.h"
#include "cli/data_text.h"
#include "cli/display/table.h"
#include "cli/output.h"
#include "cli/processes/sweep.h"
#include "cli/subject.h"
#include "cli/train.h"
#include "core/base/log.h"
#include "core/train/diagram/diagram.h"
#include "core/train/trainer.h"

#include <stdio.h>
#include <strings.h>

static json_t *describe_data(const Dataset *dataset) {
    json_t *fields = json_array();
    for (int i = 0; i < dataset->signature.count; i++) {
        const SampleField *field = &dataset->signature.fields[i];
        json_array_append_new(
            fields,
            json_pack("{s:o, s:s, s:o, s:o}", "field", json_from_text(field->name), "dtype",
                      dtype_name(field->dtype), "shape", json_from_shape(field->shape), "classes",
                      field->num_classes ? json_integer(field->num_classes) : json_null()));
    }
    return json_pack("{s:o, s:o}", "samples", samples_to_json(dataset), "fields", fields);
}

static void add_layers(json_t *rows, const Task *task) {
    for (int m = 0; m < task->models.count; m++) {
        const Model *model = task->models.items[m];
        for (int i = 0; i < model->table.count; i++) {
            LayerRow row = model->table.items[i];
            json_array_append_new(rows,
                                  json_pack("{s:o, s:s, s:o, s:I, s:I}", "layer",
                                            json_from_text(row.path[0]               ? row.path
                                                           : task->is_one_of_several ? task->mode
                                                                                     : model->name),
                                            "type", row.type, "output", json_from_shape(row.output),
                                            "parameters", (json_int_t)row.parameters, "flops",
                                            (json_int_t)row.flops));
        }
    }
}

static json_t *describe_layers(const Setup *setup) {
    json_t *rows = json_array();
    for (int i = 0; i < setup->modes.count; i++)
        add_layers(rows, setup->modes.items[i].task);
    return rows;
}

static json_t *describe_phases(const Setup *setup) {
    json_t *rows = json_array();
    for (int i = 0; i < setup->timetable->spans.count && setup->task->mode; i++) {
        PhaseSpan span = setup->timetable->spans.items[i];
        StringList modes = {0};
        for (int j = 0; j < span.phase->turns.count; j++)
            PUSH(setup->arena, &modes, setup->modes.items[span.phase->turns.items[j]].task->mode);
        json_array_append_new(
            rows,
            json_pack("{s:o, s:s, s:I, s:I}", "phase",
                      json_from_text(span.phase->instance ? span.phase->instance->name : "all"),
                      "modes", str_join(setup->arena, modes, ", "), "steps",
                      (json_int_t)(span.end - span.start), "steps_per_epoch",
                      (json_int_t)span.steps_per_epoch));
    }
    return rows;
}

static json_t *describe_plan(const Setup *setup) {
    json_int_t parameters = 0, trainable = 0, flops = 0;
    for (int m = 0; m < setup->task->models.count; m++) {
        const Model *model = setup->task->models.items[m];
        flops += model->table.items[0].flops;
        for (int i = 0; i < model->store->variables.count; i++) {
            const Variable *variable = model->store->variables.items[i];
            int64_t count = variable->role == VARIABLE_PARAMETER ? shape_count(variable->shape) : 0;
            parameters += count;
            trainable += variable->frozen ? 0 : count;
        }
    }
    return json_pack("{s:s, s:s, s:I, s:I, s:I, s:I, s:I, s:b, s:I, s:I}", "task",
                     setup->task->type->component.name, "device", device_description(setup->device),
                     "parameters", parameters, "trainable_parameters", trainable,
                     "forward_flops_per_batch", flops, "batch_size",
                     (json_int_t)setup->settings->batch_size, "micro_batch_size",
                     (json_int_t)setup->program->choice.micro_batch_size, "recompute",
                     setup->program->choice.recompute, "steps_per_epoch",
                     (json_int_t)setup->timetable->spans.items[setup->timetable->spans.count - 1]
                         .steps_per_epoch,
                     "total_steps", (json_int_t)setup->progress.total_steps);
}

static json_t *describe_memory(const MemoryPlan *plan) {
    json_t *bytes = json_object();
    for (int i = 0; i < MEMORY_PARTS; i++)
        json_object_set_new(bytes, plan->parts[i].name, json_integer(plan->parts[i].bytes));
    json_object_set_new(bytes, "total", json_integer(plan->total));
    json_object_set_new(bytes, "required", json_integer(plan->required));
    json_object_set_new(bytes, "limit", json_integer(plan->limit));
    return bytes;
}

static void print_report(Arena *arena, json_t *plan, json_t *data, json_t *layers, json_t *memory) {
    print_table(arena, json_object_get(data, "fields"));
    puts("\nsamples");
    print_pairs(arena, json_object_get(data, "samples"));
    puts("");
    print_table(arena, layers);
    puts("");
    print_pairs(arena, plan);
    puts("\nplanned memory");
    json_t *sizes = json_own(arena, json_object()), *bytes;
    const char *part;
    json_object_foreach(memory, part, bytes) {
        // By its key, it would read as the size of the file.
        const char *label = str_equal(part, "checkpoint") ? "saving buffer" : part;
        if (json_integer_value(bytes))
            json_object_set_new(sizes, label,
                                json_string(bytes_text(json_integer_value(bytes)).text));
    }
    print_pairs(arena, sizes);
}

typedef const char *Drawer(Arena *arena, const Diagram *diagram);

static Drawer *drawer_for(const char *path, Error *error) {
    const char *extension = strrchr(path, '.');
    if (extension && !strcasecmp(extension, ".svg")) return diagram_svg;
    if (extension && (!strcasecmp(extension, ".dot") || !strcasecmp(extension, ".gv")))
        return diagram_dot;
    fail(error, ERROR_CONFIG, "--diagram %s: the name must end in .svg or .dot", path);
    error_hint(error, "Graphviz makes other formats of the latter: dot -Tpng -O model.dot");
    return NULL;
}

static bool draw(const Invocation *call, const Setup *setup, const char *typed, Error *error) {
    Arena *arena = call->arena;
    const char *path = path_expand(arena, typed);
    const char *drawing = drawer_for(typed, error)(arena, diagram_of(arena, setup->modes));
    if (!output_prepare(call, NULL, path, error) ||
        !file_write(path, drawing, strlen(drawing), error))
        return false;
    log_info("wrote %s", path);
    return true;
}

static void describe(const Invocation *call, const Setup *setup) {
    Arena *arena = call->arena;
    json_t *report = json_own(arena, describe_plan(setup));
    json_t *data = json_own(arena, describe_data(setup->dataset));
    json_t *layers = json_own(arena, describe_layers(setup));
    json_t *memory = json_own(arena, describe_memory(&setup->memory));
    json_t *phases = json_own(arena, describe_phases(setup));
    if (!option_given(call, "json")) {
        print_report(arena, report, data, layers, memory);
        if (json_array_size(phases)) puts("");
        if (json_array_size(phases)) print_table(arena, phases);
        return;
    }
    json_object_set(report, "data", data);
    json_object_set(report, "layers", layers);
    json_object_set(report, "memory", memory);
    if (json_array_size(phases)) json_object_set(report, "phases", phases);
    print_json(arena, report);
}

static bool run(Invocation *call, Error *error) {
    static const char *const of_one_run[] = {"diagram", "lr-range", NULL}, *const of_test[] = {
                                                                               "steps", NULL};
    Arena *arena = call->arena;
    const char *drawing = option_value(call, "diagram");
    bool tests_lr = option_given(call, "lr-range");
    ConfigRequest request;
    RangeTest test;
    if (!call_experiment(call, true, &request, error) ||
        !refuse_run_as_experiment(call, &request, error) ||
        (drawing && !drawer_for(drawing, error)) ||
        !(tests_lr ? check_lr_options(call, &test, error)
                   : refuse_options(call, of_test, "--lr-range is not given", error)))
        return false;
    if (call_sweeps(call, &request))
        return refuse_options(call, of_one_run, "this is a sweep", error) &&
               sweep_check(call, &request, error);
    Launch launch = {.config = launch_config(arena, call->registry, &request, error)};
    const Setup *setup = launch.config ? check_launch(arena, call, &launch, error) : NULL;
    if (!setup || (drawing && !draw(call, setup, drawing, error))) return false;
    if (tests_lr) return check_lr(call, setup, &test, error);
    describe(call, setup);
    return true;
}

const Command check_command = {
    "check",
    "EXPERIMENT [OVERRIDE...] [-m] [--diagram FILE] [--lr-range[=LOW:HIGH]]",
    "dry run: the data, the layers with their shapes, and the planned memory",
    "It makes every check that `kiln train` makes before its first step, and starts no run.\n"
    "It also tests the gradients of plugins' ops.\n"
    "Shapes and FLOPs are those of the forward pass on one batch. With -m it checks and lists a "
    "sweep's jobs.\n"
    "\n"
    "--lr-range trains for some steps from the run's first weights while the rate rises, plots "
    "the\n"
    "loss, and suggests a rate. It writes no run folder.\n"
    "\n"
    "  kiln check classification/fashion_cnn --diagram model.svg\n"
    "  kiln check classification/fashion_cnn --lr-range=1e-5:1 --steps 300\n",
    .options = {{"diagram", "FILE", "draw the model, as .svg or as Graphviz's .dot"},
                {"lr-range", "LOW:HIGH", "test the learning rates from 1e-6 to 10, or these",
                 .optional = true},
                {"steps", "COUNT", "the steps of that test; 150 unless given"},
                MULTIRUN_OPTION,
                TRUST_OPTION,
                CONFIG_DIR_OPTION,
                CONFIG_NAME_OPTION,
                JSON_OPTION},
    .most_words = 1,
    .takes_overrides = true,
    .run = run,
};
