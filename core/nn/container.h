// The tensors of one batch, by key: what losses and metrics read. A task sets `input`, `target`,
// `pred`, `epoch` and `step`, and any `input/KEY` or `pred/KEY`; `model/PATH` is a parameter.
//
//     Container container = {.graph = graph, .model = store};
//     container_set(&container, "pred", pred);
#pragma once

#include "core/graph/graph.h"

typedef struct {
    const char *key;
    Tensor value;
} ContainerEntry;

typedef struct {
    Graph *graph;
    const Store *model; // may be NULL
    LIST(ContainerEntry) entries;
} Container;

// Copies the key, and replaces an entry that has it.
void container_set(Container *container, const char *key, Tensor value);
// NULL if there is no such key.
Tensor container_find(const Container *container, const char *key);
// Fails in the graph, at its current place and with the nearest keys, if there is no such key.
Tensor container_get(const Container *container, const char *key);
