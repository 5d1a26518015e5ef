// Prints the calls of the kernels in images.cuh.
#include "backends/cuda/module/kernel.h"

#include <inttypes.h>

const char *source_images(Draft *draft, Operand operand) {
    const int64_t *dims = operand.view.shape.dims;
    return str_format(draft->body.arena,
                      "Images<%s>{%s, %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "}",
                      source_type(operand.view.dtype), draft_pointer(draft, operand), dims[0],
                      dims[1], dims[2], dims[3]);
}

const char *source_window(Draft *draft, int64_t taps, int stride, int dilation, int padding) {
    return str_format(draft->body.arena, "Window{%" PRId64 ", %d, %d, %d}", taps, stride, dilation,
                      padding);
}

// Starts a call whose first arguments are `i` and that many of the instruction's operands.
static void open_call(Draft *draft, const char *function, int images) {
    text_printf(&draft->body, "%s(i", function);
    for (int i = 0; i < images; i++)
        text_printf(&draft->body, ", %s", source_images(draft, routine_operand(draft->routine, i)));
}

static bool end_for_result(Draft *draft) {
    draft_end_for_each(draft, shape_count(instruction_results(draft->routine->instruction)->shape));
    return true;
}

// The channels that a thread takes at once.
static int pooling_lanes(const Routine *routine) {
    int lanes = 8;
    for (int i = 0; i < operand_count(routine->instruction); i++) {
        Operand x = routine_operand(routine, i);
        while (x.view.shape.dims[1] % lanes || x.alignment % (lanes * dtype_size(x.view.dtype)))
            lanes /= 2;
    }
    return lanes;
}

static bool add_pooling(Routine *routine, const char *function, const Pooling *pooling) {
    Draft draft = draft_begin(routine);
    int lanes = pooling_lanes(routine);
    open_call(&draft, str_format(routine->scratch, "%s<%d>", function, lanes), 3);
    for (int axis = 0; axis < 2; axis++)
        text_printf(&draft.body, ", %s",
                    source_window(&draft, pooling->kernel[axis], pooling->stride[axis],
                                  pooling->dilation[axis], pooling->padding[axis]));
    text_append(&draft.body, ");");
    draft_end_for_each(&draft,
                       shape_count(instruction_results(routine->instruction)->shape) / lanes);
    return true;
}

bool lower_max_pool(Routine *routine) {
    return add_pooling(routine, "max_pool", routine->instruction->attributes);
}

bool lower_max_pool_grad(Routine *routine) {
    return add_pooling(routine, "max_pool_grad",
                       &ATTRIBUTES(routine->instruction, PoolGradient).pooling);
}

// The map along one axis, as the arrays startsA and tapsA, with a row for each entry of the result.
static void print_taps(Draft *draft, const Instruction *instruction, int axis) {
    Arena *arena = draft->body.arena;
    const Resample *resample = instruction->attributes;
    bool back = resample->transposed;
    int64_t inputs = instruction->views[back].shape.dims[2 + axis];
    int64_t outputs = instruction->views[!back].shape.dims[2 + axis],
            count = back ? inputs : outputs;
    StringList *rows = NEW_ARRAY(arena, StringList, count);
    for (int64_t output = 0; output < outputs; output++) {
        Taps taps = resample_taps(resample, axis, inputs, outputs, output);
        for (int64_t input = taps.first; input < taps.first + taps.count; input++)
            PUSH(arena, &rows[back ? input : output],
                 str_format(arena, "{%" PRId64 ", %#.9gF}, ", back ? output : input,
                            input == taps.first ? taps.first_weight : taps.weight));
    }
    text_printf(&draft->body, "static const int starts%d[] = {0", axis);
    for (int64_t row = 0, total = 0; row < count; row++)
        text_printf(&draft->body, ", %" PRId64, total += rows[row].count);
    text_printf(&draft->body, "};\nstatic const Tap taps%d[] = {", axis);
    for (int64_t row = 0; row < count; row++)
        text_append(&draft->body, str_join(arena, rows[row], ""));
    text_append(&draft->body, "{}};\n");
}

bool lower_resample(Routine *routine) {
    Draft draft = draft_begin(routine);
    for (int axis = 0; axis < 2; axis++)
        print_taps(&draft, routine->instruction, axis);
    open_call(&draft, "resample", 2);
    text_append(&draft.body, ", Taps{starts0, taps0}, Taps{starts1, taps1});");
    return end_for_result(&draft);
}

bool lower_warp(Routine *routine) {
    static const char *const paddings[] = {
        [PAD_CONSTANT] = "PAD_CONSTANT", [PAD_EDGE] = "PAD_EDGE", [PAD_REFLECT] = "PAD_REFLECT"};
    const Warp *warp = routine->instruction->attributes;
    Draft draft = draft_begin(routine);
    const char *pointers[3];
    for (int i = 0; i < COUNT_OF(pointers); i++)
        pointers[i] = draft_pointer(&draft, routine_operand(routine, i));
    const View *images = &routine->instruction->views[0];
    int32_t label;
    dtype_convert(&label, DTYPE_I32, &warp->fill, DTYPE_F64, 1);
    ShortText number = source_float(warp->fill);
    text_printf(
        &draft.body,
        "%s[i] = Warp<%s>{%s, %s, %" PRId64 ", %" PRId64 ", %" PRId64 ", %s, %s}.%s(i);",
        pointers[2], source_type(images->dtype), pointers[0], pointers[1], images->shape.dims[1],
        images->shape.dims[2], images->shape.dims[3], paddings[warp->pad_mode],
        images->dtype == DTYPE_I32 ? str_format(routine->scratch, "%d", label) : number.text,
        warp->bilinear ? "bilinear" : "nearest");
    return end_for_result(&draft);
}
