// Numbers the different texts of a column.
#include "core/base/byte_map.h"
#include "core/base/utf8.h"
#include "core/formats/table/grid.h"

enum { LATEST_BITS = 10 };

// Finds the codes of cells by their bytes, and makes a text and a key only of a new one.
typedef struct {
    Arena *arena;
    const DataTable *table;
    ByteMap by_cell[CELL_UNSAVED], by_key;
    StringList texts;
    // The repeats of a number, or of a workbook's or a dictionary's text, have the same bits.
    struct Coded {
        uint64_t bits;
        CellKind kind;
        int32_t code;
    } latest[1 << LATEST_BITS];
} Coder;

static int32_t code_of_text(Coder *coder, const char *written) {
    Bytes bare = utf8_strip(bytes_of_text(written));
    if (!bare.size || is_declared_missing(coder->table, written)) return -1;
    char *text = str_copy_n(coder->arena, (const char *)bare.data, bare.size);
    const char *end =
        coder->table->separator == ';' ? number_scan(text, ',', &(double){0}, &(int){0}) : NULL;
    char *comma = end && !*end ? strchr(text, ',') : NULL;
    if (comma) *comma = '.';
    Bytes key = bytes_of_text(cell_key(coder->by_key.arena, text));
    int64_t code = byte_map_add(&coder->by_key, key, coder->texts.count)->value;
    if (code == coder->texts.count) PUSH(coder->arena, &coder->texts, text);
    return (int32_t)code;
}

static int32_t code_of(Coder *coder, TableCell cell) {
    enum { NEW_CELL = -2 };
    if (cell.kind == CELL_EMPTY) return -1;
    uint64_t bits = 0;
    memcpy(&bits, &cell.value, cell.kind == CELL_TEXT ? sizeof(char *) : sizeof(double));
    struct Coded *latest = &coder->latest[bits * 0x9e3779b97f4a7c15 >> (64 - LATEST_BITS)];
    if (latest->bits == bits && latest->kind == cell.kind) return latest->code;
    Bytes bytes = cell.kind == CELL_TEXT ? bytes_of_text(cell.value.text)
                                         : (Bytes){(const uint8_t *)&cell.value, sizeof(double)};
    MapEntry *entry = byte_map_add(&coder->by_cell[cell.kind], bytes, NEW_CELL);
    if (entry->value == NEW_CELL)
        entry->value = code_of_text(coder, cell_text(coder->by_key.arena, cell));
    latest->bits = bits;
    latest->kind = cell.kind;
    return latest->code = (int32_t)entry->value;
}

void column_read_texts(Arena *arena, const DataTable *table, int index, TableColumn *column) {
    Arena *scratch = arena_new();
    Coder coder = {arena, table, .by_key = {scratch}};
    for (int kind = 0; kind < COUNT_OF(coder.by_cell); kind++)
        coder.by_cell[kind].arena = scratch;
    int32_t *codes = NEW_ARRAY(arena, int32_t, table->row_count);
    int64_t missing = 0;
    for (int64_t row = 0; row < table->row_count; row++) {
        prefetch_text(table, index, row);
        missing += (codes[row] = code_of(&coder, table_cell(table, row, index))) < 0;
    }
    *column = (TableColumn){COLUMN_TEXT, missing, .codes = codes, .texts = coder.texts};
    arena_free(scratch);
}
