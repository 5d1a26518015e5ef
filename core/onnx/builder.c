// Makes ONNX nodes, attributes and constants.
#include "core/onnx/builder.h"

#include "core/base/utf8.h"

static Onnx__NodeProto *newest(const Builder *builder) {
    return builder->nodes.items[builder->nodes.count - 1].proto;
}

// A copy of an array of pointers with room for one more.
static void *extended(Builder *builder, const void *items, size_t count) {
    void *copy = NEW_ARRAY(builder->arena, void *, count + 1);
    return count ? memcpy(copy, items, count * sizeof(void *)) : copy;
}

// "/encoder.3/Conv", and then "/encoder.3/Conv_1", so a change in one layer renames nothing in
// another. The slash in front keeps these apart from the names of weights.
static char *name_in_layer(Builder *builder, const char *word) {
    const char *path = builder->node->place.path ? builder->node->place.path : "";
    char *name = str_format(builder->arena, "%s%s/%s", *path ? "/" : "", path, word);
    int64_t number = byte_map_add(&builder->uses, bytes_of_text(name), 0)->value++;
    return number ? str_format(builder->arena, "%s_%lld", name, (long long)number) : name;
}

const char *emit(Builder *builder, const char *type, const char *const *inputs, int input_count) {
    Onnx__NodeProto *node = NEW(builder->arena, Onnx__NodeProto);
    onnx__node_proto__init(node);
    node->op_type = (char *)type;
    node->name = name_in_layer(builder, type);
    while (input_count && !inputs[input_count - 1])
        input_count--;
    node->n_input = (size_t)input_count;
    node->input = NEW_ARRAY(builder->arena, char *, input_count);
    for (int i = 0; i < input_count; i++)
        node->input[i] = (char *)(inputs[i] ? inputs[i] : "");
    PUSH(builder->arena, &builder->nodes, (OnnxNode){node, builder->node});
    return add_output(builder);
}

const char *emit_with_inputs(Builder *builder, const char *type) {
    int count = builder->node->input_count;
    const char **inputs = NEW_ARRAY(builder->arena, const char *, count);
    for (int i = 0; i < count; i++)
        inputs[i] = input_name(builder, i);
    return emit(builder, type, inputs, count);
}

const char *add_output(Builder *builder) {
    Onnx__NodeProto *node = newest(builder);
    size_t index = node->n_output++;
    node->output = extended(builder, node->output, index);
    node->output[index] = str_format(builder->arena, "%s_output_%zu", node->name, index);
    return node->output[index];
}

static Onnx__AttributeProto *add_attribute(Builder *builder, const char *name,
                                           Onnx__AttributeProto__AttributeType type) {
    Onnx__AttributeProto *attribute = NEW(builder->arena, Onnx__AttributeProto);
    onnx__attribute_proto__init(attribute);
    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = type;
    Onnx__NodeProto *node = newest(builder);
    node->attribute = extended(builder, node->attribute, node->n_attribute);
    node->attribute[node->n_attribute++] = attribute;
    return attribute;
}

