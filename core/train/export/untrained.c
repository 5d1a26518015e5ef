// Stands in for the data, and the checkpoint, that a config lacks.
#include "core/train/export/untrained.h"

#include "core/base/log.h"
#include "core/models/family.h"
#include "core/train/export/network.h"
#include "core/train/setup/setup.h"

// Models that others publish have their usual sizes. `port` may be NULL.
static Task *open_on(Arena *arena, const Config *config, const ExportPort *port, Error *error) {
    const Instance *model = settings_of(config)->model;
    const Family *family = family_of(model->type);
    bool writes_text = family->positions_field;
    SampleField input = {"input", writes_text ? DTYPE_I32 : DTYPE_F32, family->input};
    Model sizes = {.output_size = family->classes, .predicts_next = writes_text};
    if (!instance_has(model, "vocab_size")) sizes.vocabulary_size = family->tokens;
    if (port && port->dtype && str_starts_with(port->dtype, "int")) input.dtype = DTYPE_I32;
    if (port && port->shape.count) {
        input.shape.rank = port->shape.count - 1;
        memcpy(input.shape.dims, port->shape.items + 1, (size_t)input.shape.rank * sizeof(int64_t));
    } else if (!input.shape.rank) {
        fail(error, ERROR_CONFIG, "the config has no data to tell the shape of the model's input");
        error_hint(error, "add --checkpoint RUN, or 'export.inputs=[{shape:[1,3,224,224]}]'");
        return NULL;
    }
    if (input.dtype == DTYPE_I32) sizes.sequence_length = input.shape.dims[0];
    if (input.shape.rank == 3 && !sizes.output_size) sizes.output_shape = input.shape;
    return task_open_bare(arena, config, input, sizes, error);
}

// `export.inputs` describes the model's input, and so do those of a module that starts the model.
// Whether one does shows only in a model that is built on them.
static Task *open_alone(Arena *arena, const Config *config, Error *error) {
    const ExportSettings *export = &settings_of(config)->export;
    if (!settings_of(config)->model) {
        fail(error, ERROR_CONFIG, "the config names no model");
        error_hint(error, "add --checkpoint RUN, which has one");
        return NULL;
    }
    if (export->inputs.count) return open_on(arena, config, export->inputs.items[0]->self, error);
    Error *wrong_layer = NEW(arena, Error);
    for (int i = 0; i < export->modules.count; i++) {
        const ExportModule *module = export->modules.items[i]->self;
        if (module->source_onnx || !module->inputs.count) continue;
        const ExportPort *port = module->inputs.items[0]->self;
        if (!module->input_layer && port->shape.count) return open_on(arena, config, port, error);
        Task *task = open_on(arena, config, port, NEW(arena, Error));
        Network network;
        if (task &&
            network_open(&(Trained){arena, .config = config, .task = task}, module,
                         export->modules.items[i], &network, wrong_layer) &&
            network.starts_model)
            return task;
    }
    if (!failed(wrong_layer)) return open_on(arena, config, NULL, error);
    *error = *wrong_layer;
    return NULL;
}

const Trained *untrained_open(Arena *arena, const Registry *registry, Backends backends,
                              const Config *config, Error *error) {
    const Settings *settings = settings_of(config);
    Setup *setup = NEW(arena, Setup);
    if (settings->dataset || settings->nodes.count) {
        setup = setup_open_task(arena, registry, backends, config, error);
        if (!setup && error->kind == ERROR_DATA)
            error_hint(error,
                       "--checkpoint RUN needs no data, nor does dataset=null with export.inputs");
    } else {
        *setup = (Setup){arena, config, settings, .task = open_alone(arena, config, error)};
        if (setup->task)
            setup->device =
                device_for(arena, backends, config->settings, (EarlierDevice){0}, error);
    }
    if (!setup || !setup->device || !setup_first_weights(setup, error)) return NULL;
    const char *source = settings->load_checkpoint_path;
    if (!source)
        log_warning("the weights are random%s: no run or --checkpoint gives any",
                    settings->load_parts.count ? " outside load_parts" : "");
    Checkpoint *stand_in = NEW(arena, Checkpoint);
    stand_in->path = source ? source : "";
    return arena_copy(arena, &(Trained){arena, stand_in, config, setup->task, setup->device},
                      sizeof(Trained));
}
