// How the nodes of a task graph connect: its modes, the order of its models, and what keys mean.
#pragma once

#include "core/train/settings/course.h"

// The fields of the task.
typedef struct {
    const char *mode;
} GraphFields;

static inline const NodeSettings *node_of(const Instance *node) {
    return node->self;
}

bool node_runs(const Instance *node, const char *mode);
// NULL if there is none of that name.
const Instance *wiring_find(InstanceList nodes, const char *name);

// For TaskType.outline. It also refuses a cycle.
bool wiring_outline(Arena *arena, const Instance *root, Course *course, Error *error);
// The mode's models, each after those that it reads, and otherwise as they are written.
InstanceList wiring_models(Arena *arena, InstanceList nodes, const char *mode);
// The container's key for one that `field` of `owner` gives. A dataset's name stands for
// `of_dataset`. NULL if it names a node that has no value in this mode.
const char *wiring_key(Arena *arena, InstanceList nodes, const char *mode, const Instance *owner,
                       const char *field, const char *key, const char *of_dataset, Error *error);
