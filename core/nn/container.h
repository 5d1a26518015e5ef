// The tensors of one batch, by key: what losses and metrics read. A task sets `input`, `target`,
// `pred`, `epoch` and `step`, and any `input/KEY` or `pred/KEY`; `model/PATH` is a parameter.
//
//     Container container = {.graph = graph, .model = store};
//     container_set(&container, "pred", pred);
#pragma once

#include "core/graph/graph.h"

// What a task knows of an entry that is logits, or that was made of them. Else it is all zeros.
typedef struct {
    Tensor logits;
    Tensor probabilities;   // those that they stand for, from 0 to 1
    const char *logits_key; // if the entry is an estimate that was made of them: where they lie
} Scores;

typedef struct {
    const char *key;
    Tensor value;
    Scores scores;
    bool is_normalized; // though it is post-processed
} ContainerEntry;

// A term that a layer or a task adds to the loss, unless the config has one that reads the same.
typedef struct {
    const char *name;
    const char *loss; // in YAML
    double weight;    // NaN unless the config states it
    double usual_weight;
    Origin origin;
    const char *setting; // optional: the one that states it, where that is not just a weight
    // If set, it is a measure: a mean that is logged beside the loss and is no part of it. Its
    // items are counted as those under this key of the batch.
    const char *counted_like;
} Penalty;

typedef struct {
    Graph *graph;
    const Store *model; // may be NULL
    LIST(ContainerEntry) entries;
    LIST(Penalty) penalties;
    // If `pred` estimates images: x * pixel_scale + pixel_shift has pixels from 0 to 1. Else empty.
    Array pixel_scale, pixel_shift;
    // If `pred` estimates a table's numbers: x * unit_scale + unit_shift has their units.
    Array unit_scale, unit_shift;
    Array token_bytes; // if the data is text: the length of each token, or 0 for a special one
} Container;

// Copies the key, and replaces an entry that has it.
void container_set(Container *container, const char *key, Tensor value);
// The same for a value that says what the entry `from` says, perhaps in other units, and so has its
// scores.
void container_restate(Container *container, const char *key, Tensor value, const char *from);
// NULL if there is no such key.
ContainerEntry *container_entry(const Container *container, const char *key);
Tensor container_find(const Container *container, const char *key);
// Fails in the graph, at its current place and with the nearest keys, if there is no such key.
Tensor container_get(const Container *container, const char *key);
// The entry's. Where the task has said nothing, what is not post-processed is taken as logits.
Scores container_scores(const Container *container, const char *key);
// The logits of those scores, or if there are none, as container_get.
Tensor container_get_logits(const Container *container, const char *key);
// Whether what lies under the key is in the units of the data's own files.
bool container_has_data_units(const Container *container, const char *key);
// `x`, which is or comes from what lies under that key, in those units.
Tensor container_in_data_units(const Container *container, const char *key, Tensor x);
// `input`, or if there are only named ones, the first `input/KEY`.
Tensor container_first_input(const Container *container);
// The images under a key, with pixels from 0 to 1: for what has no `data_range` of its own. Fails
// if the task's outputs are not images, or if a post-processor has changed their units.
Tensor container_get_pixels(const Container *container, const char *key);

// Penalties of one name are one term, and must agree on its weight.
void container_add_penalty(Container *container, Penalty penalty);
// Adds each sample's mean of `items` to `pred/NAME`, and the mean of that as a penalty.
void container_penalize(Container *container, const char *name, Tensor items, double weight,
                        double usual_weight);

// int32 [batch, time], where several sequences share a row: whose each token is, and its place
// there.
#define SEGMENT_KEY "input/segment"
#define POSITION_KEY "input/position"

#define POST_PROCESSED "post_processed/"

// What a policy observes: its model's input, and beside that float32 [batch, features], and int32
// [batch, length] bytes of UTF-8 that end in zeros.
#define OBSERVATION_KEY "observation"
#define STATE_KEY "observation/state"
#define TEXT_KEY "observation/text"
