// One pass over a model's code, and a place in it. A model is run again for each mode and input
// shape: the first pass declares its variables, and later ones find them by name.
//
//     Build build = {.graph = graph, .store = store, .training = true, .random_counter = counter};
//     Tensor pred = model_build(&build, model, input); // core/nn/layer.h
#pragma once

#include "core/graph/ops.h"
#include "core/nn/container.h"

// A row of the layer table. Its numbers include those of the rows nested in it, which follow it.
typedef struct {
    const char *path, *type; // the model's own path is ""
    int depth;               // 0 for the model
    Shape output;
    int64_t parameters; // elements
    int64_t flops;      // of the forward pass, for the whole input
    Tensor value;       // the output
} LayerRow;

typedef LIST(LayerRow) LayerTable;

// Keeps attention's keys and values between passes. It gets each layer's keys, and then its values,
// as [batch, time, heads, depth], with each sample's first position. It returns all so far.
typedef struct {
    Tensor (*extend)(void *context, Tensor fresh, Tensor starts);
    void *context;
} KeyCache;

// LoRA (Hu et al. 2021): the chosen linear layers add `scale` * lora_B(lora_A(dropout(x))).
typedef struct {
    bool (*chooses)(void *context, const char *path); // NULL for no adapters
    int64_t rank;
    double scale, dropout;
} Adapters;

// In a regression, each target has `count` outputs, as equal parts of an axis. The first
// `locations` of them are in the target's units, and the next, if there is one, is the logarithm of
// a scale.
typedef struct {
    int count, locations;
} OutputParts;

#define ADAPTER_DOWN "lora_A.weight"
#define ADAPTER_UP "lora_B.weight"

// Gives a `state` layer its first value in place of zeros. The last is `state/PATH` in the
// container.
typedef struct {
    Tensor (*first)(void *context, const char *path, Shape shape);
    void *context;
} StatePort;

#define STATE_PORT "state/"

// The outputs that the data needs of the head of that name.
typedef struct {
    const char *name;
    int64_t size;
    Shape shape; // as Build.output_shape
    OutputParts parts;
} HeadSize;

typedef LIST(HeadSize) HeadSizeList;

typedef struct {
    const char *name;
    Tensor value;
    const void *owner;
} Tag;

typedef struct Carry Carry; // core/nn/flow/flow.h

typedef struct {
    // Given by the caller.
    Graph *graph;
    Store *store; // the model's parameters and buffers alone, in the order of a state_dict
    bool training;
    const char *title;        // optional: comes before the layers' paths in tables and messages
    Tensor random_counter;    // see k_random_like; needed in training
    int64_t output_size;      // the classes or outputs that the data needs; 0 if unknown
    Shape output_shape;       // of a sample, where the task knows all of it; else a scalar's
    OutputParts output_parts; // those two include them; zeros outside a regression
    int64_t vocabulary_size;  // the token ids that the data has; 0 if unknown
    int64_t sequence_length;  // of the data that the model is made for; 0 if unknown
    KeyCache cache;           // optional; the container must then have POSITION_KEY
    HeadSizeList head_sizes;
    StatePort states; // optional
    // Optional: sets Variable.frozen as each parameter is declared, and may pick more later. A
    // batch norm keeps its statistics if its weight or its `running_mean` is frozen.
    bool (*is_frozen)(void *context, const char *name);
    Adapters adapters;
    void *context;          // of those two
    bool predicts_next;     // a position's target is a later position's input
    bool syncs_batch_norm;  // with the other ranks, which build the same layers
    bool from_prior;        // a VAE's latent is drawn without regard to the input
    uint64_t run;           // tells apart the random numbers of several passes in one graph
    bool starts_orthogonal; // see nn_start_orthogonal
    // Optional: has the conditions, and takes the layers' penalties and further outputs.
    Container *container;

    // Found on the way; the strings lie in the graph's arena.
    Shape input_shape; // of a sample
    LayerTable table;
    StringList named_inputs; // the keys `input/NAME` that layers have asked for
    StringList heads;        // the tags that are outputs of the model
    bool reads_conditions, has_prior;
    bool reads_observation;   // all that the container has under STATE_KEY and TEXT_KEY
    bool carries_state;       // it would use a StatePort
    bool differs_in_training; // it has dropout or a batch norm
    const char *head_path;    // of the last linear layer; NULL if there is none
    Tensor head_input;        // likewise
    int64_t head_end;         // the parameters up to and with that layer's
    const char *mixing_layer; // the first whose output for a sample depends on the others, or NULL
    int64_t token_count;      // the model takes ids in [0, token_count); 0 if it takes no ids
    int64_t max_positions;    // 0 if no layer limits them
    // If it predicts the next: the first that may join positions other than by causal attention.
    const char *time_mixing_layer;

    // Private.
    Tensor input;
    LIST(Tag) tags;
    StringList published; // the names that layers have claimed under pred/
    Carry *carry;         // of the innermost loop or scan
    int fold_start;       // the first node of the innermost `map`
    int64_t fold;         // inside a `map`, the rows that each sample has become; else 0
    int depth;
    const char *open_path; // of the innermost layer
    int64_t parameters;
    Place sized_by_data;
    const char *unset_field;
} Build;

typedef struct {
    int n_power_iterations;
    double eps;
} SpectralNorm;

typedef struct {
    Build *build;
    const char *path; // dotted
    // If set, it applies to the linear and convolution layers of this scope and its children.
    const SpectralNorm *spectral_norm;
} Scope;

Scope child(Scope scope, const char *name);
Scope child_at(Scope scope, int64_t index);

// The variable `PATH.name`, which `declaration` describes and the first pass declares.
Variable *nn_variable(Scope scope, const char *name, Variable declaration);
// The value of a float32 parameter.
Tensor nn_parameter(Scope scope, const char *name, Shape shape, Init init);
// A float32 buffer. A layer with state uses k_read and k_write on it, and writes only in training.
Variable *nn_buffer(Scope scope, const char *name, Shape shape, double initial);
// Whether `PATH.name` is one that training leaves alone.
bool nn_is_frozen(Scope scope, const char *name);
// Uniform in [0, 1), in the shape of `x`: fresh in each step, and this scope's own.
Tensor nn_random_like(Scope scope, Tensor x);
// Standard normal, likewise.
Tensor nn_normal(Scope scope, Shape shape);
// One uniform number for the whole batch, the same in each of its micro-batches.
Tensor nn_random_scalar(Scope scope);
// Settles a layer's output size: `given` if it is positive, else what the data needs, which only
// the model's last layer with a size may take. `field` names the size in errors.
int64_t nn_output_size(Scope scope, int64_t given, const char *field);
// The channels of the pictures or masks that the data needs; 0 if unknown.
int64_t nn_needed_channels(Scope scope);
// As nn_output_size, for those.
int64_t nn_output_channels(Scope scope, int64_t given);

// What is built between these two is one layer: errors name it, and it has a row in the table.
// Beginning a layer in the scope of the one that is open adds no second row.
typedef struct {
    Build *build;
    Place outer;
    const char *outer_path;
    int row, first_node;
    int64_t parameters;
} OpenLayer;

OpenLayer layer_begin(Scope scope, const char *type);
// Returns `output`.
Tensor layer_end(OpenLayer layer, Tensor output);
