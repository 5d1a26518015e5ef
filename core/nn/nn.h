// Layers as functions, for models written in C. Each has PyTorch's parameter names, shapes and
// initialisation, and takes its input size from `x`. Options left zero are PyTorch's defaults.
//
//     x = nn_conv2d(child(scope, "conv1"), x, (Conv2d){.out_channels = 64, .kernel = {3, 3}});
//     x = k_relu(nn_batch_norm(child(scope, "bn1"), x, batch_norm_defaults));
#pragma once

#include "core/nn/layer.h"

// If the build asks for it, replaces those of a layer's two initialisers that are zeroed: by
// orthogonal weights with a gain of sqrt(2), and no bias.
void nn_start_orthogonal(Scope scope, Init *weight, Init *bias);
// Gives the last linear layer so far another gain, if it starts that way.
void nn_set_head_gain(Build *build, double gain);
// The parameter `weight` of a linear or convolution layer, under the scope's spectral norm if it
// has one: `scope.spectral_norm = &spectral_norm_defaults`.
Tensor nn_weight(Scope scope, Variable declaration, int output_axis);
extern const SpectralNorm spectral_norm_defaults;

typedef struct {
    int64_t out_features; // 0: what the data needs
    bool no_bias;
    const char *size_field; // what errors call out_features
    Init weight_init, bias_init;
    bool is_head;      // a model's last layer, as is any without a size
    bool inputs_first; // the weight is [in_features, out_features]
} Linear;

// Whether a parameter of that name belongs to a linear layer's adapter.
bool is_adapter(const char *name);
// x: [..., in_features]
Tensor nn_linear(Scope scope, Tensor x, Linear linear);

typedef enum { PADDING_ZEROS, PADDING_REFLECT, PADDING_REPLICATE, PADDING_CIRCULAR } PaddingMode;

// `x` with `before` and `after` more entries along `axis`, taken from its own edges: not
// PADDING_ZEROS.
Tensor nn_pad_axis(Tensor x, int axis, int before, int after, PaddingMode mode);

typedef struct {
    int64_t out_channels; // 0: what the data needs
    int kernel[2];
    Convolution convolution;
    PaddingMode padding_mode; // not for the transposed one
    bool no_bias;
    Init weight_init, bias_init;
} Conv2d;

// x: [batch, channels, height, width]
Tensor nn_conv2d(Scope scope, Tensor x, Conv2d conv);
Tensor nn_conv_transpose2d(Scope scope, Tensor x, Conv2d conv);
// x: [batch, channels, time], which `conv` takes as an image of one row.
Tensor nn_conv1d(Scope scope, Tensor x, Conv2d conv);

// Norms have defaults that are not zero: start from these constants.

typedef struct {
    double eps;
    double momentum; // NaN: the plain average over all batches
    bool affine, track_running_stats;
    bool zero_weight; // to start a residual branch at zero
} BatchNorm;

typedef struct {
    double eps;
    bool elementwise_affine, bias;
    int rank; // of the trailing axes that are normalised
} LayerNorm;

typedef struct {
    double eps;
    bool affine;
} InstanceNorm;

typedef struct {
    int num_groups;
    double eps;
    bool affine;
} GroupNorm;

extern const BatchNorm batch_norm_defaults;
extern const LayerNorm layer_norm_defaults;

// x: [batch, channels, ...]
Tensor nn_batch_norm(Scope scope, Tensor x, BatchNorm norm);

// The weight and bias may be NULL, and so may the variables.
typedef struct {
    Tensor weight, bias;
    Variable *mean, *variance, *batches;
    bool is_frozen;
} BatchNormParts;

// A batch norm whose tensors are declared elsewhere.
Tensor nn_batch_norm_of(Scope scope, Tensor x, BatchNormParts parts, BatchNorm norm);
Tensor nn_group_norm(Scope scope, Tensor x, GroupNorm norm);
Tensor nn_instance_norm(Scope scope, Tensor x, InstanceNorm norm);
Tensor nn_layer_norm(Scope scope, Tensor x, LayerNorm norm);

// x / sqrt(mean(x^2) + eps) over the last axis, with a learned weight and without.
Tensor nn_rms_norm(Scope scope, Tensor x, double eps);
Tensor nn_unit_rms(Tensor x, double eps);

