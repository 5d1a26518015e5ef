// Packs a table's rows, and spreads out their categories only as they are read.
#include "core/data/table/rows.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/data/class_names.h"

enum { BLOCK_ROWS = 512, BLOCKS_IN_A_JOB = 64, UNKNOWN = -1 };

// A row has the slots of its features, then those of its targets. A text has one, for its
// category's index. A missing cell has NaN in its first.
typedef struct {
    Split split;
    DataTable places; // has no cells
    float *slots;
    int64_t stride, first_target;
} Rows;

typedef struct {
    const ColumnEncoding *encoding;
    const TableColumn *cells;
    const int32_t *indices; // of each of its texts among the categories
    int64_t slot;
} Packer;

typedef struct {
    Rows *rows;
    LIST(Packer) columns;
} Packing;

static int64_t slot_count(const ColumnEncoding *encoding) {
    return 1 + 2 * (int64_t)encoding->periods.count;
}

static void spread(const ColumnEncodings *encodings, const float *slots, float *to) {
    for (const ColumnEncoding *own = encodings->items; own < encodings->items + encodings->count;
         slots += slot_count(own++)) {
        int64_t width = own->type == COLUMN_TEXT ? own->categories.count : slot_count(own);
        bool is_missing = isnan(*slots), is_zero = is_missing || own->type == COLUMN_TEXT;
        for (int64_t i = 0; i < width; i++)
            to[i] = is_zero ? 0 : slots[i];
        if (own->type == COLUMN_TEXT && *slots >= 0) to[(int)*slots] = 1;
        if (own->marks_missing) to[width] = is_missing;
        to += width + own->marks_missing;
    }
}

static bool read_row(const Split *split, int64_t index, uint64_t key, void *const *fields,
                     Error *error) {
    const Rows *rows = (const Rows *)split;
    const Signature *signature = split->signature;
    const float *slots = rows->slots + index * rows->stride, *targets = slots + rows->first_target;
    if (fields[0]) spread(signature->fields[0].columns, slots, fields[0]);
    if (signature->count == 1 || !fields[1]) return true;
    if (signature->fields[1].dtype == DTYPE_I32)
        *(int32_t *)fields[1] = (int32_t)*targets;
    else
        memcpy(fields[1], targets, (size_t)(rows->stride - rows->first_target) * sizeof *targets);
    return true;
}

static char *locate_row(const Split *split, Arena *arena, int64_t index, int field) {
    return table_place(arena, &((const Rows *)split)->places, index);
}

static void pack_date(const ColumnEncoding *encoding, double seconds, float *to) {
    *to++ = (float)((seconds - encoding->mean) / encoding->std);
    for (int i = 0; i < encoding->periods.count; i++) {
        double period = encoding->periods.items[i];
        float angle = (float)(fmod(seconds, period) * (2 * M_PI / period));
        *to++ = sinf(angle);
        *to++ = cosf(angle);
    }
}

// Targets stay in their own units, since the graph normalises them.
static void pack_block(const Rows *rows, Packer column, int64_t first, int64_t end) {
    const ColumnEncoding *encoding = column.encoding;
    const double *numbers = column.cells->numbers;
    const int32_t *codes = column.cells->codes;
    int64_t stride = rows->stride;
    float *to = rows->slots + column.slot;
    bool is_target = column.slot >= rows->first_target;
    float mean = is_target ? 0 : (float)encoding->mean, std = is_target ? 1 : (float)encoding->std;
    if (encoding->type == COLUMN_NUMBER)
        for (int64_t row = first; row < end; row++)
            to[row * stride] = ((float)numbers[row] - mean) / std;
    if (encoding->type == COLUMN_DATE)
        for (int64_t row = first; row < end; row++)
            pack_date(encoding, numbers[row], to + row * stride);
    if (encoding->type == COLUMN_TEXT)
        for (int64_t row = first; row < end; row++)
            to[row * stride] = codes[row] < 0 ? NAN : (float)column.indices[codes[row]];
}

// A block of rows stays in the cache while each column goes into it.
static void pack_job(void *context, int64_t job) {
    const Packing *packing = context;
    int64_t first = job * BLOCKS_IN_A_JOB * BLOCK_ROWS;
    int64_t end =
        min_i64(packing->rows->split.count, first + (int64_t)BLOCKS_IN_A_JOB * BLOCK_ROWS);
    for (; first < end; first += BLOCK_ROWS)
        for (int i = 0; i < packing->columns.count; i++)
            pack_block(packing->rows, packing->columns.items[i], first,
                       min_i64(end, first + BLOCK_ROWS));
}

static bool is_used(const TableSource *source, int64_t row) {
    return !source->parts || source->parts[row] != SPLIT_COUNT;
}

// The rows whose text is none of the categories, or whose cell is missing: how many, and the first.
static int64_t count_strange(const TableSource *source, Packer column, bool missing,
                             int64_t *first) {
    const TableColumn *cells = column.cells;
    bool has_any = missing && cells->missing;
    for (int i = 0; !missing && i < cells->texts.count; i++)
        has_any |= column.indices[i] == UNKNOWN;
    int64_t count = 0;
    for (int64_t row = 0; has_any && row < source->table->row_count; row++) {
        bool is_missing = table_is_missing(cells, row);
        bool counts = missing ? is_missing : !is_missing && column.indices[cells->codes[row]] < 0;
        if (counts && is_used(source, row) && !count++) *first = row;
    }
    return count;
}

