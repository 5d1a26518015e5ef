// The encodings of core/formats/table/encoding.h as ONNX nodes. A column is [batch]: float32
// numbers, float64 seconds or strings, with NaN or an empty string where a cell is missing.
#include "core/onnx/columns.h"

#include "core/base/byte_map.h"
#include "core/base/random.h"
#include "core/base/utf8.h"
#include "core/formats/table/encoding.h"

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

static void encode_numbers(Builder *builder, const ColumnEncoding *column, FloatList markers,
                           StringList *parts) {
    const char *x = as_matrix(builder, column->name), *values;
    if (column->type == COLUMN_DATE) {
        values = encode_date(builder, column, x);
        x = emit_cast(builder, x, DTYPE_F32);
    } else {
        values = EMIT(builder, "Sub", x, constant_float(builder, column->mean));
        values = EMIT(builder, "Div", values, constant_float(builder, column->std));
    }
    const char *missing = EMIT(builder, "IsNaN", x);
    for (int i = 0; i < markers.count && column->type == COLUMN_NUMBER; i++)
        missing = EMIT(builder, "Or", missing,
                       EMIT(builder, "Equal", x, constant_float(builder, markers.items[i])));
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

static DType dtype_of_column(const ColumnEncoding *column) {
    return column->type == COLUMN_TEXT   ? DTYPE_TEXT
           : column->type == COLUMN_DATE ? DTYPE_F64
                                         : DTYPE_F32;
}

const char *columns_lower(Builder *builder, const OnnxExport *export, DeclarationList *inputs,
                          DeclarationList outputs, Error *error) {
    Arena *arena = builder->arena;
    const ColumnEncodings *columns = export->columns;
    Declaration whole = inputs->items[0];
    DeclarationList declared = {0};
    StringList parts = {0};
    int own_nodes = builder->nodes.count;
    builder->node = arena_copy(arena, &(Node){.place.path = "columns"}, sizeof(Node));
    for (const ColumnEncoding *column = columns->items; column < columns->items + columns->count;
         column++) {
        if (!check_name(builder, column->name, *inputs, outputs, error)) return NULL;
        TensorType type = {dtype_of_column(column), SHAPE(whole.type.shape.dims[0])};
        PUSH(arena, &declared, (Declaration){column->name, type, {whole.dim_names[0]}});
        if (column->type == COLUMN_TEXT)
            encode_text(builder, column, &parts);
        else
            encode_numbers(builder, column, export->missing_numbers, &parts);
    }
    const char *encoded = side_by_side(builder, parts);
    int count = builder->nodes.count;
    const OnnxNode *nodes = arena_copy(arena, builder->nodes.items, (size_t)count * sizeof *nodes);
    for (int i = 0; i < count; i++) {
        Onnx__NodeProto *node = nodes[i].proto;
        if (i < own_nodes) rename_among(node->input, node->n_input, whole.name, encoded);
        builder->nodes.items[(i + count - own_nodes) % count] = nodes[i];
    }
    for (int i = 1; i < inputs->count; i++)
        PUSH(arena, &declared, inputs->items[i]);
    *inputs = declared;
    return encoded;
}

// These two write a cell that is not missing, and its stretch of the encoded row.

static void make_category(const ColumnEncoding *column, double draw, const char **cell, float *to) {
    int index = (int)(draw * (column->categories.count + 1));
    *cell = index < column->categories.count ? column->categories.items[index] : "\1unknown";
    if (index < column->categories.count) to[index] = 1;
}

static void make_number(const ColumnEncoding *column, double draw, Array cells, int64_t row,
                        float *to) {
    array_set(cells, row, column->mean + column->std * (4 * draw - 2));
    double x = array_get(cells, row);
    *to++ = column->type == COLUMN_DATE ? (float)((x - column->mean) / column->std)
                                        : ((float)x - (float)column->mean) / (float)column->std;
    for (int i = 0; i < column->periods.count; i++) {
        double angle = 2 * M_PI * fmod(x, column->periods.items[i]) / column->periods.items[i];
        *to++ = (float)sin(angle);
        *to++ = (float)cos(angle);
    }
}

ArrayList columns_example(Arena *arena, const OnnxExport *export, Array encoded) {
    int64_t rows = encoded.shape.dims[0], start = 0;
    FloatList markers = export->missing_numbers;
    ArrayList all = {0};
    for (int c = 0; c < export->columns->count; c++) {
        const ColumnEncoding *column = &export->columns->items[c];
        const char **texts = NEW_ARRAY(arena, const char *, rows);
        Array cells = column->type == COLUMN_TEXT
                          ? (Array){DTYPE_TEXT, SHAPE(rows), texts}
                          : array_new(arena, dtype_of_column(column), SHAPE(rows));
        for (int64_t row = 0; row < rows; row++) {
            float *to = (float *)array_rows(encoded, row, 1).data + start;
            double draw = random_uniform(str_hash(column->name), (uint64_t)(rows + row));
            bool is_missing = (row + c) % 4 == 3;
            bool is_marked = column->type == COLUMN_NUMBER && markers.count && draw < 0.5;
            texts[row] = "";
            if (is_missing && column->marks_missing) to[encoding_width(column) - 1] = 1;
            if (column->type == COLUMN_TEXT && !is_missing)
                make_category(column, draw, &texts[row], to);
            else if (!is_missing)
                make_number(column, draw, cells, row, to);
            else if (column->type != COLUMN_TEXT)
                array_set(cells, row, is_marked ? markers.items[0] : NAN);
        }
        PUSH(arena, &all, (NamedArray){column->name, cells});
        start += encoding_width(column);
    }
    return all;
}
