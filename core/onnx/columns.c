// The encodings of core/formats/table/encoding.h as ONNX nodes. A column is [batch]: float32
// numbers, float64 seconds or strings, with NaN or an empty string where a cell is missing.
#include "core/onnx/columns.h"

#include "core/base/byte_map.h"
#include "core/base/utf8.h"

static const char *constant_double(Builder *builder, double value) {
    return constant_array(
        builder, (Array){DTYPE_F64, .data = arena_copy(builder->arena, &value, sizeof value)});
}

static const char *side_by_side(Builder *builder, StringList parts) {
    const char *joined = emit(builder, "Concat", parts.items, parts.count);
    set_int(builder, "axis", 1);
    return joined;
}

static const char *as_matrix(Builder *builder, const char *vector) {
    return EMIT(builder, "Unsqueeze", vector, constant_ints(builder, SHAPE(1)));
}

static const char *encode_date(Builder *builder, const ColumnEncoding *column, const char *x) {
    StringList parts = {0};
    const char *centred = EMIT(builder, "Sub", x, constant_double(builder, column->mean));
    PUSH(builder->arena, &parts,
         emit_cast(builder, EMIT(builder, "Div", centred, constant_double(builder, column->std)),
                   DTYPE_F32));
    for (int i = 0; i < column->periods.count; i++) {
        double period = column->periods.items[i];
        const char *within = EMIT(builder, "Mod", x, constant_double(builder, period));
        set_int(builder, "fmod", 1);
        const char *angle =
            EMIT(builder, "Mul", within, constant_double(builder, 2 * M_PI / period));
        angle = emit_cast(builder, angle, DTYPE_F32);
        PUSH(builder->arena, &parts, EMIT(builder, "Sin", angle));
        PUSH(builder->arena, &parts, EMIT(builder, "Cos", angle));
    }
    return side_by_side(builder, parts);
}

static void encode_numbers(Builder *builder, const ColumnEncoding *column, StringList *parts) {
    const char *x = as_matrix(builder, column->name), *values;
    if (column->type == COLUMN_DATE) {
        values = encode_date(builder, column, x);
        x = emit_cast(builder, x, DTYPE_F32);
    } else {
        values = EMIT(builder, "Sub", x, constant_float(builder, column->mean));
        values = EMIT(builder, "Div", values, constant_float(builder, column->std));
    }
    const char *missing = EMIT(builder, "IsNaN", x);
    PUSH(builder->arena, parts,
         EMIT(builder, "Where", missing, constant_float(builder, 0), values));
    if (column->marks_missing) PUSH(builder->arena, parts, emit_cast(builder, missing, DTYPE_F32));
}

// A category is known by its text and by its key. A missing cell is the one after the last.
static void encode_text(Builder *builder, const ColumnEncoding *column, StringList *parts) {
    Arena *arena = builder->arena;
    ByteMap known = {arena};
    for (int i = 0; i < column->categories.count; i++) {
        byte_map_add(&known, bytes_of_text(column->categories.items[i]), i);
        byte_map_add(&known, bytes_of_text(cell_key(arena, column->categories.items[i])), i);
    }
    byte_map_add(&known, bytes_of_text(""), column->categories.count);
    const char *index = as_matrix(builder, emit_lookup(builder, column->name, &known));
    Array all = array_new(arena, DTYPE_I64, SHAPE(encoding_width(column)));
    for (int64_t i = 0; i < all.shape.dims[0]; i++)
        ((int64_t *)all.data)[i] = i;
    PUSH(
        arena, parts,
        emit_cast(builder, EMIT(builder, "Equal", index, constant_array(builder, all)), DTYPE_F32));
}

static bool check_name(const Builder *builder, const char *name, DeclarationList inputs,
                       DeclarationList outputs, Error *error) {
    bool is_taken = *name == '/';
    for (int i = 1; i < inputs.count; i++)
        is_taken |= str_equal(name, inputs.items[i].name);
    for (int i = 0; i < outputs.count; i++)
        is_taken |= str_equal(name, outputs.items[i].name);
    for (int i = 0; i < builder->weights.count; i++)
        is_taken |= str_equal(name, builder->weights.items[i].name);
    if (!is_taken) return true;
    fail(error, ERROR_CONFIG, "the column \"%s\" has a name that the model uses itself", name);
    return error_hint(error, "export without export.preprocess, or rename it and train again");
}

bool columns_lower(Builder *builder, const ColumnEncodings *columns, DeclarationList *inputs,
                   DeclarationList outputs, Error *error) {
    Arena *arena = builder->arena;
    Declaration whole = inputs->items[0];
    DeclarationList declared = {0};
    StringList parts = {0};
    int own_nodes = builder->nodes.count;
    builder->node = arena_copy(arena, &(Node){.place.path = "columns"}, sizeof(Node));
    for (const ColumnEncoding *column = columns->items; column < columns->items + columns->count;
         column++) {
        if (!check_name(builder, column->name, *inputs, outputs, error)) return false;
        TensorType type = {column->type == COLUMN_DATE ? DTYPE_F64 : DTYPE_F32,
                           SHAPE(whole.type.shape.dims[0])};
        PUSH(arena, &declared,
             (Declaration){column->name, type, {whole.dim_names[0]}, column->type == COLUMN_TEXT});
        (column->type == COLUMN_TEXT ? encode_text : encode_numbers)(builder, column, &parts);
    }
    const char *encoded = side_by_side(builder, parts);
    int count = builder->nodes.count;
    const OnnxNode *nodes = arena_copy(arena, builder->nodes.items, (size_t)count * sizeof *nodes);
    for (int i = 0; i < count; i++) {
        Onnx__NodeProto *node = nodes[i].proto;
        for (size_t k = 0; i < own_nodes && k < node->n_input; k++)
            if (str_equal(node->input[k], whole.name)) node->input[k] = (char *)encoded;
        builder->nodes.items[(i + count - own_nodes) % count] = nodes[i];
    }
    for (int i = 1; i < inputs->count; i++)
        PUSH(arena, &declared, inputs->items[i]);
    *inputs = declared;
    return true;
}
