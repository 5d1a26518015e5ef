// Published weights: a file of arrays or of PyTorch's, a folder in Hugging Face's layout, or
// hf://ORG/NAME.
//
//     Pretrained *source = pretrained_open(arena, "hf://timm/resnet18.a1_in1k", true, error);
//     ... build a model, such as pretrained_model(arena, source, error), into `store` ...
//     Fitted fitted = pretrained_fit(arena, source, model, store, input_shape);
//     weights_load(device, &fitted.store, fitted.arrays, source->name, true, error);
#pragma once

#include "core/formats/json.h"
#include "core/graph/variable.h"
#include "core/registry/registry.h"

typedef struct {
    const char *name; // the source; one on the Hub with its commit
    ArrayList arrays; // mapped, under the publisher's names
    json_t *config;   // config.json; may be NULL

    // How inputs were normalised, as in core/data/signature.h.
    int channels; // 0 if the source does not say
    double scale; // 0 for the usual 1/255
    const double *mean, *std;

    StringList notes; // for the log: what of a PyTorch file was taken
} Pretrained;

// Whether the text names such weights, and not a run.
bool pretrained_is_source(const char *source);
// Whether it names one file of them.
bool pretrained_is_file(const char *source);
// Whether it names a folder or a model on the Hub, which can describe itself.
bool pretrained_is_repository(const char *source);

// Unless `may_download`, nothing is contacted or written. Failures are those of core/net/hub.h.
Pretrained *pretrained_open(Arena *arena, const char *source, bool may_download, Error *error);

// The config of the model that config.json describes, with `num_classes` left to the data. Fails
// with ERROR_CONFIG if kiln has no such model.
Value *pretrained_model(Arena *arena, const Pretrained *source, Error *error);
// Fails as that would, by config.json alone, so that no weights are downloaded in vain.
bool pretrained_check_model(Arena *arena, const char *source, bool may_download, Error *error);

typedef struct {
    ArrayList arrays; // under the model's names, without those that it has no use for
    Store store;      // the model's variables, without a head that starts fresh
    StringList notes; // for the log: what was renamed, resized and left
} Fitted;

// Adapts the arrays to a model whose variables are in `store`, and whose samples have the shape
// `input`. One that has no Family only gets them without wrappers' prefixes.
Fitted pretrained_fit(Arena *arena, const Pretrained *source, const Instance *model,
                      const Store *store, Shape input);
