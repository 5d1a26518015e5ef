// Slides windows over images.
#include "core/graph/ops/window.h"

#include <inttypes.h>

bool require_window_fits(Tensor node, Shape window, Shape image) {
    if (window.dims[0] <= image.dims[0] && window.dims[1] <= image.dims[1]) return true;
    if (failed(&node->graph->error)) return false;
    graph_fail(node->graph,
               "the kernel covers %" PRId64 "x%" PRId64 ", which is larger than its image, %" PRId64
               "x%" PRId64 " with padding (the input is %s)",
               window.dims[0], window.dims[1], image.dims[0], image.dims[1],
               shape_text(node->inputs[0]->shape).text);
    return error_hint(&node->graph->error,
                      "use a smaller kernel_size, more padding, or less downsampling before it");
}

Pooling pooling_with_defaults(Pooling pooling) {
    for (int axis = 0; axis < 2; axis++) {
        if (pooling.stride[axis] < 1) pooling.stride[axis] = pooling.kernel[axis];
        if (pooling.dilation[axis] < 1) pooling.dilation[axis] = 1;
    }
    return pooling;
}

Shape pooled_shape(Tensor node, const Pooling *pooling) {
    Tensor x = node->inputs[0];
    Shape shape = x->shape, window = {2}, image = {2};
    if (!require_dtype(node, x, DTYPE_F32) ||
        !require_rank(node, x, 4, "[batch, channels, height, width]"))
        return shape;
    for (int axis = 0; axis < 2; axis++) {
        int64_t kernel = pooling->kernel[axis], padding = pooling->padding[axis];
        int64_t stride = pooling->stride[axis], size = x->shape.dims[2 + axis];
        if (kernel < 1 || padding < 0 || 2 * padding > kernel) {
            graph_fail(node->graph, "padding must be at most half of kernel_size");
            return shape;
        }
        window.dims[axis] = (kernel - 1) * pooling->dilation[axis] + 1;
        image.dims[axis] = size + 2 * padding + (pooling->ceil_mode ? stride - 1 : 0);
        int64_t last = (image.dims[axis] - window.dims[axis]) / stride;
        // Rounding up never adds a window that starts beyond the image.
        shape.dims[2 + axis] = last * stride >= size + padding ? last : last + 1;
    }
    require_window_fits(node, window, image);
    return shape;
}
