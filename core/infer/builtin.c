// The list of built-in post-processors.
#include "core/infer/postprocessor.h"

#define POSTPROCESSORS(X) \
    X(argmax)             \
    X(softmax)            \
    X(sigmoid)            \
    X(threshold)          \
    X(clamp)              \
    X(denormalize)        \
    X(palette)

#define DECLARE(name) extern const PostprocessorType name##_postprocessor;
#define ADDRESS(name) &name##_postprocessor,

POSTPROCESSORS(DECLARE)

const void *const builtin_postprocessors[] = {POSTPROCESSORS(ADDRESS) NULL};
