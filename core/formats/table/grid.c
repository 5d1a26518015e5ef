// Stores a file's cells by column, and makes a table of them.
#include "core/formats/table/grid.h"

#include "core/base/byte_map.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/base/utf8.h"
#include "core/formats/binary.h"

enum { SURELY_THERE = 64 << 20, MOST_CELLS_PER_BYTE = 256 };

static void free_arena(void *arena) {
    arena_free(arena);
}

Arena *table_child_arena(Arena *parent) {
    Arena *child = arena_new();
    arena_defer(parent, free_arena, child);
    return child;
}

int64_t count_bytes(Bytes bytes, char byte) {
    int64_t count = 0;
    const uint8_t *end = bytes.data + bytes.size;
    for (const uint8_t *at = bytes.data; (at = memchr(at, byte, (size_t)(end - at))); at++)
        count++;
    return count;
}

static bool check_size(const Grid *grid, int64_t rows, int64_t width) {
    const char *name = grid->table->name;
    if (rows >= INT32_MAX)
        return fail(grid->error, ERROR_DATA, "%s has more than %d rows", name, INT32_MAX - 1);
    if (width > MOST_COLUMNS)
        return fail(grid->error, ERROR_DATA, "%s has more than %d columns", name, MOST_COLUMNS);
    static _Thread_local int64_t memory; // asking takes several file reads
    int64_t bytes = rows * (width + 1) * (int64_t)(1 + sizeof(CellValue));
    if (bytes > SURELY_THERE && grid->text_size &&
        rows * width > MOST_CELLS_PER_BYTE * (int64_t)grid->text_size) {
        fail(grid->error, ERROR_DATA, "%s: nearly all of its %lld rows of %lld columns are empty",
             name, (long long)rows, (long long)width);
        return error_hint(grid->error, "remove stray cells, and give all rows the same columns");
    }
    if (bytes > SURELY_THERE && !memory) memory = system_memory();
    return bytes <= SURELY_THERE || bytes <= memory / 2 ||
           fail(grid->error, ERROR_DATA,
                "%s: %lld rows of %lld columns need %s, which is more than half of the memory",
                name, (long long)rows, (long long)width, bytes_text(bytes).text);
}

static void *one_for_each_row(const Grid *grid, size_t size) {
    void *memory = content_alloc(grid->arena, (uint64_t)grid->capacity * size, grid->error);
    if (!memory) error_context(grid->error, "%s", grid->table->name);
    return memory;
}

bool grid_start(Grid *grid, int64_t most_rows, size_t text_size) {
    if (!check_size(grid, most_rows, 0)) return false;
    grid->capacity = most_rows + 1;
    grid->text_size = text_size;
    grid->lines = one_for_each_row(grid, sizeof *grid->lines);
    return grid->lines;
}

bool grid_widen(Grid *grid, int64_t width) {
    if (!check_size(grid, grid->capacity - 1, width)) return false;
    while (grid->columns.count < width) {
        CellValue *values = one_for_each_row(grid, sizeof(CellValue) + sizeof(uint8_t));
        if (!values) return false;
        PUSH(grid->arena, &grid->columns,
             (StoredColumn){(uint8_t *)(values + grid->capacity), values});
    }
    return true;
}

static bool is_empty(StoredColumn column, int64_t rows) {
    for (int64_t row = 0; row < rows; row++)
        if (column.kinds[row] != CELL_EMPTY) return false;
    return true;
}

// A repeated name gets .1, .2 and so on, as in pandas.
static const char *unique_name(Grid *grid, ByteMap *taken, const char *name) {
    const char *own = name;
    while (byte_map_find(taken, bytes_of_text(own)))
        own = str_format(grid->arena, "%s.%lld", name,
                         (long long)++byte_map_find(taken, bytes_of_text(name))->value);
    byte_map_add(taken, bytes_of_text(own), 0);
    if (own != name)
        log_warning("%s has the column \"%s\" again, which goes by \"%s\"", grid->table->name, name,
                    own);
    return own;
}

void grid_finish(Grid *grid, int64_t first, StringList names) {
    Arena *arena = grid->arena;
    DataTable *table = grid->table;
    ByteMap taken = {arena};
    table->row_count = grid->row_count - first;
    table->lines = grid->lines ? grid->lines + first : NULL;
    table->columns = grid->columns.items;
    for (int i = 0; i < grid->columns.count; i++) {
        StoredColumn column = grid->columns.items[i];
        Bytes bare = utf8_strip(bytes_of_text(names.items[i]));
        column = (StoredColumn){column.kinds + first, column.values + first, !bare.size};
        if (column.is_unnamed && is_empty(column, table->row_count)) continue;
        const char *name = column.is_unnamed
                               ? str_format(arena, "column_%d", i + 1)
                               : str_copy_n(arena, (const char *)bare.data, bare.size);
        table->columns[table->names.count] = column;
        PUSH(arena, &table->names, unique_name(grid, &taken, name));
    }
}
