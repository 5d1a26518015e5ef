// Reads a Parquet file's schema, and puts its rows together from the leaves' levels (Melnik et al.
// 2010).
#include "core/formats/parquet/parquet.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"
#include "core/formats/parquet/column.h"

#include <math.h>

// The numbers are those of parquet.thrift.
enum { SCHEMA = 2, ROW_GROUPS = 4 };
enum { TYPE = 1, TYPE_LENGTH, REPETITION, NAME, CHILD_COUNT, CONVERTED_TYPE, SCALE };
enum { LOGICAL_TYPE = 10 };
enum { GROUP_CHUNKS = 1, GROUP_ROWS = 3 };
enum { REQUIRED, OPTIONAL, REPEATED };
enum { CONVERTED_LIST = 3, CONVERTED_DECIMAL = 5, CONVERTED_DATE, TIME_MILLIS, TIME_MICROS };
enum { TIMESTAMP_MILLIS = 9, TIMESTAMP_MICROS, UINT_8, UINT_64 = 14 };
enum { LOGICAL_LIST = 3, LOGICAL_TIME = 7, LOGICAL_TIMESTAMP, LOGICAL_FLOAT16 = 15, TIME_UNIT = 2 };
enum { MOST_DEPTH = 32, MOST_PARTS = 1 << 18, LONGEST_GROUP_NAME = 1000 };

typedef struct Part Part;

struct Part {
    const char *name;
    int64_t repetition_type;
    int definition, repetition; // the levels at which it is present, and repeats
    int first_leaf, end_leaf;
    bool is_list, is_wanted;
    LIST(Part) children;
    Thrift element;
    size_t path_length;
};

