// Reads a Parquet file's schema, and puts its rows together from the leaves' levels (Melnik et al.
// 2010).
#include "core/formats/parquet/parquet.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"
#include "core/formats/parquet/column.h"

// The numbers are those of parquet.thrift.
enum { SCHEMA = 2, ROW_GROUPS = 4 };
enum { TYPE = 1, TYPE_LENGTH, REPETITION, NAME, CHILD_COUNT, CONVERTED_TYPE, LOGICAL_TYPE = 10 };
enum { GROUP_CHUNKS = 1, GROUP_ROWS = 3 };
enum { REQUIRED, OPTIONAL, REPEATED };
enum { CONVERTED_LIST = 3, LOGICAL_LIST = 3 };
enum { MOST_DEPTH = 32 };

typedef struct Part Part;

struct Part {
    const char *name;
    int64_t repetition_type;
    int definition, repetition; // the levels at which it is present, and repeats
    int first_leaf, end_leaf;
    bool is_list, is_wanted;
    LIST(Part) children;
};

struct Parquet {
    Arena *arena;
    Bytes file;
    Thrift schema, groups;
    Part root;
    LIST(ParquetColumn) leaves;
    int next_element, next_group;
    int64_t rows_left; // in the current group
};

bool parquet_detect(Bytes file) {
    return bytes_start_with(file, "PAR1\x15", 5) || // the type of a page's first field
           (file.size >= 12 && bytes_start_with(file, "PAR1", 4) &&
            bytes_start_with(bytes_from(file, file.size - 4), "PAR1", 4));
}

static bool read_part(Parquet *parquet, const Part *parent, int depth, Part *part) {
    if (parquet->next_element == parquet->schema.children.count || depth > MOST_DEPTH) return false;
    Thrift element = parquet->schema.children.items[parquet->next_element++];
    Bytes name = thrift_field(element, NAME).bytes;
    int64_t type = depth ? thrift_field(element, REPETITION).number : REQUIRED;
    Text mended = {.arena = parquet->arena};
    text_append_mended(&mended, name);
    *part = (Part){text_string(&mended),
                   type,
                   parent->definition + (type != REQUIRED),
                   parent->repetition + (type == REPEATED),
                   parquet->leaves.count,
                   .is_list = thrift_field(element, CONVERTED_TYPE).number == CONVERTED_LIST ||
                              thrift_field(thrift_field(element, LOGICAL_TYPE), LOGICAL_LIST).id};
    for (int64_t i = thrift_field(element, CHILD_COUNT).number; i > 0; i--) {
        Part child;
        if (!read_part(parquet, part, depth + 1, &child)) return false;
        PUSH(parquet->arena, &part->children, child);
    }
    if (!part->children.count)
        PUSH(parquet->arena, &parquet->leaves,
             (ParquetColumn){thrift_field(element, TYPE).number,
                             thrift_field(element, TYPE_LENGTH).number, part->definition,
                             part->repetition});
    part->end_leaf = parquet->leaves.count;
    return true;
}

static void release(void *resource) {
    Parquet *parquet = resource;
    for (int i = 0; i < parquet->leaves.count; i++)
        column_close(&parquet->leaves.items[i]);
}

Parquet *parquet_open(Arena *arena, Bytes file, StringList wanted, Error *error) {
    Parquet *parquet = NEW(arena, Parquet);
    bool has_end = file.size >= 12 && bytes_start_with(bytes_from(file, file.size - 4), "PAR1", 4);
    size_t size = has_end ? load_little_endian(file.data + file.size - 8, 4) : 0;
    if (!has_end || size > file.size - 12) {
        fail(error, ERROR_DATA, "the Parquet file is cut short");
        return NULL;
    }
    Cursor footer = {{file.data + file.size - 8 - size, size}};
    Thrift metadata = thrift_read_struct(arena, &footer);
    *parquet =
        (Parquet){arena, file, thrift_field(metadata, SCHEMA), thrift_field(metadata, ROW_GROUPS)};
    arena_defer(arena, release, parquet);
    if (footer.is_damaged || !read_part(parquet, &(Part){0}, 0, &parquet->root)) {
        fail(error, ERROR_DATA, "the Parquet file's schema is damaged");
        return NULL;
    }
    for (int i = 0; i < parquet->root.children.count; i++) {
        Part *column = &parquet->root.children.items[i];
        column->is_wanted = !wanted.count || strings_contain(wanted, column->name);
    }
    return parquet;
}

static json_t *read_field(Parquet *parquet, const Part *part, Error *error);

// A list is a group around a repeated one, which is usually a group around the item.
static json_t *read_present(Parquet *parquet, const Part *part, Error *error) {
    if (!part->children.count) return column_take(&parquet->leaves.items[part->first_leaf], error);
    const Part *inner = part->children.items;
    if (part->is_list && part->children.count == 1) {
        Part item = *inner;
        item.is_list = item.children.count == 1 && !str_equal(item.name, "array") &&
                       !str_ends_with(item.name, "_tuple") && item.repetition_type == REPEATED;
        return read_field(parquet, part->repetition_type == REPEATED ? inner : &item, error);
    }
    json_t *object = json_object();
    for (int i = 0; i < part->children.count; i++)
        json_object_set_new(object, inner[i].name, read_field(parquet, &inner[i], error));
    return object;
}

static json_t *read_field(Parquet *parquet, const Part *part, Error *error) {
    const ParquetColumn *first = &parquet->leaves.items[part->first_leaf];
    bool repeats = part->repetition_type == REPEATED;
    if (first->definition < part->definition) {
        for (int i = part->first_leaf; i < part->end_leaf; i++)
            json_decref(column_take(&parquet->leaves.items[i], error));
        return repeats ? json_array() : json_null();
    }
    if (!repeats) return read_present(parquet, part, error);
    json_t *items = json_array();
    do {
        json_array_append_new(items, read_present(parquet, part, error));
    } while (first->repetition == part->repetition && !failed(error));
    return items;
}

static bool start_group(Parquet *parquet, Error *error) {
    Thrift group = parquet->groups.children.items[parquet->next_group++];
    Thrift chunks = thrift_field(group, GROUP_CHUNKS);
    if (chunks.children.count != parquet->leaves.count)
        return fail(error, ERROR_DATA, "a row group does not fit the schema");
    parquet->rows_left = thrift_field(group, GROUP_ROWS).number;
    for (int c = 0; c < parquet->root.children.count; c++) {
        const Part *column = &parquet->root.children.items[c];
        for (int i = column->first_leaf; column->is_wanted && i < column->end_leaf; i++)
            if (!column_start(&parquet->leaves.items[i], parquet->file, chunks.children.items[i],
                              error))
                return error_context(error, "column %s", column->name);
    }
    return true;
}

json_t *parquet_next(Parquet *parquet, Error *error) {
    while (parquet->rows_left <= 0)
        if (parquet->next_group == parquet->groups.children.count || !start_group(parquet, error))
            return NULL;
    parquet->rows_left--;
    json_t *row = json_object();
    for (int i = 0; i < parquet->root.children.count; i++) {
        const Part *column = &parquet->root.children.items[i];
        json_object_set_new(row, column->name,
                            column->is_wanted ? read_field(parquet, column, error) : json_null());
        if (!failed(error)) continue;
        error_context(error, "column %s", column->name);
        json_decref(row);
        return NULL;
    }
    return row;
}
