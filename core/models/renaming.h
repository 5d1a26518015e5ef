// The names that other libraries give to the tensors of kiln's models, which have torchvision's.
#pragma once

#include "core/base/array.h"

typedef struct {
    int count;
    long items[4];
} Numbers;

// The length of the start of `name` that fits `pattern`, or 0. A `#` stands for a number.
size_t name_match(const char *pattern, const char *name, Numbers *numbers);

typedef struct {
    ArrayList arrays;
    const char *library; // whose names the file has; NULL if they are left as they are
    StringList unused;   // of layers that kiln's model does not have
} Renamed;

// `model` is a component's name. The arrays' own names tell which library wrote them.
Renamed rename_arrays(Arena *arena, ArrayList arrays, const char *model);