struct Parquet {
    Arena *arena;
    Bytes file;
    Thrift schema, groups;
    Part root;
    LIST(ParquetColumn) leaves;
    int next_element, next_group;
    int64_t rows_left;             // in the current group
    int64_t row_values, row_bytes; // so far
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
    part->element = element;
    // Its name comes before that of each member.
    part->path_length = parent->path_length + name.size;
    if (parent->path_length > LONGEST_GROUP_NAME) return false;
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
    Thrift metadata = thrift_read_struct(arena, &footer, error);
    *parquet =
        (Parquet){arena, file, thrift_field(metadata, SCHEMA), thrift_field(metadata, ROW_GROUPS)};
    arena_defer(arena, release, parquet);
    if (parquet->schema.children.count > MOST_PARTS)
        fail(error, ERROR_DATA, "the Parquet file's schema has more than %d fields", MOST_PARTS);
    if (failed(error) || footer.is_damaged || !read_part(parquet, &(Part){0}, 0, &parquet->root)) {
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

// A few bytes of runs can stand for any number of values.
static json_t *take_leaf(Parquet *parquet, int leaf, Error *error) {
    json_t *value = column_take(&parquet->leaves.items[leaf], error);
    if (++parquet->row_values > JSON_MOST_VALUES)
        fail(error, ERROR_DATA, "a row has more than %d values", JSON_MOST_VALUES);
    if ((parquet->row_bytes += (int64_t)json_string_length(value)) > LONGEST_RECORD)
        fail(error, ERROR_DATA, "a row is longer than %s", bytes_text(LONGEST_RECORD).text);
    return value;
}

// A list is a group around a repeated one, which is usually a group around the item.
static json_t *read_present(Parquet *parquet, const Part *part, Error *error) {
    if (!part->children.count) return take_leaf(parquet, part->first_leaf, error);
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
            json_decref(take_leaf(parquet, i, error));
        return repeats ? json_array() : json_null();
    }
    if (!repeats) return read_present(parquet, part, error);
    json_t *items = json_array();
    do {
        json_array_append_new(items, read_present(parquet, part, error));
    } while (first->repetition == part->repetition && !failed(error));
    return items;
}

static bool find_chunks(const Parquet *parquet, Thrift group, Thrift *chunks, Error *error) {
    *chunks = thrift_field(group, GROUP_CHUNKS);
    return chunks->children.count == parquet->leaves.count ||
           fail(error, ERROR_DATA, "a row group does not fit the schema");
}

static int64_t rows_of(Thrift group) {
    return min_i64(max_i64(thrift_field(group, GROUP_ROWS).number, 0), INT32_MAX);
}

static bool start_group(Parquet *parquet, Error *error) {
    Thrift group = parquet->groups.children.items[parquet->next_group++], chunks;
    if (!find_chunks(parquet, group, &chunks, error)) return false;
    parquet->rows_left = rows_of(group);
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
    parquet->row_values = parquet->row_bytes = 0;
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

// Writers give the older converted type too, wherever there is one.
static void find_meaning(Thrift element, ParquetLeaf *leaf) {
    int64_t converted = thrift_field(element, CONVERTED_TYPE).number;
    Thrift logical = thrift_field(element, LOGICAL_TYPE);
    Thrift time = thrift_field(logical, LOGICAL_TIME),
           stamp = thrift_field(logical, LOGICAL_TIMESTAMP);
    Thrift unit = thrift_field(time.id ? time : stamp, TIME_UNIT);
    bool is_micro = converted == TIME_MICROS || converted == TIMESTAMP_MICROS;
    leaf->unit = thrift_field(unit, 3).id ? 1e9 : thrift_field(unit, 2).id || is_micro ? 1e6 : 1e3;
    if (time.id || converted == TIME_MILLIS || converted == TIME_MICROS) leaf->meaning = MEANS_TIME;
    if (stamp.id || converted == TIMESTAMP_MILLIS || converted == TIMESTAMP_MICROS)
        leaf->meaning = MEANS_MOMENT;
    if (converted == CONVERTED_DATE) leaf->meaning = MEANS_DAYS;
    if (converted >= UINT_8 && converted <= UINT_64) leaf->meaning = MEANS_UNSIGNED;
    if (thrift_field(logical, LOGICAL_FLOAT16).id) leaf->meaning = MEANS_HALF;
    if (converted != CONVERTED_DECIMAL) return;
    leaf->meaning = MEANS_DECIMAL;
    leaf->unit = pow(10, (double)min_i64(max_i64(thrift_field(element, SCALE).number, 0), 100));
}

static void add_leaves(Arena *arena, const Part *group, const char *prefix, ParquetLeaves *leaves) {
    for (int i = 0; i < group->children.count; i++) {
        const Part *part = &group->children.items[i];
        ParquetLeaf leaf = {str_format(arena, "%s%s", prefix, part->name), part->first_leaf,
                            part->is_list || part->repetition > 0,
                            thrift_field(part->element, TYPE).number};
        find_meaning(part->element, &leaf);
        if (part->children.count && !leaf.repeats)
            add_leaves(arena, part, str_format(arena, "%s.", leaf.name), leaves);
        else
            PUSH(arena, leaves, leaf);
    }
}

ParquetLeaves parquet_leaves(const Parquet *parquet) {
    ParquetLeaves leaves = {0};
    add_leaves(parquet->arena, &parquet->root, "", &leaves);
    return leaves;
}

int64_t parquet_row_count(const Parquet *parquet) {
    int64_t count = 0;
    for (int i = 0; i < parquet->groups.children.count; i++)
        count += rows_of(parquet->groups.children.items[i]);
    return count;
}

bool parquet_read_leaf(const Parquet *parquet, ParquetLeaf leaf, ParquetSink *sink, void *context,
                       Error *error) {
    ParquetColumn column = parquet->leaves.items[leaf.index];
    column.state = (ColumnState){0};
    for (int i = 0; i < parquet->groups.children.count; i++) {
        Thrift group = parquet->groups.children.items[i], chunks;
        if (!find_chunks(parquet, group, &chunks, error) ||
            !column_read_all(&column, parquet->file, chunks.children.items[leaf.index],
                             rows_of(group), sink, context, error))
            return false;
    }
    return true;
}
