// Runs a cuDNN graph one operation at a time, on floats. All tensors have rank 4.
#include "core/base/system.h"
#include "tests/cuda/stand_in/dnn.h"

#include <math.h>

typedef struct {
    Arena *arena;
    const Execution *execution;
    struct {
        int64_t id;
        View floats;
    } known[MOST_TENSORS];
    int known_count;
} Machine;

static View view_of(const Descriptor *tensor) {
    cudnnDataType_t type = GET(tensor, TENSOR_DATA_TYPE, cudnnDataType_t);
    View view = {NULL,
                 type == CUDNN_DATA_BFLOAT16 ? DTYPE_BF16
                 : type == CUDNN_DATA_HALF   ? DTYPE_F16
                                             : DTYPE_F32,
                 {4}};
    REQUIRE(setting_of(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS).count == 4,
            "a tensor's rank is not 4");
    memcpy(view.shape.dims, &GET(tensor, TENSOR_DIMENSIONS, int64_t), 4 * sizeof(int64_t));
    memcpy(view.strides, &GET(tensor, TENSOR_STRIDES, int64_t), 4 * sizeof(int64_t));
    return view;
}

static int slot_of(const Machine *machine, const Descriptor *tensor) {
    for (int i = 0; i < machine->execution->count; i++)
        if (machine->execution->ids[i] == GET(tensor, TENSOR_UNIQUE_ID, int64_t)) return i;
    violation("a tensor has no address, and no operation gives it");
}

static View stored(const Machine *machine, const Descriptor *tensor) {
    View view = view_of(tensor);
    view.data = machine->execution->addresses[slot_of(machine, tensor)];
    REQUIRE((uintptr_t)view.data % (uintptr_t)GET(tensor, TENSOR_BYTE_ALIGNMENT, int64_t) == 0,
            "a tensor is less aligned than it says");
    return view;
}

static const Descriptor *tensor_at(const Descriptor *operation, cudnnBackendAttributeName_t name) {
    return *(Descriptor *const *)values_of(operation, name);
}

static View input(Machine *machine, const Descriptor *operation, cudnnBackendAttributeName_t name) {
    const Descriptor *tensor = tensor_at(operation, name);
    for (int i = 0; i < machine->known_count; i++)
        if (machine->known[i].id == GET(tensor, TENSOR_UNIQUE_ID, int64_t))
            return machine->known[i].floats;
    if (GET(tensor, TENSOR_IS_BY_VALUE, bool))
        return (View){(void *)&machine->execution->scalars[slot_of(machine, tensor)], DTYPE_F32,
                      SHAPE(1, 1, 1, 1)};
    return floats_from(machine->arena, stored(machine, tensor));
}

static View blank(Machine *machine, const Descriptor *operation, cudnnBackendAttributeName_t name) {
    return floats_from(machine->arena, view_of(tensor_at(operation, name)));
}

// A virtual tensor is rounded to its type too.
static void give(Machine *machine, const Descriptor *operation, cudnnBackendAttributeName_t name,
                 View floats) {
    const Descriptor *tensor = tensor_at(operation, name);
    int64_t count = view_span(&floats);
    if (machine->execution->is_erratic)
        *(float *)floats.data *= 1 + 1e-6F * (float)fmod(system_seconds() * 1e6, 8);
    void *narrow = NEW_ARRAY(machine->arena, float, count);
    dtype_convert(narrow, view_of(tensor).dtype, floats.data, DTYPE_F32, count);
    dtype_convert(floats.data, DTYPE_F32, narrow, view_of(tensor).dtype, count);
    machine->known[machine->known_count].id = GET(tensor, TENSOR_UNIQUE_ID, int64_t);
    machine->known[machine->known_count++].floats = floats;
    if (!GET(tensor, TENSOR_IS_VIRTUAL, bool)) floats_to(stored(machine, tensor), &floats);
}

// The element of a smaller tensor that goes with an index of `whole`: neighbours share one.
static float *at(const View *view, Shape whole, Index index) {
    float *element = view->data;
    for (int axis = 0; axis < 4; axis++) {
        int64_t size = view->shape.dims[axis], i = index.at[axis];
        element += (size == whole.dims[axis] ? i
                    : size == 1              ? 0
                                             : i / (whole.dims[axis] / size)) *
                   view->strides[axis];
    }
    return element;
}

