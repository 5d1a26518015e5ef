// Finds the height, width and length in a model's input, and the sizes to try them at.
#include "core/train/export/sizes.h"

enum { SHORT_SEQUENCE = 16, SMALL_SIDE = 256, MOST_STEPS = 24 };

// That of the module's first input; a scalar's if the model does not take `shape`.
static Shape module_input(const Network *network, Shape shape) {
    Arena *arena = arena_new();
    OnnxGraph model = {graph_new(arena)};
    network_build(network, shape, &model);
    bool is_built = !failed(&model.graph->error) && model.inputs.count;
    Shape found = is_built ? model.inputs.items[0].tensor->shape : (Shape){0};
    arena_free(arena);
    return found;
}

static int64_t other_length(int64_t length) {
    return length >= 4 ? length / 2 : length + 1;
}

// 0 if the input has no such axis. Time follows the batch, unless the model is of 1-d convolutions.
static int dim_of(const Network *network, AxisKind axis) {
    const SampleField *field = network->inputs.fields;
    Shape shape = shape_prepend(2, field->shape);
    if (axis != AXIS_SEQUENCE) {
        bool channels_last = field->is_image
                                 ? network->takes_raw
                                 : field->dtype == DTYPE_U8 && shape.dims[3] < shape.dims[1];
        return shape.rank == 4 ? (axis == AXIS_HEIGHT ? 2 : 3) - channels_last : 0;
    }
    if (shape.rank != 3) return shape.rank == 2 && field->dtype == DTYPE_I32;
    Shape along_first = shape, along_last = shape;
    along_first.dims[1] = other_length(shape.dims[1]);
    along_last.dims[2] = other_length(shape.dims[2]);
    return !module_input(network, along_first).rank && module_input(network, along_last).rank ? 2
                                                                                              : 1;
}

// A layer's input grows about in proportion to the model's. What is left is reported as a misfit.
static Shape reach(const Network *network, Shape shape, IntList wanted) {
    Shape usual = shape, first = module_input(network, shape), got = first;
    if (first.rank != wanted.count) return shape;
    for (AxisKind axis = AXIS_HEIGHT; axis < AXIS_COUNT; axis++) {
        int dim = dim_of(network, axis);
        if (!dim || dim >= first.rank || (first.rank != shape.rank && axis != AXIS_SEQUENCE))
            continue;
        double ratio = (double)usual.dims[dim] / (double)first.dims[dim];
        for (int step = 0; step < MOST_STEPS && got.rank && got.dims[dim] != wanted.items[dim];
             step++) {
            double change = (double)(wanted.items[dim] - got.dims[dim]) * ratio;
            shape.dims[dim] =
                max_i64(1, shape.dims[dim] + (int64_t)copysign(fmax(1, fabs(change)), change));
            got = module_input(network, shape);
        }
        if (network->starts_model) shape.dims[dim] = wanted.items[dim];
    }
    return shape;
}

// Pictures of this size are not resampled, which runtimes round differently.
static int64_t framed_side(const Framing *framing, AxisKind axis) {
    return framing->count ? framing->steps[0].size[axis == AXIS_WIDTH] : 0;
}

// Twice a side is as divisible as the side. The third size shows a graph that depends on a
// remainder, but a module inside a model cannot know the remainders of that one's input.
static OnnxAxis describe_axis(const Network *network, AxisKind kind, int64_t size, int64_t usual) {
    const SampleField *field = network->inputs.fields;
    OnnxAxis axis = {axis_names[kind], {size, 2 * size, size + 1}};
    int64_t small = usual <= SMALL_SIDE ? min_i64(size, usual) : size;
    if (kind == AXIS_SEQUENCE) {
        int64_t shorter = min_i64(size, SHORT_SEQUENCE);
        bool is_tokens = field->dtype == DTYPE_I32;
        axis =
            (OnnxAxis){axis.name,
                       {size, is_tokens ? size - 1 : other_length(size), is_tokens ? 0 : size - 1},
                       .trials = {shorter, max_i64(shorter / 2 + 1, 1), 1}};
        for (int i = 1; i < COUNT_OF(axis.sizes); i++)
            if (axis.sizes[i] == 1) axis.sizes[i] = i == 1 ? size + 1 : 0;
    } else if (network->takes_raw && field->framing) {
        int64_t side = framed_side(field->framing, kind), any = kind == AXIS_HEIGHT ? 300 : 400;
        axis = (OnnxAxis){axis.name, {any, any + 1}, .trials = {side, side, side}};
    } else {
        axis.trials[0] = small;
        axis.trials[1] = kind == AXIS_HEIGHT ? 2 * small : small;
        axis.trials[2] = kind == AXIS_WIDTH ? 2 * small : small;
    }
    if (!network->starts_model) axis.sizes[2] = 0;
    return axis;
}

static bool is_usually_dynamic(const Network *network, AxisKind axis, int64_t size) {
    const Task *task = network->trained->task;
    if (axis != AXIS_SEQUENCE) return network->takes_raw && network->inputs.fields[0].framing;
    return (task->type->any_length || task->models.items[0]->predicts_next) && size > 2;
}

bool sizes_choose(const Network *network, IntList wanted, Sizing *sizing, OnnxExport *export,
                  Error *error) {
    const Task *task = network->trained->task;
    const ExportSettings *settings = &task->settings->export;
    Shape usual = shape_prepend(2, network->inputs.fields[0].shape);
    *sizing = (Sizing){usual};
    for (AxisKind axis = AXIS_HEIGHT; axis <= AXIS_WIDTH; axis++) {
        const Framing *framing = network->takes_raw ? network->inputs.fields[0].framing : NULL;
        if (framing && framing->count)
            sizing->shape.dims[dim_of(network, axis)] = framed_side(framing, axis);
    }
    if (wanted.count) sizing->shape = reach(network, sizing->shape, wanted);
    sizing->shape.dims[0] = wanted.count ? wanted.items[0] : 1;
    if (export_wish(settings, AXIS_BATCH) != WISH_FIXED)
        PUSH(task->arena, &export->axes, (OnnxAxis){axis_names[AXIS_BATCH], {2, 3}});

    for (AxisKind kind = AXIS_HEIGHT; kind < AXIS_COUNT; kind++) {
        AxisWish wish = export_wish(settings, kind);
        if (wish == WISH_FIXED ||
            (wish == WISH_USUAL && !is_usually_dynamic(network, kind, sizing->shape.dims[1])))
            continue;
        int dim = dim_of(network, kind);
        if (!dim || sizing->shape.dims[dim] == 1) {
            if (wish != WISH_DYNAMIC) continue;
            return instance_fail(task->root, "export.dynamic_axes", error,
                                 "the model's input, %s for each sample, has no %s that could vary",
                                 shape_text(shape_tail(sizing->shape)).text, axis_names[kind]);
        }
        OnnxAxis axis = describe_axis(network, kind, sizing->shape.dims[dim], usual.dims[dim]);
        axis.optional = wish != WISH_DYNAMIC;
        Shape own = network->starts_model ? (Shape){0} : module_input(network, sizing->shape);
        if (own.rank == usual.rank) axis.size_in_file = own.dims[dim];
        sizing->dims[export->axes.count] = dim;
        PUSH(task->arena, &export->axes, axis);
    }
    return true;
}
