// Image gradient loss: how far the edges of two images differ.
#include "core/losses/loss.h"
#include "core/nn/nn.h"

// Each pixel's step to the next; the last one's is 0.
static Tensor steps(Tensor x, int axis) {
    Tensor longer = nn_pad_axis(x, axis, 0, 1, PADDING_REPLICATE);
    return k_sub(k_slice(longer, axis, 1, k_dim(x, axis)), x);
}

static Tensor per_element(const void *self, Tensor pred, Tensor target) {
    if (!nn_require_rank(pred, 4, 4, "[batch, channels, height, width]")) return pred;
    Tensor difference = k_sub(pred, target);
    return k_add(k_abs(steps(difference, 2)), k_abs(steps(difference, 3)));
}

const LossType image_gradient_loss = {
    COMPONENT_WITHOUT_FIELDS("image_gradient", "|dy(pred - target)| + |dx(pred - target)|"),
    .per_element = per_element,
};
