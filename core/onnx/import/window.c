// ONNX's convolutions and pooling, along one to three axes. The fast kernels have two.
#include "core/onnx/import/call.h"

enum { MOST_AXES = 3, FIRST_AXIS = 2, MOST_TAPS = 1024 };
enum { PAD_AS_GIVEN, PAD_NOTHING, PAD_MORE_AFTER, PAD_MORE_BEFORE };

typedef struct {
    int kernel, stride, dilation, before, after;
    int extra; // of a transposed convolution's output
} Slide;

typedef struct {
    int count;
    Slide along[MOST_AXES];
} Window;

static int64_t span(Slide slide) {
    return (int64_t)(slide.kernel - 1) * slide.dilation + 1;
}

static int in_range(const Call *call, int64_t value, int least) {
    if (value >= least && value <= NN_MAX_SIZE) return (int)value;
    graph_fail(call->graph, "its window has a size, stride or padding of %lld", (long long)value);
    return least;
}

// A transposed convolution that should give more than it can has that as extra output.
static void share_padding(const Call *call, Slide *slide, int64_t total, bool more_after) {
    slide->extra = in_range(call, slide->extra + max_i64(-total, 0), 0);
    int whole = in_range(call, max_i64(total, 0), 0);
    slide->before = more_after ? whole / 2 : whole - whole / 2;
    slide->after = whole - slide->before;
}

static Window window_of(const Call *call, Tensor x, Tensor filter, bool is_transposed) {
    Window window = {x->shape.rank - FIRST_AXIS};
    if (window.count < 1 || window.count > MOST_AXES) {
        graph_fail(call->graph, "it needs one to three axes behind the channels, and has %s",
                   shape_text(x->shape).text);
        return (Window){1, {{1, 1, 1}}};
    }
    int mode =
        choice_attribute(call, "auto_pad", CHOICES("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"));
    IntList pads = given_ints(call, "pads", -1), sizes = given_ints(call, "output_shape", -1);
    for (int i = 0; i < window.count; i++) {
        int64_t size = k_dim(x, FIRST_AXIS + i);
        Slide *slide = &window.along[i];
        *slide = (Slide){in_range(call,
                                  filter ? k_dim(filter, FIRST_AXIS + i)
                                         : int_at(given_ints(call, "kernel_shape", -1), i, 0),
                                  1),
                         in_range(call, int_at(given_ints(call, "strides", -1), i, 1), 1),
                         in_range(call, int_at(given_ints(call, "dilations", -1), i, 1), 1),
                         in_range(call, int_at(pads, i, 0), 0),
                         in_range(call, int_at(pads, window.count + i, 0), 0),
                         in_range(call, int_at(given_ints(call, "output_padding", -1), i, 0), 0)};
        int64_t full = (size - 1) * slide->stride + span(*slide) + slide->extra;
        int64_t covered = (ceil_div(size, slide->stride) - 1) * slide->stride + span(*slide);
        if (sizes.count >= window.count)
            share_padding(call, slide, full - sizes.items[sizes.count - window.count + i],
                          mode == PAD_MORE_AFTER);
        else if (mode >= PAD_MORE_AFTER)
            share_padding(call, slide,
                          is_transposed ? full - size * slide->stride : max_i64(covered - size, 0),
                          mode == PAD_MORE_AFTER);
    }
    return window;
}

static const Slide no_slide = {1, 1, 1};

static Tensor convolve_plane(Tensor x, Tensor filter, Tensor bias, const Slide *slides, int groups,
                             bool is_transposed) {
    Convolution conv = {.groups = groups};
    for (int i = 0; i < 2; i++) {
        conv.stride[i] = slides[i].stride;
        conv.dilation[i] = slides[i].dilation;
        conv.pad_before[i] = slides[i].before;
        conv.pad_after[i] = slides[i].after;
        conv.output_padding[i] = slides[i].extra;
    }
    return (is_transposed ? k_conv_transpose2d : k_conv2d)(x, filter, bias, conv);
}

