// Reads a Parquet file's columns as cells, by their logical types.
#include "core/base/byte_map.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/base/utf8.h"
#include "core/formats/binary.h"
#include "core/formats/parquet/parquet.h"
#include "core/formats/table/grid.h"

enum { JULIAN_1970 = 2440588 };

// One column's work, which has a thread to itself.
typedef struct {
    Parquet *parquet;
    ParquetLeaf leaf;
    StoredColumn cells;
    int64_t row;
    Arena *arena;
    ByteMap known; // the index of each value among the texts
    StringList texts;
    Error *error;
} Job;

// Bytes that are no text are shown in hexadecimal.
static TableCell bytes_cell(Job *job, Bytes bytes) {
    int64_t index = byte_map_add(&job->known, bytes, job->texts.count)->value;
    if (index == job->texts.count) {
        Text hex = {job->arena};
        bool is_text = utf8_valid_length(bytes) == bytes.size && !memchr(bytes.data, 0, bytes.size);
        for (size_t i = 0; !is_text && i < bytes.size; i++)
            text_printf(&hex, "%02x", bytes.data[i]);
        PUSH(job->arena, &job->texts,
             is_text ? str_copy_n(job->arena, (const char *)bytes.data, bytes.size) : hex.data);
    }
    return text_cell(job->texts.items[index]);
}

static TableCell integer_cell(const Job *job, Bytes bytes) {
    uint64_t bits = 0;
    if (bytes.size == 4) memcpy(&bits, bytes.data, 4);
    if (bytes.size == 8) memcpy(&bits, bytes.data, 8);
    int64_t whole = bytes.size == 4 ? (int32_t)bits : (int64_t)bits;
    switch (job->leaf.meaning) {
    case MEANS_DAYS: return number_cell(CELL_DAY, (double)whole * DAY_SECONDS);
    case MEANS_DECIMAL: return number_cell(CELL_NUMBER, (double)whole / job->leaf.unit);
    case MEANS_TIME:
        return text_cell(str_copy(job->arena, time_text((double)whole / job->leaf.unit).text));
    case MEANS_MOMENT: {
        int64_t unit = (int64_t)job->leaf.unit, seconds = whole / unit;
        return number_cell(CELL_MOMENT, (double)seconds + (double)(whole % unit) / job->leaf.unit);
    }
    case MEANS_UNSIGNED:
        return bits >> 53 ? text_cell(str_format(job->arena, "%llu", (unsigned long long)bits))
                          : number_cell(CELL_NUMBER, (double)bits);
    default:
        return fabs((double)whole) >= 0x1p53
                   ? text_cell(str_format(job->arena, "%lld", (long long)whole))
                   : number_cell(CELL_NUMBER, (double)whole);
    }
}

// Big-endian, in two's complement.
static double decimal_of_bytes(Bytes bytes) {
    int flip = bytes.size && bytes.data[0] >> 7 ? 0xff : 0;
    double size = 0;
    for (size_t i = 0; i < bytes.size; i++)
        size = 256 * size + (bytes.data[i] ^ flip);
    return flip ? -size - 1 : size;
}

static TableCell float_cell(CellKind kind, double number) {
    return number_cell(isnan(number) ? CELL_EMPTY : kind, number);
}

static TableCell cell_of(Job *job, Bytes bytes) {
    double wide;
    float narrow;
    if (!bytes.data) return number_cell(CELL_EMPTY, NAN);
    switch (job->leaf.type) {
    case PARQUET_FLOAT: return float_cell(CELL_FLOAT, *(float *)memcpy(&narrow, bytes.data, 4));
    case PARQUET_BOOLEAN: return number_cell(CELL_BOOL, *bytes.data);
    case PARQUET_INT32:
    case PARQUET_INT64: return integer_cell(job, bytes);
    case PARQUET_INT96:
        wide = (double)load_little_endian(bytes.data + 8, 4) - JULIAN_1970;
        return number_cell(CELL_MOMENT,
                           wide * DAY_SECONDS + (double)load_little_endian(bytes.data, 8) / 1e9);
    default:
        if (job->leaf.meaning == MEANS_DECIMAL)
            return number_cell(CELL_NUMBER, decimal_of_bytes(bytes) / job->leaf.unit);
        if (job->leaf.meaning != MEANS_HALF || bytes.size != 2) return bytes_cell(job, bytes);
        dtype_convert(&wide, DTYPE_F64, bytes.data, DTYPE_F16, 1);
        return float_cell(CELL_FLOAT, wide);
    }
}

