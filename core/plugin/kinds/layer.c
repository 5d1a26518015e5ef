// A plugin's layer, and what it can do in its scope.
#include "core/nn/nn.h"
#include "core/plugin/adapter.h"

static Scope scope_of(KilnScope scope) {
    return *(const Scope *)scope;
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const Adapted *adapted = self;
    const KilnLayer *layer = adapted->described;
    Build *build = scope.build;
    if (build->predicts_next && !layer->positionwise && !build->time_mixing_layer)
        build->time_mixing_layer = scope.path;
    return tensor_from_plugin(
        build->graph, layer->forward(adapted->own, (KilnScope)&scope, tensor_for_plugin(x)));
}

void kiln_add_layer(KilnPlugin *plugin, const KilnLayer *layer) {
    static const LayerType type = {.forward = forward};
    adapter_add(plugin, &layer->component,
                (Adaptation){&layer_kind, &type, sizeof type,
                             .omission = layer->forward ? NULL : "`forward`"});
}

bool kiln_training(KilnScope scope) {
    return scope_of(scope).build->training;
}

static Shape declared_shape(Scope scope, const char *name, KilnShape given) {
    Shape shape = {0};
    if (!shape_from_plugin(given, &shape))
        graph_fail(scope.build->graph, "%s cannot have %d axes", name, given.rank);
    return shape;
}

KilnTensor kiln_parameter(KilnScope scope, const char *name, KilnShape shape, double mean,
                          double deviation) {
    Scope own = scope_of(scope);
    Init init = deviation ? init_normal(mean, deviation) : init_constant(mean);
    return tensor_for_plugin(nn_parameter(own, name, declared_shape(own, name, shape), init));
}

KilnTensor kiln_buffer(KilnScope scope, const char *name, KilnShape shape, double initial) {
    Scope own = scope_of(scope);
    Variable *buffer = nn_buffer(own, name, declared_shape(own, name, shape), initial);
    return tensor_for_plugin(k_read(own.build->graph, buffer));
}

void kiln_set_buffer(KilnScope scope, const char *name, KilnTensor value) {
    Scope own = scope_of(scope);
    Variable *buffer = store_find(own.build->store, child(own, name).path);
    if (!buffer || buffer->role != VARIABLE_BUFFER)
        graph_fail(own.build->graph, "it sets %s, which kiln_buffer has not declared", name);
    else if (own.build->training && !nn_is_frozen(own, name))
        k_write(buffer, k_stop_gradient(tensor_from_plugin(own.build->graph, value)));
}

KilnTensor kiln_rand_like(KilnScope scope, const char *name, KilnTensor x) {
    if (!kiln_training(scope))
        return kiln_refuse(x, "it draws random numbers outside training: ask kiln_training first");
    scope_of(scope).build->differs_in_training = true;
    return tensor_for_plugin(nn_random_like(child(scope_of(scope), name), (Tensor)x));
}

KilnTensor kiln_linear(KilnScope scope, const char *name, KilnTensor x, int64_t out_features) {
    if (out_features < 0) return kiln_refuse(x, "%s cannot have a negative size", name);
    return tensor_for_plugin(
        nn_linear(child(scope_of(scope), name), (Tensor)x, (Linear){.out_features = out_features}));
}

KilnTensor kiln_conv2d(KilnScope scope, const char *name, KilnTensor x, int64_t out_channels,
                       int kernel_size, int stride, int padding) {
    if (out_channels < 0 || kernel_size < 1 || stride < 1 || padding < 0 ||
        max_i64(kernel_size, max_i64(stride, padding)) > NN_MAX_SIZE)
        return kiln_refuse(x,
                           "%s cannot have %lld channels, kernel_size %d, stride %d and padding %d",
                           name, (long long)out_channels, kernel_size, stride, padding);
    Conv2d conv = {.out_channels = out_channels,
                   .kernel = {kernel_size, kernel_size},
                   .convolution = {.stride = {stride, stride},
                                   .pad_before = {padding, padding},
                                   .pad_after = {padding, padding}}};
    return tensor_for_plugin(nn_conv2d(child(scope_of(scope), name), (Tensor)x, conv));
}
