// Convolutions on cuDNN. Each direction computes one of an image, a filter and a response from the
// other two.
#include "backends/cuda/module/dnn.h"
#include "backends/cuda/module/kernel.h"
#include "core/base/log.h"

enum { IMAGE, FILTER, RESPONSE, ROLES };

// More would take the room of activations, and other engines do with less.
#define MOST_WORKSPACE_BYTES (INT64_C(4) << 30)

typedef struct {
    const Op *op;
    int slots[ROLES];   // among the instruction's operands
    const char *method; // of `Convolution` in images.cuh
    cudnnBackendDescriptorType_t operation;
    cudnnBackendAttributeName_t tensors[ROLES], geometry, alpha, beta;
} Direction;

#define NAMES(part, image, filter, response)                 \
    {CUDNN_ATTR_OPERATION_CONVOLUTION_##part##_##image,      \
     CUDNN_ATTR_OPERATION_CONVOLUTION_##part##_##filter,     \
     CUDNN_ATTR_OPERATION_CONVOLUTION_##part##_##response},  \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##part##_CONV_DESC, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##part##_ALPHA,     \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##part##_BETA

static const Direction directions[] = {
    {&op_conv,
     {0, 1, 3},
     "forward",
     CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     NAMES(FORWARD, X, W, Y)},
    {&op_conv_transpose,
     {3, 1, 0},
     "transposed",
     CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     NAMES(BWD_DATA, DX, W, DY)},
    {&op_conv_filter_grad,
     {0, 2, 1},
     "filter_gradient",
     CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     NAMES(BWD_FILTER, X, DW, DY)},
};

static const Direction *direction_of(const Instruction *instruction) {
    const Direction *direction = directions;
    while (direction->op != instruction->op)
        direction++;
    return direction;
}

// A FilterGradient starts with one too.
static const Convolution *geometry_of(const Instruction *instruction) {
    return instruction->attributes;
}

static void build(DnnGraph *graph, const void *instruction) {
    const Direction *direction = direction_of(instruction);
    const Convolution *conv = geometry_of(instruction);
    Descriptor geometry =
        DESCRIBE(graph, CONVOLUTION, DATA_TYPE(CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT),
                 ATTRIBUTE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, int, CUDNN_CROSS_CORRELATION),
                 INTEGERS(CONVOLUTION_SPATIAL_DIMS, 2),
                 INTEGERS(CONVOLUTION_PRE_PADDINGS, conv->pad_before[0], conv->pad_before[1]),
                 INTEGERS(CONVOLUTION_POST_PADDINGS, conv->pad_after[0], conv->pad_after[1]),
                 INTEGERS(CONVOLUTION_DILATIONS, conv->dilation[0], conv->dilation[1]),
                 INTEGERS(CONVOLUTION_FILTER_STRIDES, conv->stride[0], conv->stride[1]));
    Descriptor tensors[ROLES];
    for (int role = 0; role < ROLES; role++)
        tensors[role] = dnn_operand(graph, role).descriptor;
    Attribute attributes[] = {
        {direction->tensors[IMAGE], CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &tensors[IMAGE]},
        {direction->tensors[FILTER], CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &tensors[FILTER]},
        {direction->tensors[RESPONSE], CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &tensors[RESPONSE]},
        {direction->geometry, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &geometry},
        {direction->alpha, CUDNN_TYPE_FLOAT, 1, &(float){1}},
        {direction->beta, CUDNN_TYPE_FLOAT, 1, &(float){0}},
        {0},
    };
    dnn_add_operation(graph, dnn_describe(graph, direction->operation, attributes));
}

// cuDNN tells the layout by the strides, even those of axes of size 1.
static Operand channels_last(Routine *routine, Operand x) {
    static const int order[] = {0, 2, 3, 1};
    Operand dense = x;
    strides_dense(x.view.shape, order, dense.view.strides);
    return strides_equal(x.view.shape, x.view.strides, dense.view.strides)
               ? dense
               : routine_copy(routine, x, x.view.dtype, order);
}

static void add_own_kernel(Routine *routine, const Operand *operands) {
    const Instruction *instruction = routine->instruction;
    const Convolution *conv = geometry_of(instruction);
    const View *filter = &operands[FILTER].view;
    Draft draft = draft_begin(routine);
    text_printf(&draft.body, "Convolution<%s>{", source_type(filter->dtype));
    for (int role = 0; role < ROLES; role++)
        text_printf(&draft.body, "%s, ", source_images(&draft, operands[role]));
    for (int axis = 0; axis < 2; axis++)
        text_printf(&draft.body, "%s, ",
                    source_window(&draft, filter->shape.dims[2 + axis], conv->stride[axis],
                                  conv->dilation[axis], conv->pad_before[axis]));
    text_printf(&draft.body, "%d}.%s(i);", (int)filter->shape.dims[0] / conv->groups,
                direction_of(instruction)->method);
    draft_end_for_each(&draft, shape_count(instruction_results(instruction)->shape));
}

bool lower_convolution(Routine *routine) {
    const Instruction *instruction = routine->instruction;
    const Convolution *conv = geometry_of(instruction);
    Operand operands[ROLES];
    for (int role = 0; role < ROLES; role++)
        operands[role] = channels_last(
            routine, routine_operand(routine, direction_of(instruction)->slots[role]));
    Text key = {.arena = routine->scratch};
    text_append(&key, instruction->op->name);
    for (int axis = 0; axis < 2; axis++)
        text_printf(&key, " %d %d %d %d", conv->stride[axis], conv->dilation[axis],
                    conv->pad_before[axis], conv->pad_after[axis]);
    const char *refusal;
    DnnRequest request = {key.data, build, instruction, {operands, ROLES}, MOST_WORKSPACE_BYTES};
    if (dnn_add_part(routine, request, &refusal)) return true;
    if (gpu_is_news(routine->gpu, "refused convolution"))
        log_warning(
            "cuDNN refuses the %s of %s with a filter of %s, so a slower kernel of kiln's runs: %s",
            instruction->op->name, shape_text(operands[IMAGE].view.shape).text,
            shape_text(operands[FILTER].view.shape).text, refusal);
    add_own_kernel(routine, operands);
    return true;
}
