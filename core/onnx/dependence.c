// Follows an ONNX graph's inputs forward through its nodes.
#include "core/onnx/dependence.h"

#include "core/base/byte_map.h"
#include "core/base/utf8.h"

// An op's shape is open if its inputs from `first` on depend on `cause`.
static const struct {
    const char *op;
    size_t first;
    int cause;
} shapers[] = {
    {"NonZero", 0, DEPENDS_ON_VALUES},  {"Unique", 0, DEPENDS_ON_VALUES},
    {"Compress", 1, DEPENDS_ON_VALUES}, {"NonMaxSuppression", 0, DEPENDS_ON_VALUES},
    {"Range", 0, DEPENDS_ON_VALUES},    {"ConstantOfShape", 0, DEPENDS_ON_VALUES},
    {"Slice", 1, DEPENDS_ON_VALUES},    {"Reshape", 1, DEPENDS_ON_VALUES},
    {"Expand", 1, DEPENDS_ON_VALUES},   {"Tile", 1, DEPENDS_ON_VALUES},
    {"Split", 1, DEPENDS_ON_VALUES},    {"TopK", 1, DEPENDS_ON_VALUES},
    {"Resize", 1, DEPENDS_ON_VALUES},   {"OneHot", 1, DEPENDS_ON_VALUES},
    {"Pad", 1, DEPENDS_ON_SIZES},
};

static const char *steps[] = {"ArgMax",
                              "ArgMin",
                              "TopK",
                              "Hardmax",
                              "Floor",
                              "Ceil",
                              "Round",
                              "Sign",
                              "Equal",
                              "Less",
                              "LessOrEqual",
                              "Greater",
                              "GreaterOrEqual",
                              "QuantizeLinear",
                              "DynamicQuantizeLinear",
                              "NonMaxSuppression"};

static int flags_of(const ByteMap *known, const char *name) {
    const MapEntry *entry = byte_map_find(known, bytes_of_text(name));
    return entry ? (int)entry->value : 0;
}

static int flags_from(const ByteMap *known, const Onnx__NodeProto *node, size_t first) {
    int flags = 0;
    for (size_t i = first; i < node->n_input; i++)
        flags |= flags_of(known, node->input[i]);
    return flags;
}

// A branch or a loop may read and do anything.
static int flags_after(const ByteMap *known, const Onnx__NodeProto *node) {
    for (size_t i = 0; i < node->n_attribute; i++)
        if (node->attribute[i]->g)
            return DEPENDS_ON_SIZES | DEPENDS_ON_VALUES | HAS_OPEN_SHAPE | MAY_JUMP;
    const char *op = node->op_type;
    int flags = flags_from(known, node, 0);
    if ((str_equal(op, "Shape") || str_equal(op, "Size")) && !(flags & HAS_OPEN_SHAPE))
        return flags & DEPENDS_ON_SIZES;
    for (int i = 0; i < COUNT_OF(shapers); i++)
        if (str_equal(op, shapers[i].op) &&
            (flags_from(known, node, shapers[i].first) & shapers[i].cause))
            flags |= HAS_OPEN_SHAPE;
    if ((flags & DEPENDS_ON_VALUES) && strings_contain((StringList){steps, COUNT_OF(steps)}, op))
        flags |= MAY_JUMP;
    return flags;
}

int dependence_of(const Onnx__GraphProto *graph, StringList inputs, StringList tensors) {
    ByteMap known = {arena_new()};
    for (int i = 0; i < inputs.count; i++)
        byte_map_add(&known, bytes_of_text(inputs.items[i]), DEPENDS_ON_SIZES | DEPENDS_ON_VALUES);
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__NodeProto *node = graph->node[i];
        int flags = flags_after(&known, node);
        for (size_t k = 0; k < node->n_output; k++)
            if (*node->output[k]) byte_map_add(&known, bytes_of_text(node->output[k]), flags);
    }
    int flags = 0;
    for (int i = 0; i < tensors.count; i++)
        flags |= flags_of(&known, tensors.items[i]);
    arena_free(known.arena);
    return flags;
}
