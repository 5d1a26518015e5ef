// The names that other libraries give to the tensors of kiln's models, which have torchvision's.
#pragma once

#include "core/base/array.h"

typedef struct {
    int count;
    long items[4];
} Numbers;

// The length of the start of `name` that fits `pattern`, or 0. A `#` stands for a number.
size_t name_match(const char *pattern, const char *name, Numbers *numbers);

typedef enum {
    RENAMED_AS_IT_IS,
    RENAMED_FLATTENED, // a convolution that covers its input is a linear layer
    RENAMED_UNUSED,
    // The three projections of attention are stacked into one.
    RENAMED_QUERY,
    RENAMED_KEY,
    RENAMED_VALUE,
} NameTreatment;

// Replaces the start of a name. In `to`, a `#` is the next number of `from`, and a `+` one more.
typedef struct {
    const char *from, *to;
    NameTreatment treatment;
} NameRule;

// One library's names. It applies to a file that has a name for its first rule.
typedef struct {
    const char *library;
    const char *wrapper;   // comes first in some names, if the model was saved with a head
    const NameRule *rules; // up to {0}
} NameTable;

typedef struct {
    ArrayList arrays;
    const char *library; // whose names the file has; NULL if they are left as they are
    StringList unused;   // of layers that kiln's model does not have
} Renamed;

// `tables` ends with {0}, or is NULL. The arrays' own names tell which library wrote them.
Renamed rename_arrays(Arena *arena, ArrayList arrays, const NameTable *tables);