// A sum over the taps along the depth, each a convolution with the depth among the samples. The
// transposed one has zeros between its entries, and its taps in reverse.
static Tensor convolve_volume(Tensor x, Tensor filter, Tensor bias, const Slide *slides, int groups,
                              bool is_transposed) {
    Slide depth = slides[0];
    if (depth.kernel > MOST_TAPS) return graph_fail(x->graph, "its window is too large");
    Tensor zero = k_scalar(x->graph, 0), sum = NULL;
    int64_t before = depth.before, after = depth.after, stride = depth.stride;
    x = k_transpose(x, 1, 2);
    if (is_transposed) {
        x = k_flatten(k_pad(k_unsqueeze(x, 2), 2, 0, stride - 1, zero), 1, 2);
        before = span(depth) - 1 - before;
        after = span(depth) - stride - after + depth.extra;
        stride = 1;
    }
    x = k_pad(x, 1, before, after, zero);
    int64_t count = (k_dim(x, 1) - span(depth) + stride) / stride;
    for (int tap = 0; tap < depth.kernel; tap++) {
        Tensor planes =
            k_flatten(k_take_every(x, 1, (int64_t)tap * depth.dilation, count, stride), 0, 1);
        Tensor own = k_squeeze(k_slice(filter, 2, is_transposed ? -1 - tap : tap, 1), 2);
        Tensor y =
            convolve_plane(planes, own, tap ? NULL : bias, slides + 1, groups, is_transposed);
        sum = sum ? k_add(sum, y) : y;
    }
    return sum ? k_transpose(k_unflatten(sum, 0, SHAPE(-1, count)), 1, 2) : x;
}

static Tensor convolve(const Call *call, bool is_transposed) {
    Tensor x = input(call, 0), filter = input(call, 1), bias = optional_input(call, 2);
    Window window = window_of(call, x, filter, is_transposed);
    int groups = in_range(call, int_attribute(call, "group", 1), 1);
    if (window.count > 1)
        return (window.count == 2 ? convolve_plane : convolve_volume)(x, filter, bias, window.along,
                                                                      groups, is_transposed);
    return k_squeeze(convolve_plane(k_unsqueeze(x, 2), k_unsqueeze(filter, 2), bias,
                                    (Slide[]){no_slide, window.along[0]}, groups, is_transposed),
                     2);
}

static Tensor convolution(Call *call) {
    return convolve(call, false);
}

static Tensor transposed_convolution(Call *call) {
    return convolve(call, true);
}

// By a fast kernel, which takes what PyTorch's pooling does; else NULL.
static Tensor pool_as_pytorch(const Call *call, Tensor x, Window window, bool is_max) {
    Pooling pooling = {.ceil_mode = int_attribute(call, "ceil_mode", 0),
                       .count_include_pad = int_attribute(call, "count_include_pad", 0)};
    if (window.count == MOST_AXES || wants_output(call, 1)) return NULL;
    for (int i = 0; i < 2; i++) {
        Slide slide = i + window.count < 2 ? no_slide : window.along[i + window.count - 2];
        if (slide.before != slide.after || 2 * slide.before > slide.kernel ||
            (!is_max && slide.dilation > 1))
            return NULL;
        pooling.kernel[i] = slide.kernel;
        pooling.stride[i] = slide.stride;
        pooling.padding[i] = slide.before;
        pooling.dilation[i] = slide.dilation;
    }
    Tensor y =
        (is_max ? k_max_pool2d : k_avg_pool2d)(window.count == 1 ? k_unsqueeze(x, 2) : x, pooling);
    return window.count == 1 ? k_squeeze(y, 2) : y;
}

