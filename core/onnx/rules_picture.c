// A loader's resizing and cropping, for pictures of any size. Sizes are int64 pairs of [height,
// width].
#include "core/onnx/rules.h"

static const char *size_of(Builder *builder, const char *x) {
    const char *size = EMIT(builder, "Shape", x);
    set_int(builder, "start", 2);
    return size;
}

static const char *join(Builder *builder, const char *first, const char *second) {
    const char *joined = EMIT(builder, "Concat", first, second);
    set_int(builder, "axis", 0);
    return joined;
}

// Each side is at least what it is if the other one just fits, rounded down.
static const char *covering_size(Builder *builder, const char *x, const int *size) {
    const char *own = size_of(builder, x),
               *other = EMIT(builder, "Gather", own, constant_ints(builder, SHAPE(1, 0)));
    const char *scaled = EMIT(builder, "Mul", own, constant_ints(builder, SHAPE(size[1], size[0])));
    return EMIT(builder, "Max", EMIT(builder, "Div", scaled, other),
                constant_ints(builder, SHAPE(size[0], size[1])));
}

static const char *resize(Builder *builder, const char *x, FrameStep step) {
    const char *size = step.type == FRAME_COVER
                           ? covering_size(builder, x, step.size)
                           : constant_ints(builder, SHAPE(step.size[0], step.size[1]));
    const char *kept = EMIT(builder, "Shape", x);
    set_int(builder, "end", 2);
    const char *y = EMIT(builder, "Resize", x, NULL, NULL, join(builder, kept, size));
    set_string(builder, "mode", step.bicubic ? "cubic" : "linear");
    set_float(builder, "cubic_coeff_a", -0.5);
    set_int(builder, "antialias", 1);
    set_int(builder, "exclude_outside", 1);
    return y;
}

// Negative padding cuts. Half of what is too much rounds to even, and of what is lacking, down.
static const char *center_crop(Builder *builder, const char *x, const int *size) {
    const char *lacking =
        EMIT(builder, "Sub", constant_ints(builder, SHAPE(size[0], size[1])), size_of(builder, x));
    const char *half =
        EMIT(builder, "Mul", emit_cast(builder, lacking, DTYPE_F32), constant_float(builder, 0.5));
    const char *cuts = EMIT(builder, "Less", half, constant_float(builder, 0));
    const char *before = emit_cast(
        builder, EMIT(builder, "Where", cuts, EMIT(builder, "Round", half), half), DTYPE_I64);
    const char *none = constant_ints(builder, SHAPE(0, 0));
    const char *after = join(builder, none, EMIT(builder, "Sub", lacking, before));
    return EMIT(builder, "Pad", x, join(builder, join(builder, none, before), after));
}

static const char *lower_frame(Builder *builder, const char *type) {
    const Framing *framing = builder->node->attributes;
    const char *x =
        EMIT(builder, "Transpose", emit_cast(builder, input_name(builder, 0), DTYPE_F32));
    set_ints(builder, "perm", SHAPE(0, 3, 1, 2));
    for (const FrameStep *step = framing->steps; step < framing->steps + framing->count; step++)
        x = step->type == FRAME_CENTER_CROP ? center_crop(builder, x, step->size)
                                            : resize(builder, x, *step);
    return EMIT(builder, "Clip", EMIT(builder, "Round", x), constant_float(builder, 0),
                constant_float(builder, 255));
}

const Rule picture_rules[] = {
    {&op_frame, lower_frame},
    {0},
};
