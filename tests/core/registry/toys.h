// A small registry with every type of field, for tests.
#pragma once

#include "core/registry/registry.h"

typedef struct {
    double lr;
} ToyCommon;

typedef struct {
    float momentum;
    bool nesterov;
} ToySgd;

typedef struct {
    int64_t channels;
    IntPair padding;
} ToyWindow;

typedef struct {
    ToyWindow window;
    enum { TOY_ZEROS, TOY_REFLECT } mode;
} ToyConv;

typedef struct {
    InstanceList layers;
} ToyStack;

typedef struct {
    StringList params;
} ToyGroup;

typedef struct {
    Instance *model, *optimizer;
    InstanceList callbacks, groups;
    double lr;
    int threads;
    const char *name, *path;
    StringList columns;
    IntList steps;
    const Value *notes;
    struct ToyExport {
        bool preprocess;
    } export;
} ToySettings;

extern const Kind toy_layer, toy_optimizer;
extern const Component toy_settings;

Registry *toy_registry(void);