static float apply(cudnnPointwiseMode_t mode, float x, float b, float t) {
    switch (mode) {
    case CUDNN_POINTWISE_IDENTITY: return x;
    case CUDNN_POINTWISE_ADD: return x + b;
    case CUDNN_POINTWISE_SUB: return x - b;
    case CUDNN_POINTWISE_MUL: return x * b;
    case CUDNN_POINTWISE_DIV: return x / b;
    case CUDNN_POINTWISE_EXP: return expf(x);
    case CUDNN_POINTWISE_LOG: return logf(x);
    case CUDNN_POINTWISE_CMP_GE: return x >= b;
    case CUDNN_POINTWISE_BINARY_SELECT: return t != 0 ? x : b;
    default: violation("it lacks the pointwise mode %d", mode);
    }
}

static void pointwise(Machine *machine, const Descriptor *operation) {
    static const cudnnBackendAttributeName_t names[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                                        CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                                        CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    const Descriptor *formula = GET(operation, OPERATION_POINTWISE_PW_DESCRIPTOR, Descriptor *);
    cudnnPointwiseMode_t mode = GET(formula, POINTWISE_MODE, cudnnPointwiseMode_t);
    int64_t axis = mode == CUDNN_POINTWISE_GEN_INDEX ? GET(formula, POINTWISE_AXIS, int64_t) : -1;
    View x[3], y = blank(machine, operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    for (int i = 0; i < 3; i++)
        x[i] = setting_of(operation, names[i]).count ? input(machine, operation, names[i]) : y;
    FOR_INDEX(index, y.shape) {
        *at(&y, y.shape, index) =
            axis >= 0 ? (float)index.at[axis]
                      : apply(mode, *at(&x[0], y.shape, index), *at(&x[1], y.shape, index),
                              *at(&x[2], y.shape, index));
    }
    give(machine, operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
}

static void reduction(Machine *machine, const Descriptor *operation) {
    bool is_max = GET(GET(operation, OPERATION_REDUCTION_DESC, Descriptor *), REDUCTION_OPERATOR,
                      int) == CUDNN_REDUCE_TENSOR_MAX;
    View x = input(machine, operation, CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
    View y = blank(machine, operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
    view_fill(&y, is_max ? -INFINITY : 0);
    FOR_INDEX(index, x.shape) {
        float *total = at(&y, x.shape, index), value = *at(&x, x.shape, index);
        *total = is_max ? fmaxf(*total, value) : *total + value;
    }
    give(machine, operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y);
}

static void matmul(Machine *machine, const Descriptor *operation) {
    View a = input(machine, operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    View b = input(machine, operation, CUDNN_ATTR_OPERATION_MATMUL_BDESC);
    View c = blank(machine, operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC);
    int64_t depth = a.shape.dims[3], *dims = c.shape.dims;
    REQUIRE(depth == b.shape.dims[2] && dims[2] == a.shape.dims[2] && dims[3] == b.shape.dims[3],
            "the matrices do not fit");
    FOR_INDEX(index, c.shape) {
        const int64_t *i = index.at;
        const float *row = at(&a, SHAPE(dims[0], dims[1], dims[2], depth), AT(i[0], i[1], i[2]));
        const float *column =
            at(&b, SHAPE(dims[0], dims[1], depth, dims[3]), AT(i[0], i[1], 0, i[3]));
        double sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += (double)row[k * a.strides[3]] * column[k * b.strides[2]];
        *at(&c, c.shape, index) = (float)sum;
    }
    give(machine, operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC, c);
}

// The same memory, by other strides.
static void reshape(Machine *machine, const Descriptor *operation) {
    View x = input(machine, operation, CUDNN_ATTR_OPERATION_RESHAPE_XDESC);
    View y = blank(machine, operation, CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
    REQUIRE(view_span(&x) == view_span(&y), "a reshape changes the size");
    memcpy(y.data, x.data, (size_t)view_span(&x) * sizeof(float));
    give(machine, operation, CUDNN_ATTR_OPERATION_RESHAPE_YDESC, y);
}

enum { X, W, Y };

typedef struct {
    cudnnBackendDescriptorType_t type;
    int computed;
    cudnnBackendAttributeName_t tensors[3], geometry;
} Direction;

#define NAME(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name

static const Direction *direction_of(const Descriptor *operation) {
    static const Direction directions[] = {
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
         Y,
         {NAME(FORWARD_X), NAME(FORWARD_W), NAME(FORWARD_Y)},
         NAME(FORWARD_CONV_DESC)},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
         X,
         {NAME(BWD_DATA_DX), NAME(BWD_DATA_W), NAME(BWD_DATA_DY)},
         NAME(BWD_DATA_CONV_DESC)},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
         W,
         {NAME(BWD_FILTER_X), NAME(BWD_FILTER_DW), NAME(BWD_FILTER_DY)},
         NAME(BWD_FILTER_CONV_DESC)},
    };
    for (int i = 0; i < COUNT_OF(directions); i++)
        if (directions[i].type == operation->type) return &directions[i];
    return NULL;
}

typedef struct {
    const int64_t *before, *after, *strides, *dilations;
} Geometry;

static Geometry geometry_of(const Descriptor *operation) {
    const Descriptor *conv = tensor_at(operation, direction_of(operation)->geometry);
    REQUIRE(GET(conv, CONVOLUTION_CONV_MODE, int) == CUDNN_CROSS_CORRELATION,
            "the filter would be flipped");
    return (Geometry){&GET(conv, CONVOLUTION_PRE_PADDINGS, int64_t),
                      &GET(conv, CONVOLUTION_POST_PADDINGS, int64_t),
                      &GET(conv, CONVOLUTION_FILTER_STRIDES, int64_t),
                      &GET(conv, CONVOLUTION_DILATIONS, int64_t)};
}

bool operation_fits(const Descriptor *operation) {
    const Direction *direction = direction_of(operation);
    if (!direction) return true;
    Geometry g = geometry_of(operation);
    View t[3];
    for (int i = 0; i < 3; i++) {
        t[i] = view_of(tensor_at(operation, direction->tensors[i]));
        REQUIRE(t[i].dtype == t[X].dtype && t[i].strides[1] == 1,
                "a convolution's tensors differ in type or layout");
    }
    for (int axis = 0; axis < 2; axis++) {
        int64_t room = t[X].shape.dims[2 + axis] + g.before[axis] + g.after[axis] -
                       (t[W].shape.dims[2 + axis] - 1) * g.dilations[axis] - 1;
        if (t[Y].shape.dims[2 + axis] != room / g.strides[axis] + 1) return false;
    }
    return true;
}

static void convolution(Machine *machine, const Descriptor *operation) {
    const Direction *direction = direction_of(operation);
    Geometry g = geometry_of(operation);
    View t[3];
    for (int i = 0; i < 3; i++) {
        t[i] =
            (i == direction->computed ? blank : input)(machine, operation, direction->tensors[i]);
        if (machine->execution->is_tf32) floats_to_tf32(&t[i]);
    }
    const int64_t *image = t[X].shape.dims, *filter = t[W].shape.dims;
    int64_t group_outputs = filter[0] / (image[1] / filter[1]);
    FOR_INDEX(output, t[Y].shape) {
        float *y = at(&t[Y], t[Y].shape, output);
        int64_t k = output.at[1], first = k / group_outputs * filter[1];
        for (int64_t tap = 0; tap < filter[2] * filter[3]; tap++) {
            int64_t r = tap / filter[3],
                    row = output.at[2] * g.strides[0] + r * g.dilations[0] - g.before[0];
            int64_t s = tap % filter[3],
                    column = output.at[3] * g.strides[1] + s * g.dilations[1] - g.before[1];
            if (row < 0 || row >= image[2] || column < 0 || column >= image[3]) continue;
            float *x = (float *)t[X].data + output.at[0] * t[X].strides[0] + first +
                       row * t[X].strides[2] + column * t[X].strides[3];
            float *w = (float *)t[W].data + k * t[W].strides[0] + r * t[W].strides[2] +
                       s * t[W].strides[3];
            for (int64_t c = 0; c < filter[1]; c++) {
                if (direction->computed == Y) *y += x[c] * w[c];
                if (direction->computed == X) x[c] += *y * w[c];
                if (direction->computed == W) w[c] += *y * x[c];
            }
        }
    }
    give(machine, operation, direction->tensors[direction->computed], t[direction->computed]);
}

void execute(void *execution) {
    Machine machine = {arena_new(), execution};
    int64_t bytes = machine.execution->workspace_bytes;
    if (bytes) memset(reach(machine.execution->workspace, bytes), 0xff, (size_t)bytes);
    Setting operations = setting_of(machine.execution->graph, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    for (int64_t i = 0; i < operations.count; i++) {
        const Descriptor *operation = ((Descriptor *const *)operations.values)[i];
        switch (operation->type) {
        case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: pointwise(&machine, operation); break;
        case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: reduction(&machine, operation); break;
        case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: matmul(&machine, operation); break;
        case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR: reshape(&machine, operation); break;
        default:
            REQUIRE(direction_of(operation), "it lacks the operation %d", operation->type);
            convolution(&machine, operation);
        }
    }
    arena_free(machine.arena);
}
