// The list of built-in models.
#include "core/models/models.h"

extern const LayerType resnet_model, vgg_model, vit_model;

const void *const builtin_models[] = {&resnet_model, &vgg_model, &vit_model, NULL};
