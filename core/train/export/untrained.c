// Stands in for the data, and the checkpoint, that a config lacks.
#include "core/train/export/untrained.h"

#include "core/base/log.h"
#include "core/models/decoder.h"
#include "core/train/export/fields.h"
#include "core/train/trainer_state.h"

enum { IMAGENET_SIDE = 224, IMAGENET_CLASSES = 1000, GPT2_VOCABULARY = 50257, USUAL_LENGTH = 1024 };

// `export.inputs`, else that of the first module made from the model. NULL if there is none.
static const ExportPort *described_input(const ExportSettings *export) {
    InstanceList ports = export->inputs;
    for (int i = 0; i < export->modules.count && !ports.count; i++) {
        const ExportModule *module = export->modules.items[i]->self;
        if (!module->source_onnx) ports = module->inputs;
    }
    return ports.count ? ports.items[0]->self : NULL;
}

// Models that others publish have their usual sizes.
static Task *open_alone(Arena *arena, const Config *config, Error *error) {
    static const char *for_imagenet[] = {"resnet", "vgg", "vit"};
    const Settings *settings = settings_of(config);
    if (!settings->model) {
        fail(error, ERROR_CONFIG, "the config names no model");
        error_hint(error, "add --checkpoint RUN, which has one");
        return NULL;
    }
    const char *type = settings->model->component->name;
    SampleField input = {"input"};
    Model sizes = {0};
    if (strings_contain((StringList){for_imagenet, COUNT_OF(for_imagenet)}, type)) {
        input.shape = SHAPE(3, IMAGENET_SIDE, IMAGENET_SIDE);
        sizes.output_size = IMAGENET_CLASSES;
    } else if (decoder_type(settings->model)) {
        input = (SampleField){"input", DTYPE_I32, SHAPE(USUAL_LENGTH)};
        sizes.predicts_next = true;
        if (str_equal(type, "gpt2") && !instance_has(settings->model, "vocab_size"))
            sizes.vocabulary_size = GPT2_VOCABULARY;
    }
    const ExportPort *port = described_input(&settings->export);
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
    if (!setup || !setup->device || !trainer_first_weights(setup, error)) return NULL;
    const char *source = settings->load_checkpoint_path;
    if (!source)
        log_warning("the weights are random%s: no run or --checkpoint gives any",
                    settings->load_parts.count ? " outside load_parts" : "");
    Checkpoint *stand_in = NEW(arena, Checkpoint);
    stand_in->path = source ? source : "";
    return arena_copy(arena, &(Trained){arena, stand_in, config, setup->task, setup->device},
                      sizeof(Trained));
}
