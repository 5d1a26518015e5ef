// What kiln knows of an architecture whose weights others publish. A model's LayerType points to
// it.
#pragma once

#include "core/models/pretrained.h"
#include "core/models/renaming.h"
#include "core/nn/layer.h"

typedef struct {
    int64_t tokens, positions; // what `auto` came to
} DecoderSizes;

// Each member is optional.
struct Family {
    // The usual sizes, for a config that has no data to tell them.
    Shape input; // of a sample
    int64_t classes, tokens;

    // How published weights become the model's.
    const NameTable *names;
    const char *prefix; // of the names of all parameters but the head's, which a file may lack
    const char *head;   // the layer that starts fresh if the data has other classes
    void (*fit)(Arena *arena, Fitted *fitted, Shape input); // after those

    // Of a language model.
    const char *positions_field; // that limits the length
    bool positions_can_grow;     // since they have no weights
    // Its config.json for `transformers`, as a new reference. Fails with ERROR_CONFIG if that has
    // no such model.
    json_t *(*describe)(const Instance *instance, DecoderSizes sizes, Error *error);
};

#define IMAGENET_SIZES .input = {3, {3, 224, 224}}, .classes = 1000
#define TEXT_SIZES .input = {1, {1024}}

// Never NULL: a layer that has none gets an empty one.
static inline const Family *family_of(const LayerType *type) {
    static const Family none;
    return type->family ? type->family : &none;
}