#define ADD_ATTRIBUTE(builder, name, TYPE) \
    add_attribute(builder, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##TYPE)

void set_int(Builder *builder, const char *name, int64_t value) {
    Onnx__AttributeProto *attribute = ADD_ATTRIBUTE(builder, name, INT);
    attribute->has_i = true;
    attribute->i = value;
}

void set_ints(Builder *builder, const char *name, Shape values) {
    Onnx__AttributeProto *attribute = ADD_ATTRIBUTE(builder, name, INTS);
    attribute->n_ints = (size_t)values.rank;
    attribute->ints = arena_copy(builder->arena, values.dims, sizeof values.dims);
}

void set_float(Builder *builder, const char *name, double value) {
    Onnx__AttributeProto *attribute = ADD_ATTRIBUTE(builder, name, FLOAT);
    attribute->has_f = true;
    attribute->f = (float)value;
}

void set_string(Builder *builder, const char *name, const char *value) {
    Onnx__AttributeProto *attribute = ADD_ATTRIBUTE(builder, name, STRING);
    attribute->has_s = true;
    attribute->s = (ProtobufCBinaryData){strlen(value), (uint8_t *)value};
}

static const char *shared_constant(Builder *builder, const char *name, Array array) {
    for (int i = 0; i < builder->weights.count; i++)
        if (str_equal(builder->weights.items[i].name, name)) return builder->weights.items[i].name;
    array.data = arena_copy(builder->arena, array.data, (size_t)array_bytes(array));
    PUSH(builder->arena, &builder->weights, (OnnxWeight){name, .array = array});
    return name;
}

const char *constant_float(Builder *builder, double value) {
    float rounded = (float)value;
    return shared_constant(builder, str_format(builder->arena, "/constant/%.9g", rounded),
                           (Array){DTYPE_F32, .data = &rounded});
}

const char *constant_ints(Builder *builder, Shape values) {
    Text name = {.arena = builder->arena};
    text_append(&name, "/constant/[");
    for (int i = 0; i < values.rank; i++)
        text_printf(&name, "%s%lld", i ? "," : "", (long long)values.dims[i]);
    text_append(&name, "]");
    return shared_constant(builder, name.data, (Array){DTYPE_I64, SHAPE(values.rank), values.dims});
}

const char *constant_array(Builder *builder, Array array) {
    const char *name = name_in_layer(builder, "constant");
    PUSH(builder->arena, &builder->weights, (OnnxWeight){name, .array = array});
    return name;
}

const char *emit_cast(Builder *builder, const char *value, DType dtype) {
    const char *result = EMIT(builder, "Cast", value);
    set_int(builder, "to", element_type(dtype_in_file(dtype)));
    return result;
}

const char *emit_lookup(Builder *builder, const char *strings, const ByteMap *map) {
    const char *result = EMIT(builder, "LabelEncoder", strings);
    newest(builder)->domain = ML_DOMAIN;
    Onnx__AttributeProto *keys = ADD_ATTRIBUTE(builder, "keys_strings", STRINGS);
    Onnx__AttributeProto *values = ADD_ATTRIBUTE(builder, "values_int64s", INTS);
    keys->n_strings = values->n_ints = (size_t)map->entries.count;
    keys->strings = NEW_ARRAY(builder->arena, ProtobufCBinaryData, keys->n_strings);
    values->ints = NEW_ARRAY(builder->arena, int64_t, values->n_ints);
    for (int i = 0; i < map->entries.count; i++) {
        MapEntry entry = map->entries.items[i];
        keys->strings[i] = (ProtobufCBinaryData){entry.key.size, (uint8_t *)entry.key.data};
        values->ints[i] = entry.value;
    }
    return result;
}

// The nearest keeps a slice of the file independent of what comes before. Of the values after the
// node, only the inputs of a cut have names.
Tensor find_equal_dim(const Builder *builder, Tensor x, int axis, int *found) {
    const Graph *graph = x->graph;
    for (int id = builder->node->id, left = graph->nodes.count; left > 0; left--) {
        id = (id ? id : graph->nodes.count) - 1;
        Tensor other = graph->nodes.items[id];
        for (*found = 0; builder->names[id] && *found < other->shape.rank; ++*found)
            if (dims_agree(builder, other, *found, x, axis)) return other;
    }
    return NULL;
}

const char *emit_dim(Builder *builder, Tensor x, int axis) {
    int64_t size = x->shape.dims[axis];
    bool varies = dim_varies(builder, x, axis);
    if (varies && !builder->names[x->id]) x = find_equal_dim(builder, x, axis, &axis);
    if (!varies || !x) return constant_ints(builder, SHAPE(size));
    const char *result = EMIT(builder, "Shape", builder->names[x->id]);
    set_int(builder, "start", axis);
    set_int(builder, "end", axis + 1);
    return result;
}

const char *input_name(const Builder *builder, int index) {
    Tensor input = builder->node->inputs[index];
    return input ? builder->names[input->id] : NULL;
}

static int64_t dim_in(const Builder *builder, int build, Tensor x, int axis) {
    return builder->builds.items[build]->nodes.items[x->id]->shape.dims[axis];
}

bool dim_varies(const Builder *builder, Tensor x, int axis) {
    for (int i = 1; i < builder->builds.count; i++)
        if (dim_in(builder, i, x, axis) != dim_in(builder, 0, x, axis)) return true;
    return false;
}

bool dims_agree(const Builder *builder, Tensor a, int a_axis, Tensor b, int b_axis) {
    for (int i = 0; i < builder->builds.count; i++)
        if (dim_in(builder, i, a, a_axis) != dim_in(builder, i, b, b_axis)) return false;
    return true;
}