// What each tap of the window meets along one axis. The padding is `inner`, and what rounding up
// adds behind it is `outer`.
static TensorList taps_of(const Call *call, Tensor x, int axis, Slide slide, double inner,
                          double outer) {
    int64_t size = k_dim(x, axis), room = size + slide.before + slide.after - span(slide);
    int64_t last =
        (room + (int_attribute(call, "ceil_mode", 0) ? slide.stride - 1 : 0)) / slide.stride;
    if (last * slide.stride > room && last * slide.stride >= size + slide.before) last--;
    if (room < 0 || slide.kernel > MOST_TAPS) graph_fail(call->graph, "its window is too large");
    x = k_pad(x, axis, slide.before, slide.after, k_scalar(call->graph, inner));
    x = k_pad(x, axis, 0, max_i64(last * slide.stride - room, 0), k_scalar(call->graph, outer));
    TensorList taps = {0};
    do {
        PUSH(call->graph->arena, &taps,
             k_take_every(x, axis, (int64_t)taps.count * slide.dilation, last + 1, slide.stride));
    } while (taps.count < slide.kernel && !call_failed(call));
    return taps;
}

// The place of each element in the whole tensor; by storage_order 1, with the last axis slowest.
static Tensor places_in(const Call *call, Tensor x) {
    Tensor place = k_scalar(call->graph, 0);
    for (int i = 0; i < x->shape.rank; i++) {
        int axis =
            i >= FIRST_AXIS && int_attribute(call, "storage_order", 0) ? x->shape.rank + 1 - i : i;
        place = k_add(k_mul_scalar(place, (double)k_dim(x, axis)), k_iota_like(x, axis));
    }
    return place;
}

static Tensor max_pool(Call *call) {
    Tensor x = input(call, 0);
    Window window = window_of(call, x, NULL, false);
    Tensor fast = pool_as_pytorch(call, x, window, true);
    if (fast) return fast;
    if (wants_output(call, 1) && shape_count(x->shape) > 1 << 24)
        return graph_fail(call->graph, "it gives places among more than 2^24 entries");
    Tensor place = places_in(call, x);
    for (int i = window.count - 1; i >= 0; i--) {
        TensorList taps = taps_of(call, x, FIRST_AXIS + i, window.along[i], -INFINITY, -INFINITY);
        TensorList places = taps_of(call, place, FIRST_AXIS + i, window.along[i], 0, 0);
        x = taps.items[0];
        place = places.items[0];
        for (int tap = 1; tap < places.count; tap++) {
            Tensor wins = k_less(x, taps.items[tap]);
            x = k_where(wins, taps.items[tap], x);
            place = k_where(wins, places.items[tap], place);
        }
    }
    set_output(call, 1, place);
    if (wants_output(call, 1)) call->outputs[1].type = DTYPE_I64;
    return x;
}

static Tensor sum_of(TensorList terms) {
    Tensor sum = terms.items[0];
    for (int i = 1; i < terms.count; i++)
        sum = k_add(sum, terms.items[i]);
    return sum;
}

static Tensor average_pool(Call *call) {
    Tensor x = input(call, 0);
    Window window = window_of(call, x, NULL, false);
    Tensor fast = pool_as_pytorch(call, x, window, false);
    double counts_padding = int_attribute(call, "count_include_pad", 0) != 0;
    for (int i = 0, axis = FIRST_AXIS; !fast && i < window.count; i++, axis++) {
        Tensor ones = k_filled(call->graph, 1, k_iota_like(x, axis)->shape);
        x = k_div(sum_of(taps_of(call, x, axis, window.along[i], 0, 0)),
                  sum_of(taps_of(call, ones, axis, window.along[i], counts_padding, 0)));
    }
    return fast ? fast : x;
}

static Tensor global_average(Tensor x) {
    return k_mean(x, k_axes_from(x, FIRST_AXIS));
}

static Tensor global_max(Tensor x) {
    return k_max(x, k_axes_from(x, FIRST_AXIS));
}

const Translation window_translations[] = {
    {"Conv", convolution},
    {"ConvTranspose", transposed_convolution},
    {"MaxPool", max_pool},
    {"AveragePool", average_pool},
    {"GlobalAveragePool", .unary = global_average},
    {"GlobalMaxPool", .unary = global_max},
    {0},
};