// ids: int32 [...] -> [..., width]. With `rows` 0 it has as many as the data has tokens.
Tensor nn_embedding(Scope scope, Tensor ids, int64_t rows, int64_t width, Init init);

// Layers over [batch, time, ...]. They follow the container's POSITION_KEY and SEGMENT_KEY, and the
// build's cache, so a model that joins its positions through these alone can be packed and decoded.

// Holds `x` to `limit` positions, or if that is 0 to the data's. Returns the limit.
int64_t nn_limit_positions(Scope scope, Tensor x, int64_t limit, const char *field);
// Adds a learned vector for each position.
Tensor nn_add_positions(Scope scope, Tensor x, int64_t rows, Init init);

typedef struct {
    double factor; // 0 for none
    double low_freq_factor, high_freq_factor;
    int64_t original_max_position_embeddings;
} RotaryScaling;

typedef struct {
    Tensor cos, sin;
} Rotation;

// For k_rotary on heads of that depth. ids: [batch, time]
Rotation nn_rotation(Scope scope, Tensor ids, int64_t depth, double theta, RotaryScaling scaling);
// Each is [batch, time, heads, depth].
typedef struct {
    Tensor q, k, v;
} Qkv;

// x: [batch, time, 3 * width], the output of one projection for all three.
Qkv nn_split_qkv(Tensor x, int64_t heads);
// The shapes are k_attention's.
Tensor nn_attend(Scope scope, Tensor q, Tensor k, Tensor v, bool causal);
// After a whole model: sets the build's `time_mixing_layer`, and refuses packed rows if it has one.
void nn_check_sequence(Build *build);

// These do nothing outside training. Stochastic depth drops whole samples of a residual branch.
Tensor nn_dropout(Scope scope, Tensor x, double p);
Tensor nn_stochastic_depth(Scope scope, Tensor x, double p);
// [batch, channels * factor^2, height, width] -> [batch, channels, height * factor, width * factor]
Tensor nn_pixel_shuffle(Tensor x, int64_t factor);
Tensor nn_pixel_unshuffle(Tensor x, int64_t factor);
// [batch, channels, height, width] -> [batch, channels]
Tensor nn_global_avg_pool(Tensor x);
// [batch, channels, height, width] -> [batch, height * width, channels], and back.
Tensor nn_to_tokens(Tensor x);
Tensor nn_from_tokens(Tensor x, int64_t height);

// An embedding, [batch, width], of the container's `input/time` and `input/class`; NULL if it has
// neither.
Tensor nn_condition(Scope scope, int64_t width);
// Adds a linear map of it to each feature of `x`.
Tensor nn_add_condition(Scope scope, Tensor x, Tensor condition);

// The text that a policy observes, as [batch, width]; NULL if there is none.
Tensor nn_read_text(Scope scope, int64_t width);
// x: [batch, features], followed by those and by the state that is observed beside the input.
Tensor nn_join_observation(Scope scope, Tensor x, Tensor text);

// Bottlenecks, for [batch, features], [batch, time, features] or pictures. A weight of NaN is the
// usual one. The field tables are for FIELD_INCLUDE.

typedef struct {
    double kl_weight;
} GaussianLatent;

typedef struct {
    int64_t num_codes;
    bool normalize;
    double commitment_weight;
} VectorQuantizer;

extern const Field gaussian_latent_fields[], vector_quantizer_fields[];

// Sets `pred/mean` and `pred/log_var`. The result has half the features.
Tensor nn_gaussian_latent(Scope scope, Tensor x, GaussianLatent latent);
// Sets `pred/codes` and `pred/code_counts`.
Tensor nn_vector_quantizer(Scope scope, Tensor x, VectorQuantizer quantizer);

// Fails unless `x` has between `least` and `most` axes; `layout` names them to the user.
bool nn_require_rank(Tensor x, int least, int most, const char *layout);
// The axis that usually holds the classes: the last of [batch, time, classes], and otherwise 1.
int nn_class_axis(Tensor x);
// Says that this layer's output for a sample depends on the rest of the batch.
void nn_note_mixing(Scope scope);
// Likewise for a position and the others, where the output's shape does not show it.
void nn_note_time_mixing(Scope scope);

// The `.max` of fields that fill an int, such as a kernel's size. A product of two still fits.
enum { NN_MAX_SIZE = 1 << 15 };

// Initialises an int[2] from an IntPair.
#define NN_PAIR(pair) \
    { (int)(pair).height, (int)(pair).width }
