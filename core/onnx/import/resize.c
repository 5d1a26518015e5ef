// ONNX's Resize: by the fast kernel where that does the same, and else by a matrix for each axis.
#include "core/onnx/import/call.h"

enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, PYTORCH_HALF_PIXEL, SYMMETRIC, ALIGN_CORNERS, ASYMMETRIC, FOR_NEAREST, CROP };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };
enum { MOST_WEIGHTS = 1 << 26, LONGEST_SIDE = 1 << 20 };

typedef struct {
    int mode, coordinates, rounding;
    bool antialias, excludes_outside;
    double cubic, outside;
} Method;

typedef struct {
    int64_t from, to;
    double scale;
    double start, end; // of a crop, as shares
} Stretch;

static Method method_of(const Call *call) {
    Method method = {
        choice_attribute(call, "mode", CHOICES("nearest", "linear", "cubic")),
        choice_attribute(call, "coordinate_transformation_mode",
                         CHOICES("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric",
                                 "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                 "tf_crop_and_resize")),
        choice_attribute(call, "nearest_mode",
                         CHOICES("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")),
        int_attribute(call, "antialias", 0),
        int_attribute(call, "exclude_outside", 0),
        float_attribute(call, "cubic_coeff_a", -0.75),
        float_attribute(call, "extrapolation_value", 0)};
    choice_attribute(call, "keep_aspect_ratio_policy", CHOICES("stretch"));
    if (call->opset < 11) {
        method.coordinates = ASYMMETRIC;
        method.rounding = FLOOR;
    }
    return method;
}

// Where an entry of the result lies among those of the input. Runtimes do this in float32, which
// decides the nearest.
static float source_of(Method method, Stretch stretch, int64_t index) {
    float at = (float)index, scale = (float)stretch.scale, last = (float)(stretch.from - 1);
    float length = scale * (float)stretch.from, centred = (at + 0.5F) / scale - 0.5F;
    switch (method.coordinates) {
    case PYTORCH_HALF_PIXEL: return stretch.to > 1 ? centred : 0;
    case SYMMETRIC: return centred + (float)stretch.from / 2 * (1 - (float)stretch.to / length);
    // As in PyTorch and ONNX Runtime. ONNX's reference divides by the length before it is rounded.
    case ALIGN_CORNERS: return stretch.to > 1 ? at * last / (float)(stretch.to - 1) : 0;
    case ASYMMETRIC: return at / scale;
    case FOR_NEAREST: return (at + 0.5F) / scale;
    case CROP: {
        double share = stretch.to > 1 ? at / (length - 1) : 0.5;
        return (float)((stretch.start + share * (stretch.end - stretch.start)) * last);
    }
    default: return centred;
    }
}

static double nearest_to(Method method, double source) {
    switch (method.rounding) {
    case PREFER_FLOOR: return ceil(source - 0.5);
    case PREFER_CEIL: return floor(source + 0.5);
    case FLOOR: return floor(source);
    default: return ceil(source);
    }
}

// The cubic one is that of Keys (1981).
static double weight_at(Method method, double distance) {
    double a = method.cubic, d = fabs(distance);
    if (method.mode != CUBIC) return fmax(1 - d, 0);
    return d < 1   ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? a * (((d - 5) * d + 8) * d - 4)
                   : 0;
}

// Returns false if the entry lies outside a crop.
static bool fill_row(Method method, Stretch stretch, int64_t index, float *row) {
    double source = source_of(method, stretch, index), last = (double)(stretch.from - 1), total = 0;
    if (method.coordinates == CROP && !(source >= 0 && source <= last)) return false;
    if (method.mode == NEAREST) source = nearest_to(method, source);
    double width = method.antialias && method.mode != NEAREST ? fmax(1 / stretch.scale, 1) : 1;
    source = fmin(fmax(source, -2 * width), last + 2 * width);
    for (int64_t at = (int64_t)floor(source - 2 * width); (double)at <= source + 2 * width; at++) {
        int64_t inside = min_i64(max_i64(at, 0), stretch.from - 1);
        if (method.excludes_outside && at != inside) continue;
        double weight = weight_at(method, ((double)at - source) / width);
        row[inside] += (float)weight;
        total += weight;
    }
    for (int64_t at = 0; at < stretch.from; at++)
        row[at] /= (float)total;
    return true;
}

static Tensor resize_axis(const Call *call, Method method, Stretch stretch, Tensor x, int axis) {
    Graph *graph = x->graph;
    Shape shape = SHAPE(stretch.to, stretch.from);
    if (stretch.to < 1 || stretch.to > LONGEST_SIDE || shape_count(shape) > MOST_WEIGHTS)
        return graph_fail(graph, "it cannot resize %lld entries to %lld", (long long)stretch.from,
                          (long long)stretch.to);
    Array matrix = {DTYPE_F32, shape, new_table(call, shape_count(shape))};
    Array outside = {DTYPE_F32, SHAPE(stretch.to), new_table(call, stretch.to)};
    if (!matrix.data || !outside.data) return graph->poison;
    for (int64_t i = 0; i < stretch.to; i++)
        if (!fill_row(method, stretch, i, (float *)matrix.data + i * stretch.from))
            array_set(outside, i, method.outside);
    Tensor bias = method.coordinates == CROP ? k_literal(graph, outside) : NULL;
    return k_transpose(k_linear(k_transpose(x, axis, -1), k_literal(graph, matrix), bias), axis,
                       -1);
}

// NULL unless it is one of PyTorch's plain resizings of images.
static Tensor resize_as_pytorch(Method method, const Stretch *stretches, bool has_scales,
                                Tensor x) {
    Resizing resizing = {.bilinear = method.mode == LINEAR, method.coordinates == ALIGN_CORNERS};
    bool fits =
        x->shape.rank == 4 && stretches[0].scale == 1 && stretches[1].scale == 1 &&
        (method.mode == NEAREST ? method.coordinates == ASYMMETRIC && method.rounding == FLOOR
                                : resizing.bilinear && method.coordinates <= ALIGN_CORNERS);
    for (int i = 0; fits && i < 2; i++) {
        Stretch own = stretches[2 + i];
        bool is_whole = own.scale == floor(own.scale);
        fits = own.to > 1 && own.to <= NN_MAX_SIZE && !(method.antialias && own.scale < 1) &&
               (is_whole || (resizing.bilinear && !has_scales));
        resizing.size[i] = (int)own.to;
        resizing.scale[i] = has_scales ? own.scale : 0;
    }
    return fits ? k_resize(x, resizing) : NULL;
}

static Tensor resize(Call *call) {
    Tensor x = input(call, 0);
    Method method = method_of(call);
    FloatList scales = given_floats(call, NULL, call->opset < 11 ? 1 : 2),
              sizes = given_floats(call, NULL, 3);
    FloatList crop = method.coordinates == CROP ? known_input(call, 1) : (FloatList){0};
    Axes axes = attribute(call, "axes") ? given_axes(call, -1, x->shape.rank) : k_axes_from(x, 0);
    if ((sizes.count ? sizes : scales).count != axes.count ||
        (crop.count && crop.count != 2 * axes.count))
        return graph_fail(call->graph, "it needs a size or a scale for each axis");
    Stretch stretches[MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        stretches[axis] = (Stretch){k_dim(x, axis), k_dim(x, axis), 1, 0, 1};
    for (int i = 0; i < axes.count; i++) {
        Stretch *own = &stretches[axes.items[i]];
        own->start = crop.count ? crop.items[i] : 0;
        own->end = crop.count ? crop.items[axes.count + i] : 1;
        own->scale = sizes.count ? sizes.items[i] / (double)own->from : scales.items[i];
        double size = sizes.count ? sizes.items[i] : (float)(own->scale * (double)own->from);
        own->to = (int64_t)fmin(fmax(size, 0), INT32_MAX);
    }
    Tensor fast = resize_as_pytorch(method, stretches, !sizes.count, x);
    for (int axis = 0, rank = x->shape.rank; !fast && axis < rank; axis++)
        if (stretches[axis].scale != 1 || stretches[axis].start != 0 || stretches[axis].end != 1)
            x = resize_axis(call, method, stretches[axis], x, axis);
    return fast ? fast : x;
}

const Translation resize_translations[] = {
    {"Resize", resize},
    {0},
};