// Repeats of a dictionary's text lie at one address, which saves looking them up.
static void store(void *context, const Bytes *values, int count) {
    enum { REMEMBERED = 509 };
    Job *job = context;
    uint8_t *kinds = job->cells.kinds + job->row;
    CellValue *to = job->cells.values + job->row;
    bool is_text = job->leaf.type == PARQUET_BYTE_ARRAY;
    int16_t latest[REMEMBERED] = {0};
    for (int i = 0; i < count; i++) {
        int same = i;
        if (is_text) {
            int16_t *slot = &latest[(uintptr_t)values[i].data % REMEMBERED];
            if (values[*slot].data == values[i].data) same = *slot;
            *slot = (int16_t)same;
        }
        TableCell cell = same < i ? (TableCell){kinds[same], to[same]} : cell_of(job, values[i]);
        kinds[i] = (uint8_t)cell.kind;
        to[i] = cell.value;
    }
    job->row += count;
}

// Most columns are such, so they have a loop that asks nothing else.
static void store_doubles(void *context, const Bytes *values, int count) {
    Job *job = context;
    uint8_t *kinds = job->cells.kinds + job->row;
    CellValue *to = job->cells.values + job->row;
    for (int i = 0; i < count; i++) {
        double number = NAN;
        if (values[i].data) memcpy(&number, values[i].data, sizeof number);
        kinds[i] = isnan(number) ? CELL_EMPTY : CELL_NUMBER;
        to[i].number = number;
    }
    job->row += count;
}

static void run_job(void *jobs, int64_t index) {
    Job *job = (Job *)jobs + index;
    parquet_read_leaf(job->parquet, job->leaf,
                      job->leaf.type == PARQUET_DOUBLE ? store_doubles : store, job, job->error);
}

bool parquet_read(Grid *grid, Bytes file) {
    Arena *arena = grid->arena;
    DataTable *table = grid->table;
    Parquet *parquet = parquet_open(arena, file, (StringList){0}, grid->error);
    if (!parquet) return error_context(grid->error, "%s", table->name);
    ParquetLeaves leaves = parquet_leaves(parquet);
    LIST(Job) jobs = {0};
    StringList names = {0};
    if (!grid_start(grid, parquet_row_count(parquet), 0)) return false;
    for (int i = 0; i < leaves.count; i++) {
        ParquetLeaf leaf = leaves.items[i];
        if (leaf.repeats) {
            log_warning("%s: \"%s\" holds lists, and is left out", table->name, leaf.name);
            continue;
        }
        if (!grid_widen(grid, jobs.count + 1)) return false;
        Arena *own = table_child_arena(arena);
        PUSH(arena, &jobs,
             (Job){parquet,
                   leaf,
                   grid->columns.items[jobs.count],
                   0,
                   own,
                   {own},
                   .error = NEW(own, Error)});
        PUSH(arena, &names, leaf.name);
    }
    threads_for_each(jobs.count, run_job, jobs.items);
    for (int i = 0; i < jobs.count; i++) {
        if (!failed(jobs.items[i].error)) continue;
        *grid->error = *jobs.items[i].error;
        return error_context(grid->error, "%s: column %s", table->name, names.items[i]);
    }
    grid->row_count = parquet_row_count(parquet);
    grid->lines = NULL;
    table->line_word = ", row ";
    grid_finish(grid, 0, names);
    return true;
}