static void warn_of_strange(const TableSource *source, Packer column, int index, bool missing) {
    int64_t first, count = count_strange(source, column, missing, &first);
    if (!count) return;
    Error note = {0};
    table_fail_cell(source->table, first, index,
                    column.encoding->type != COLUMN_TEXT
                        ? "unlike any training row, so it takes their mean"
                        : "which the model has no category for, so it counts as none of them",
                    &note);
    log_warning("%s (%lld such row%s)", note.message, (long long)count, count == 1 ? "" : "s");
}

// An outlier, or the 1 of a rare flag, lies far from the mean too. So most of the column must, in
// several rows or else very far.
static void warn_of_far(const TableSource *source, Packer column, int index) {
    enum { FAR = 10, VERY_FAR = 100, SEVERAL = 5, ROWS_SAMPLED = 1000 };
    const ColumnEncoding *encoding = column.encoding;
    int64_t count = source->table->row_count, far = 0, near = 0, first = 0;
    double least = (count < SEVERAL ? VERY_FAR : FAR) * encoding->std;
    for (int64_t row = 0; row < count; row += ceil_div(count, ROWS_SAMPLED)) {
        double distance = fabs(column.cells->numbers[row] - encoding->mean);
        near += distance <= least;
        if (distance > least && !far++) first = row;
    }
    if (far <= near) return;
    Error note = {0};
    table_fail_cell(source->table, first, index, "far from the training rows", &note);
    log_warning("%s, whose mean is %.6g; check that it has their units", note.message,
                encoding->mean);
}

static bool check_column(const TableSource *source, Packer column, int index, bool is_target,
                         Error *error) {
    int64_t row;
    if (is_target && count_strange(source, column, false, &row)) {
        table_fail_cell(source->table, row, index, "which is none of the model's classes", error);
        return hint_nearest(error, column.cells->texts.items[column.cells->codes[row]],
                            column.encoding->categories);
    }
    if (is_target) return true;
    if (column.encoding->type == COLUMN_NUMBER) warn_of_far(source, column, index);
    warn_of_strange(source, column, index, false);
    if (!column.encoding->marks_missing) warn_of_strange(source, column, index, true);
    return true;
}

static bool add_columns(Arena *arena, Packing *packing, const ColumnEncodings *encodings,
                        const TableSource *source, bool are_targets, Error *error) {
    const TakenColumn *taken = are_targets ? source->targets.items : source->features.items;
    for (int i = 0; i < encodings->count; i++) {
        const ColumnEncoding *encoding = &encodings->items[i];
        Packer column = {encoding, &taken[i].cells,
                         class_names_match(arena, taken[i].cells.texts, encoding->categories),
                         packing->rows->stride};
        if (!check_column(source, column, taken[i].index, are_targets, error)) return false;
        PUSH(arena, &packing->columns, column);
        packing->rows->stride += slot_count(encoding);
    }
    return true;
}

Split *rows_encode(Arena *arena, const Signature *signature, const TableSource *source,
                   Error *error) {
    int64_t count = source->table->row_count;
    Rows *rows = NEW(arena, Rows);
    *rows =
        (Rows){{count, signature, true, read_row, locate_row}, table_places(arena, source->table)};
    Packing packing = {rows};
    if (!add_columns(arena, &packing, signature->fields[0].columns, source, false, error))
        return NULL;
    rows->first_target = rows->stride;
    if (signature->count > 1 &&
        !add_columns(arena, &packing, signature->fields[1].columns, source, true, error))
        return NULL;
    rows->slots = NEW_ARRAY(arena, float, count * rows->stride);
    rows->split.footprint.resident = count * (rows->stride + 1) * (int64_t)sizeof(float);
    threads_for_each(ceil_div(count, (int64_t)BLOCKS_IN_A_JOB * BLOCK_ROWS), pack_job, &packing);
    return &rows->split;
}

// Only a column that the model has no other use for can be a missing one, misspelled.
static bool fail_missing(Arena *arena, const DataTable *table, const ColumnEncodings *encodings,
                         Error *error) {
    enum { MOST_NAMED = 5 };
    bool *is_used = NEW_ARRAY(arena, bool, table->names.count);
    StringList missing = {0}, spare = {0};
    for (int i = 0; i < encodings->count; i++) {
        int index = table_index(table, encodings->items[i].name);
        if (index >= 0)
            is_used[index] = true;
        else
            PUSH(arena, &missing, encodings->items[i].name);
    }
    for (int i = 0; i < table->names.count; i++)
        if (!is_used[i]) PUSH(arena, &spare, table->names.items[i]);
    StringList named = {missing.items, (int)min_i64(missing.count, MOST_NAMED)};
    fail(error, ERROR_DATA, "the model needs all its columns: %s has no column \"%s\"%s",
         table->name, str_join(arena, named, "\" nor \""),
         missing.count > named.count
             ? str_format(arena, " nor %d more", missing.count - named.count)
             : "");
    if (missing.count == 1) hint_nearest(error, missing.items[0], spare);
    if (str_starts_with(error->hint, "did you mean")) return false;
    if (missing.count == encodings->count)
        return error_rehint(error,
                            "it has none of them; is it the right file, with the right header?");
    return error_rehint(
        error,
        "add %s, with empty cells where nothing is known; or train without, by dataset.exclude",
        missing.count > 1 ? "them" : "it");
}

bool rows_take(Arena *arena, const DataTable *table, const ColumnEncodings *encodings,
               TakenColumns *columns, Error *error) {
    for (int i = 0; i < encodings->count; i++) {
        const ColumnEncoding *encoding = &encodings->items[i];
        TakenColumn column = {table_index(table, encoding->name), {encoding->type}};
        if (column.index < 0) return fail_missing(arena, table, encodings, error);
        PUSH(arena, columns, column);
    }
    return table_take_all(arena, table, *columns, error);
}
