// ONNX's normalisations.
#include "core/onnx/import/call.h"
#include "core/onnx/import/patterns.h"

static double epsilon(const Call *call) {
    return float_attribute(call, "epsilon", 1e-5);
}

// NULL unless the input is a variable with that role.
static Variable *variable_behind(const Call *call, int index, VariableRole role) {
    Tensor x = any_input(call, index);
    return x->op == &op_read && ATTRIBUTES(x, Variable *)->role == role ? ATTRIBUTES(x, Variable *)
                                                                        : NULL;
}

static bool is_frozen(const Call *call, const Variable *variable) {
    const Build *build = call->import->scope.build;
    return variable && (variable->frozen ||
                        (build->is_frozen && build->is_frozen(build->context, variable->name)));
}

// A file that is just run says itself whose statistics apply. A model that kiln trains takes the
// batch's while it does, as it did in PyTorch.
static Tensor batch_norm(Call *call) {
    Tensor x = input(call, 0), mean = input(call, 3), variance = input(call, 4);
    double momentum = 1 - float_attribute(call, "momentum", 0.9);
    BatchNormParts parts = {input(call, 1), input(call, 2),
                            variable_behind(call, 3, VARIABLE_BUFFER),
                            variable_behind(call, 4, VARIABLE_BUFFER)};
    if (call->import->use.knows_inputs && int_attribute(call, "training_mode", 0)) {
        Tensor y = k_batch_norm(x, parts.weight, parts.bias, epsilon(call));
        for (int i = 1; i <= 2; i++) {
            Tensor old = i == 1 ? mean : variance, own = k_reshape(k_result(y, i), old->shape);
            set_output(call, i, k_add(old, k_mul_scalar(k_sub(own, old), momentum)));
        }
        return y;
    }
    if (!parts.mean || !parts.variance)
        return k_batch_norm_with(x, parts.weight, parts.bias, mean, variance, epsilon(call));
    parts.is_frozen = is_frozen(call, parts.mean) ||
                      is_frozen(call, variable_behind(call, 1, VARIABLE_PARAMETER));
    return nn_batch_norm_of(call->import->scope, x, parts, (BatchNorm){epsilon(call), momentum});
}

static Tensor layer_norm(Call *call) {
    Tensor x = input(call, 0), bias = optional_input(call, 2);
    int rank = x->shape.rank - axis_attribute(call, x->shape.rank, -1);
    Tensor y = k_layer_norm(x, rank, NULL, NULL, epsilon(call));
    if (wants_output(call, 1)) set_output(call, 1, k_result(y, 1));
    if (wants_output(call, 2))
        set_output(call, 2, k_rsqrt(k_add_scalar(k_result(y, 2), epsilon(call))));
    y = patterns_apply(&call->import->constants, k_mul(y, input(call, 1)));
    return bias ? k_add(y, bias) : y;
}

static Tensor instance_norm(Call *call) {
    Tensor x = input(call, 0);
    return k_group_norm(x, (int)k_dim(x, 1), input(call, 1), input(call, 2), epsilon(call));
}

// Until opset 21, the weight and the bias had an entry for each group.
static Tensor group_norm(Call *call) {
    Tensor x = input(call, 0), affine[2];
    int groups = (int)max_i64(int_attribute(call, "num_groups", 1), 1);
    for (int i = 0; i < 2; i++) {
        affine[i] = input(call, 1 + i);
        if (k_dim(affine[i], 0) != k_dim(x, 1))
            affine[i] = k_flatten(
                k_broadcast(k_unsqueeze(affine[i], 1), SHAPE(groups, k_dim(x, 1) / groups)), 0, 1);
    }
    return k_group_norm(x, groups, affine[0], affine[1], epsilon(call));
}

const Translation norm_translations[] = {
    {"BatchNormalization", batch_norm},
    {"LayerNormalization", layer_norm},
    {"InstanceNormalization", instance_norm},
    {"GroupNormalization", group_norm},
    {0},
};
