// kiln.h: all that a plugin needs. `kiln header` prints this file.
//
//     #include "kiln.h"
//
//     static KilnTensor per_element(const void *self, KilnTensor pred, KilnTensor target) {
//         return kiln_abs(kiln_sub(pred, target));
//     }
//
//     static const KilnLoss my_loss = {{.name = "my_loss"}, .per_element = per_element};
//
//     KILN_PLUGIN(plugin) {
//         kiln_add_loss(plugin, &my_loss);
//     }
//
// A plugin that is written or built against this file works in every later kiln. Later versions
// only add: names that begin with kiln_, Kiln or KILN_, and members whose zero means what kiln does
// today. Those come at a struct's end, or out of its `reserved`. A struct that is marked frozen
// never changes, and neither does a constant's value.
//
// In a config that lists the plugin, its component takes the place of a built-in one of that name,
// and its field hides one that kiln gives to all such components. Only a few names of version 1 are
// refused, and no later version refuses more.
//
// C++20 can use all of it, for a shared library. There, write `.component =` before a component if
// other members are named, and let no exception leave your functions.
#ifndef KILN_H
#define KILN_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KILN_API_VERSION 1

#ifdef __cplusplus
#include <type_traits>
extern "C" {
#else
// A field's options are initialisers that replace those of its macro.
#pragma GCC diagnostic ignored "-Woverride-init"
#endif
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC visibility push(default)

// Errors and messages.

typedef struct KilnError KilnError;

// Says what went wrong, and returns false: `return kiln_error(error, "cannot open %s", path);`
bool kiln_error(KilnError *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
// A line for the terminal and the run's log.txt.
void kiln_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Random numbers are functions of a key and an index, so a resumed run draws the same ones.

double kiln_uniform(uint64_t key, uint64_t index); // in [0, 1)
double kiln_normal(uint64_t key, uint64_t index);

// Fields: what a config may say about a component. They fill a struct of yours, which your
// functions get as `self`.
//
//     static const KilnField fields[] = {
//         KILN_FLOAT(Options, eps, 1e-3, "width of the smooth region", .above = 0),
//         KILN_CHOICE(Options, side, "both", "what counts", KILN_WORDS("both", "over", "under")),
//         {0},
//     };
//
// The third argument is the default, in YAML: bare (1e-3, true), or as a C string ("[1, 2]"). Or it
// is REQUIRED, or null, which leaves the member zeroed. After the help come any of the options.

typedef struct {
    const char *name; // from here to `type`, the macros fill it in
    size_t offset, size;
    const char *default_text, *help;
    int type;

    // Options.
    // The value is run or contacted, as a command or an address is. In someone else's run, it then
    // needs --trust.
    bool reaches_outside;
    double min, max;          // inclusive bounds on a number, or on each number of a list
    double above, below;      // exclusive bounds
    const char *const *words; // see KILN_WORDS
} KilnField;

typedef struct {
    const int64_t *items;
    int64_t count;
} KilnInts; // frozen

typedef struct {
    const double *items;
    int64_t count;
} KilnFloats; // frozen

// Each macro names the types that the member may have, and the compiler checks them.
#define KILN_BOOL(Struct, member, value, ...) \
    KILN_FIELD_(1, Struct, member, KILN_ONLY_(Struct, member, bool), #value, __VA_ARGS__)
#define KILN_INT(Struct, member, value, ...) \
    KILN_FIELD_(2, Struct, member, KILN_EITHER_(Struct, member, int, int64_t), #value, __VA_ARGS__)
#define KILN_FLOAT(Struct, member, value, ...) \
    KILN_FIELD_(3, Struct, member, KILN_EITHER_(Struct, member, float, double), #value, __VA_ARGS__)
#define KILN_STRING(Struct, member, value, ...) \
    KILN_FIELD_(4, Struct, member, KILN_ONLY_(Struct, member, const char *), #value, __VA_ARGS__)
// A string with `~` expanded.
#define KILN_PATH(Struct, member, value, ...) \
    KILN_FIELD_(5, Struct, member, KILN_ONLY_(Struct, member, const char *), #value, __VA_ARGS__)
// An int or enum, which gets the index among the field's KILN_WORDS.
#define KILN_CHOICE(Struct, member, value, ...) \
    KILN_FIELD_(6, Struct, member, KILN_ENUM_(Struct, member), #value, __VA_ARGS__)
#define KILN_INTS(Struct, member, value, ...) \
    KILN_FIELD_(7, Struct, member, KILN_ONLY_(Struct, member, KilnInts), #value, __VA_ARGS__)
#define KILN_FLOATS(Struct, member, value, ...) \
    KILN_FIELD_(8, Struct, member, KILN_ONLY_(Struct, member, KilnFloats), #value, __VA_ARGS__)

#define KILN_WORDS(...) .words = KILN_WORDS_(__VA_ARGS__, NULL)

// What every component begins with. Only the name is needed.
typedef struct {
    const char *name;        // letters, digits and underscores
    const char *help;        // one line
    size_t size;             // of the struct that the fields fill
    const KilnField *fields; // ends with {0}
    uint64_t reserved[8];    // leave it zero
} KilnComponent;

#define KILN_COMPONENT(name, Struct, fields, help) \
    { name, help, sizeof(Struct), fields }

// Tensors are float32 values in a graph. These functions add to the graph and compute nothing:
// gradients, kernels for each device and the ONNX export follow from them.
//
// They need no checks. The first misfit is reported with its layer and config line, and later calls
// return a harmless placeholder. Arithmetic broadcasts as in PyTorch. Negative axes count from the
// end.

typedef const struct KilnNode *KilnTensor;

// C would take the 0 of kiln_maximum(x, 0) for a tensor. kiln_scalar(x, 0) is one.
#define KILN_NO_NULL_ __attribute__((nonnull))

enum { KILN_MAX_RANK = 8 };

typedef struct {
    int rank;
    int64_t dims[KILN_MAX_RANK];
} KilnShape; // frozen

// KILN_SHAPE(2, 3) is [2, 3]. A scalar's shape is (KilnShape){0}.
#define KILN_SHAPE(...) KILN_SHAPE_(__VA_ARGS__)

// Labels and tokens are int32. A picture is uint8 [channels, height, width].
typedef enum {
    KILN_DTYPE_NONE = 0,
    KILN_DTYPE_FLOAT32 = 1,
    KILN_DTYPE_INT32 = 2,
    KILN_DTYPE_UINT8 = 3,
} KilnDType;

// Reports that `x` does not suit you, and returns the placeholder.
KilnTensor kiln_refuse(KilnTensor x, const char *format, ...) __attribute__((format(printf, 2, 3)));

// A size from these two is fixed in an exported model, so take the batch's from kiln_size.
KilnShape kiln_shape(KilnTensor x);
int64_t kiln_dim(KilnTensor x, int axis);
KilnTensor kiln_size(KilnTensor x, int axis); // a scalar

// Constants, in the graph of `x`.
KilnTensor kiln_scalar(KilnTensor x, double value);
KilnTensor kiln_vector(KilnTensor x, KilnFloats values);
KilnTensor kiln_arange(KilnTensor x, int axis); // 0, 1, 2, ... along the axis; the others are 1

KilnTensor kiln_detach(KilnTensor x);
KilnTensor kiln_neg(KilnTensor x);
KilnTensor kiln_abs(KilnTensor x);
KilnTensor kiln_sign(KilnTensor x);
KilnTensor kiln_floor(KilnTensor x);
KilnTensor kiln_square(KilnTensor x);
KilnTensor kiln_sqrt(KilnTensor x);
KilnTensor kiln_exp(KilnTensor x);
KilnTensor kiln_log(KilnTensor x);
KilnTensor kiln_erf(KilnTensor x);
KilnTensor kiln_sin(KilnTensor x);
KilnTensor kiln_cos(KilnTensor x);
KilnTensor kiln_tanh(KilnTensor x);
KilnTensor kiln_sigmoid(KilnTensor x);
KilnTensor kiln_relu(KilnTensor x);
KilnTensor kiln_softplus(KilnTensor x);
// Unless the exponent is a whole number, it gives 0, and no gradient, where x <= 0.
KilnTensor kiln_pow(KilnTensor x, double exponent);
KilnTensor kiln_clamp(KilnTensor x, double low, double high);
KilnTensor kiln_add_scalar(KilnTensor x, double value);
KilnTensor kiln_mul_scalar(KilnTensor x, double value);

KilnTensor kiln_add(KilnTensor a, KilnTensor b) KILN_NO_NULL_;
KilnTensor kiln_sub(KilnTensor a, KilnTensor b) KILN_NO_NULL_;
KilnTensor kiln_mul(KilnTensor a, KilnTensor b) KILN_NO_NULL_;
KilnTensor kiln_div(KilnTensor a, KilnTensor b) KILN_NO_NULL_;
KilnTensor kiln_maximum(KilnTensor a, KilnTensor b) KILN_NO_NULL_;
KilnTensor kiln_minimum(KilnTensor a, KilnTensor b) KILN_NO_NULL_;
KilnTensor kiln_less(KilnTensor a, KilnTensor b) KILN_NO_NULL_;  // 1 or 0
KilnTensor kiln_equal(KilnTensor a, KilnTensor b) KILN_NO_NULL_; // likewise
KilnTensor kiln_where(KilnTensor condition, KilnTensor a, KilnTensor b) KILN_NO_NULL_;
// a: [..., M, K]; b: [K, N], or [..., K, N] with the same leading axes.
KilnTensor kiln_matmul(KilnTensor a, KilnTensor b) KILN_NO_NULL_;

// These keep the axis, with size 1.
KilnTensor kiln_sum(KilnTensor x, int axis);
KilnTensor kiln_mean(KilnTensor x, int axis);
KilnTensor kiln_max(KilnTensor x, int axis);
KilnTensor kiln_logsumexp(KilnTensor x, int axis);

KilnTensor kiln_softmax(KilnTensor x, int axis);
KilnTensor kiln_log_softmax(KilnTensor x, int axis);

KilnTensor kiln_flatten(KilnTensor x, int first, int last);
KilnTensor kiln_unflatten(KilnTensor x, int axis, KilnShape sizes); // one size may be -1
KilnTensor kiln_squeeze(KilnTensor x, int axis);
KilnTensor kiln_unsqueeze(KilnTensor x, int axis);
KilnTensor kiln_transpose(KilnTensor x, int first, int second);
KilnTensor kiln_narrow(KilnTensor x, int axis, int64_t start, int64_t length);
KilnTensor kiln_cat(KilnTensor a, KilnTensor b, int axis) KILN_NO_NULL_;

// Losses. Each also gets the fields reduction, pred_key and target_key, and kiln averages its
// values over the batch. Give one of the three functions.

typedef struct {
    KilnComponent component;
    // `pred` and `target` have one shape, and so has the result.
    KilnTensor (*per_element)(const void *self, KilnTensor pred, KilnTensor target);
    // They have one shape, and the result is [batch] or [batch, 1, ...].
    KilnTensor (*per_sample)(const void *self, KilnTensor pred, KilnTensor target);
    // For class labels. Both are [labels, classes], and the result is [labels] or [labels, 1]. A
    // row of `target` is one-hot, or a mix under mixup. The loss gets the fields ignore_index and
    // dim.
    KilnTensor (*per_label)(const void *self, KilnTensor logits, KilnTensor target);
} KilnLoss;

// Layers. `forward` runs once for each mode and input shape: the first run declares the parameters,
// and later ones find them by their names, which are also those in a checkpoint.

typedef const struct KilnFrame *KilnScope;

typedef struct {
    KilnComponent component;
    KilnTensor (*forward)(const void *self, KilnScope scope, KilnTensor x);
    // It treats each position of [batch, time, ...] by itself. Unless all plugins' layers say so, a
    // language model writes without a cache, and takes no packed conversations.
    bool positionwise;
} KilnLayer;

bool kiln_training(KilnScope scope);
// It starts normally distributed; with a `deviation` of 0, as a constant.
KilnTensor kiln_parameter(KilnScope scope, const char *name, KilnShape shape, double mean,
                          double deviation);
// State that is saved and not learned. Setting it does something only in training.
KilnTensor kiln_buffer(KilnScope scope, const char *name, KilnShape shape, double initial);
void kiln_set_buffer(KilnScope scope, const char *name, KilnTensor value);
// For training: uniform in [0, 1), in the shape of `x`, and fresh for each step and `name`.
KilnTensor kiln_rand_like(KilnScope scope, const char *name, KilnTensor x);
// As PyTorch's modules, with NAME.weight and NAME.bias. A size of 0 is the one that the data needs.
KilnTensor kiln_linear(KilnScope scope, const char *name, KilnTensor x, int64_t out_features);
KilnTensor kiln_conv2d(KilnScope scope, const char *name, KilnTensor x, int64_t out_channels,
                       int kernel_size, int stride, int padding);

// Ops, for what the functions above cannot express. An op has tensors as its inputs, numbers as its
// arguments, and one output.

enum { KILN_MAX_INPUTS = 8, KILN_MAX_ARGS = 8 };

// Dense and row-major.
typedef struct {
    float *data;
    int64_t count; // of elements
    KilnShape shape;
    KilnDType dtype; // float32: an op will get another only if it asks, by a later member
    uint64_t reserved[2];
} KilnArray;

typedef struct {
    const char *name;
    int input_count, arg_count;
    // Sets the output's shape, or refuses the inputs. Without it, they and the output are all
    // alike.
    bool (*shape)(const double *args, const KilnShape *inputs, KilnShape *output, KilnError *error);
    // Fills the output, which starts as zeros, from the inputs alone. It must not write to those.
    bool (*kernel)(const double *args, const KilnArray *inputs, KilnArray output, KilnError *error);
    // Optional: statements in CUDA C++, which a thread runs for each `i` below `count` to set
    // output[i]. They see `float *output`, `const float *inputs[]`, `float args[]`, and the inputs'
    // sizes as shapes[INPUT][AXIS]. Without them, a GPU's tensors are copied to `kernel` and back.
    const char *cuda;
    // Given `grad`, the gradient of the output, sets grads[i] for each input that has one. It may
    // apply other ops.
    void (*gradient)(const double *args, const KilnTensor *inputs, KilnTensor output,
                     KilnTensor grad, KilnTensor *grads);
    // Optional: the same output from kiln's own functions. ONNX gets this in the op's place, and it
    // is differentiated if there is no `gradient`.
    KilnTensor (*expand)(const double *args, const KilnTensor *inputs);

    // `kiln check` holds the others to `kernel`, on random inputs between these; if both are 0,
    // between -2 and 2, or 0.1 and 0.9 if the kernel is not finite there.
    double check_low, check_high;
    bool surrogate_gradient; // it is not the kernel's derivative on purpose, so it is not checked
} KilnOp;

// kiln_apply(&my_op, (KilnTensor[]){x, y}, (double[]){alpha}); `args` may be NULL if there are
// none.
KilnTensor kiln_apply(const KilnOp *op, const KilnTensor *inputs, const double *args);

// Data sets. Each also gets the fields val_fraction, scale, mean, std, transforms and their like.

typedef enum { KILN_SPLIT_TRAIN = 0, KILN_SPLIT_VAL = 1, KILN_SPLIT_TEST = 2 } KilnSplit;

typedef struct {
    KilnDType dtype;
    KilnShape shape; // of one sample; a label is a scalar
} KilnType;          // frozen

typedef struct {
    KilnType input, target;         // the target may be left out
    int64_t counts[3];              // of the samples, by KilnSplit
    const char *const *class_names; // optional; ends with NULL
} KilnSamples;

typedef struct {
    KilnComponent component;
    // Describes the data in `samples`, which starts zeroed. `self` is this opening's own copy, so
    // its further members can hold what was loaded.
    bool (*open)(void *self, KilnSamples *samples, KilnError *error);
    // These write one sample's values to `to`, the same each time. Many threads call them at once.
    bool (*input)(const void *self, KilnSplit split, int64_t index, void *to, KilnError *error);
    bool (*target)(const void *self, KilnSplit split, int64_t index, void *to, KilnError *error);
    void (*close)(void *self); // optional; also called if `open` fails
} KilnDataset;

// Environments, which a config names as its `dataset`. kiln steps many of them side by side, ends
// episodes at the time limit, and saves their states, which must therefore hold no pointers.
// If a function fails, kiln undoes that step in all of them, saves the run and ends it.

typedef struct {
    KilnType observation; // float32, or a picture whose height and width are >= its channels
    // An action is either one of `choices`, from 0, or `action_size` numbers between the bounds.
    int64_t choices, action_size;
    double action_low, action_high;
    int64_t max_episode_steps; // unless the config says otherwise
} KilnSpaces;

typedef struct {
    double reward;
    bool terminated;
} KilnOutcome;

typedef struct {
    KilnComponent component;
    size_t state_size;
    // Fills in `spaces`, which starts zeroed.
    bool (*describe)(const void *self, KilnSpaces *spaces, KilnError *error);
    // Begins an episode in a zeroed state. In both, `key` is fresh, for kiln_uniform.
    bool (*reset)(const void *self, void *state, uint64_t key, KilnError *error);
    bool (*step)(const void *self, void *state, const float *action, uint64_t key,
                 KilnOutcome *outcome, KilnError *error);
    bool (*observe)(const void *self, const void *state, void *to, KilnError *error);
} KilnEnvironment;

// Rewards, which judge a language model's answers in GRPO. Each also gets the field weight.

typedef struct {
    const char *prompt;     // the user's last message
    const char *completion; // the model's answer
    const char *answer;     // the data's own; NULL if it has none
    const char *record;     // the problem's whole record, as JSON
    int64_t tokens;         // of the completion
} KilnAttempt;

typedef struct {
    KilnComponent component;
    bool (*score)(const void *self, const KilnAttempt *attempt, double *score, KilnError *error);
    bool needs_answer; // data without answers is then refused before the run starts
} KilnReward;

// Callbacks, which watch a run and steer it.

// In the order in which they come. A later version may send others, with higher numbers, at any
// point: pass over those that you do not know.
typedef enum {
    KILN_EVENT_RUN_START = 1,
    KILN_EVENT_EPOCH_START = 2,
    KILN_EVENT_STEP_START = 3,
    KILN_EVENT_VALIDATION_START = 4,
    KILN_EVENT_VALIDATION_END = 5,
    KILN_EVENT_STEP_END = 6,
    KILN_EVENT_EPOCH_END = 7,
    KILN_EVENT_CHECKPOINT = 8,
    KILN_EVENT_RUN_END = 9,
} KilnEvent;

typedef struct {
    KilnEvent event;
    int64_t step, total_steps; // done so far, and in all
    int64_t epoch;             // from 1
    const char *folder;        // the run's
    bool save, stop;           // set these to write a checkpoint, and to finish the run
} KilnProgress;

// What this step logged under a key such as "val/loss"; NaN if it logs none, or has not got that
// far.
double kiln_logged(const KilnProgress *progress, const char *key);

typedef struct {
    KilnComponent component;
    size_t state_size; // it starts zeroed, and checkpoints keep it, so it must hold no pointers
    bool (*on_event)(const void *self, void *state, KilnProgress *progress, KilnError *error);
} KilnCallback;

// The entry point. What it adds must be static.

typedef struct KilnPlugin KilnPlugin;

void kiln_add_loss(KilnPlugin *plugin, const KilnLoss *loss);
void kiln_add_layer(KilnPlugin *plugin, const KilnLayer *layer);
void kiln_add_op(KilnPlugin *plugin, const KilnOp *op);
void kiln_add_dataset(KilnPlugin *plugin, const KilnDataset *dataset);
void kiln_add_environment(KilnPlugin *plugin, const KilnEnvironment *environment);
void kiln_add_reward(KilnPlugin *plugin, const KilnReward *reward);
void kiln_add_callback(KilnPlugin *plugin, const KilnCallback *callback);

extern const int kiln_plugin_version;
void kiln_plugin_main(KilnPlugin *plugin);

#define KILN_PLUGIN(plugin)                           \
    const int kiln_plugin_version = KILN_API_VERSION; \
    void kiln_plugin_main(KilnPlugin *plugin)

#pragma GCC visibility pop

// For the macros above. A bound that is NaN is no bound.
#ifndef __cplusplus
#define KILN_FIELD_(code, Struct, member, bytes, value, ...)                              \
    {                                                                                     \
        .type = code, .name = #member, .offset = offsetof(Struct, member), .size = bytes, \
        .default_text = value, .min = NAN, .max = NAN, .above = NAN, .below = NAN,        \
        .help = __VA_ARGS__                                                               \
    }
#define KILN_ONLY_(Struct, member, A) _Generic(((Struct *)0)->member, A : sizeof(A))
#define KILN_EITHER_(Struct, member, A, B) \
    _Generic(((Struct *)0)->member, A : sizeof(A), B : sizeof(B))
#define KILN_ENUM_(Struct, member) KILN_EITHER_(Struct, member, int, unsigned)
#define KILN_WORDS_(...) ((const char *const[]){__VA_ARGS__})
#define KILN_SHAPE_(...) \
    ((KilnShape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#else
}
// C++ has no initialisers that override, so the options are assigned; KILN_PAD_ fills up their
// list.
// clang-format off
#define KILN_FIELD_(code, Struct, member, bytes, value, ...) [] { \
    static_assert(std::is_trivial_v<Struct>, "kiln runs no constructors"); \
    KilnField f = {#member, offsetof(Struct, member), bytes, value}; \
    f.type = code, f.min = f.max = f.above = f.below = NAN; \
    KILN_SET_(__VA_ARGS__, KILN_PAD_, KILN_PAD_, KILN_PAD_, KILN_PAD_, KILN_PAD_, KILN_PAD_, 0); \
    return f; }()
#define KILN_PAD_ .type += 0
#define KILN_SET_(text, A, B, C, D, E, F, ...) f.help = text, f A, f B, f C, f D, f E, f F
#define KILN_ONLY_(Struct, member, A) KILN_EITHER_(Struct, member, A, A)
#define KILN_EITHER_(Struct, member, A, B) (kiln_sizeof_<decltype(Struct::member), A, B>())
#define KILN_ENUM_(Struct, member) (kiln_sizeof_<decltype(Struct::member), int, unsigned, true>())
#define KILN_WORDS_(...) ([] { static const char *const words[] = {__VA_ARGS__}; return words; }())
#define KILN_SHAPE_(...) \
    ([](auto... dims) { return KilnShape{sizeof...(dims), {int64_t(dims)...}}; }(__VA_ARGS__))
// clang-format on
template <class T, class A, class B, bool or_enum = false> constexpr size_t kiln_sizeof_() {
    static_assert(std::is_same_v<T, A> || std::is_same_v<T, B> ||
                      (or_enum && std::is_enum_v<T> && sizeof(T) == sizeof(A)),
                  "the field's macro takes no member of this type");
    return sizeof(T);
}
#endif

#endif
