// Tells a table's format and encoding, and looks up its columns and rows.
#include "core/base/encoding.h"
#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/formats/binary.h"
#include "core/formats/gzip.h"
#include "core/formats/parquet/parquet.h"
#include "core/formats/stream.h"
#include "core/formats/table/grid.h"
#include "core/formats/zipfile.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <utf8proc.h>

const Field table_option_fields[] = {
    FIELD_STRING(TableOptions, sheet, auto,
                 "of a workbook: its name, or its number from 1; auto is the first with the table"),
    FIELD_INT(TableOptions, header_row, auto,
              "the row of the columns' names, from 1; auto looks below any titles", .min = 1),
    FIELD_CHOICE(TableOptions, separator, "auto", "what parts the cells of a CSV file",
                 WORDS("auto", "comma", "semicolon", "tab", "bar", "space")),
    FIELD_CHOICE(TableOptions, decimal, "auto",
                 "the decimal mark, of a column whose cells do not tell, as with 1,234",
                 WORDS("auto", "point", "comma")),
    FIELD_CHOICE(TableOptions, date_order, "auto",
                 "the order of dates, where no cell tells, as with 01/02/2024",
                 WORDS("auto", "day_first", "month_first")),
    FIELD_STRINGS(TableOptions, missing_values, null,
                  "further texts or numbers that stand for a missing cell"),
    {0},
};

static bool is_named(const char *path, const char *pattern) {
    return fnmatch(pattern, path, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

bool table_has_extension(const char *path) {
    return is_named(path, "*.@(csv|tsv|tab|xlsx|xlsm|json|jsonl|ndjson|parquet)?(.gz|.zst|.zip)");
}

// NULL for UTF-8. Without a BOM, the zeros of its first letters give UTF-16 away.
static const char *foreign_encoding(Bytes bytes) {
    if (bytes_start_with(bytes, "\xff\xfe\0\0", 4)) return "UTF-32";
    if (bytes_start_with(bytes, "\xff\xfe", 2) || bytes_start_with(bytes, "\xfe\xff", 2))
        return "UTF-16";
    const uint8_t *at = bytes.data;
    if (bytes.size >= 4 && at[0] && !at[1] && at[2] && !at[3]) return "UTF-16LE";
    if (bytes.size >= 4 && !at[0] && at[1] && !at[2] && at[3]) return "UTF-16BE";
    return utf8_valid_length(bytes) < bytes.size ? "WINDOWS-1252" : NULL;
}

// Excel's plain CSV is in the system's code page, which the file does not name. A file that has
// UTF-8 before its first bad byte is a damaged one instead.
static bool check_code_page(const char *name, Bytes bytes, Error *error) {
    Bytes good = {bytes.data, utf8_valid_length(bytes)};
    long long line = 1 + count_bytes(good, '\n');
    for (size_t i = 0; i < good.size; i++)
        if (good.data[i] >= 0x80) {
            fail(error, ERROR_DATA, "%s:%lld: a byte is not UTF-8", name, line);
            return error_hint(error, "save the file as CSV UTF-8");
        }
    log_warning("%s:%lld is not UTF-8, so the file is read as Western European (Windows-1252); if "
                "letters come out wrong, save it as CSV UTF-8",
                name, line);
    return true;
}

static char *fail_for(const char *name, Error *error) {
    error_context(error, "%s", name);
    return NULL;
}

// A copy as UTF-8, without a BOM.
static char *decode(Arena *arena, Bytes bytes, const char *name, Error *error) {
    const char *encoding = foreign_encoding(bytes);
    const uint8_t *zero = encoding && *encoding == 'U' ? NULL : memchr(bytes.data, 0, bytes.size);
    char *text = NULL;
    if (!zero && !encoding) {
        text = content_alloc(arena, bytes.size + 1, error);
        if (!text) return fail_for(name, error);
        memcpy(text, bytes.data, bytes.size);
    } else if (!zero && (*encoding == 'U' || check_code_page(name, bytes, error))) {
        if (!content_fits(5 * bytes.size, error)) return fail_for(name, error);
        text = encoding_convert(arena, bytes, encoding);
    }
    if (text) return str_starts_with(text, "\ufeff") ? text + strlen("\ufeff") : text;
    if (zero && !encoding)
        fail(error, ERROR_DATA, "%s:%lld is not text: it has a zero byte", name,
             1 + (long long)count_bytes((Bytes){bytes.data, (size_t)(zero - bytes.data)}, '\n'));
    fail(error, ERROR_DATA, "%s is not text, nor any table that kiln reads", name);
    error_hint(error, "save it as CSV UTF-8, xlsx, JSON Lines or Parquet");
    return NULL;
}

// The only file in a zip archive; NULL if there are more, as in a workbook.
static const char *only_entry(const ZipFile *zip) {
    StringList names = zipfile_names(zip);
    const char *only = NULL;
    for (int i = 0; i < names.count; i++) {
        if (str_starts_with(names.items[i], "__MACOSX") || str_ends_with(names.items[i], "/"))
            continue;
        if (only) return NULL;
        only = names.items[i];
    }
    return only;
}

static bool read_text(Grid *grid, Bytes bytes) {
    const char *name = grid->table->name;
    char *text = bytes.size ? decode(grid->arena, bytes, name, grid->error) : NULL;
    if (!text) return fail(grid->error, ERROR_DATA, "%s is empty", name);
    file_release(bytes);
    // The name serves only to refuse broken JSON as that.
    bool is_json =
        json_rows_detect(text) || (is_named(name, "*.@(json|jsonl|ndjson)") &&
                                   (*text == '[' || memmem(text, strnlen(text, 1000), "\":", 2)));
    return (is_json ? json_rows_read : csv_read)(grid, text, strlen(text));
}

static bool read_any(Grid *grid, Bytes bytes) {
    DataTable *table = grid->table;
    Error *error = grid->error;
    if (bytes_start_with(bytes, "\xd0\xcf\x11\xe0", 4)) {
        fail(error, ERROR_DATA, "%s is an old .xls workbook, or has a password", table->name);
        return error_hint(error, "save it as xlsx or CSV, without one");
    }
    if (zipfile_detect(bytes)) {
        ZipFile *zip = zipfile_parse_document(grid->arena, bytes, table->name, error);
        if (!zip) return false;
        if (!only_entry(zip)) return xlsx_read(grid, zip);
        if (!zipfile_read(zip, only_entry(zip), &bytes, error)) return false;
    }
    bool is_parquet = parquet_detect(bytes);
    if (is_parquet ? !parquet_read(grid, bytes) : !read_text(grid, bytes)) return false;
    bool has_header = !is_parquet && table->separator;
    if (table->options.sheet)
        log_warning("%s is no workbook, so `sheet` does not apply to it", table->name);
    if (table->options.header_row && !has_header)
        log_warning("%s names its columns itself, so `header_row` does not apply", table->name);
    return true;
}

DataTable *table_parse(Arena *arena, Bytes bytes, const char *name, TableOptions options,
                       Error *error) {
    DataTable *table = NEW(arena, DataTable);
    *table = (DataTable){name, .options = options, .line_word = ":"};
    if (!read_any(&(Grid){arena, table, error}, bytes)) return NULL;
    if (options.separator && !table->separator)
        log_warning("%s is no CSV file, so `separator` does not apply to it", table->name);
    return table;
}

static bool unpack(Arena *arena, const char *path, Bytes *bytes, Error *error) {
    size_t most = most_unpacked(bytes->size);
    FileStream *stream = stream_open(arena, path, error);
    Text text = {arena};
    for (Bytes part; stream && stream_peek(stream, FILE_STRETCH, &part, error) && part.size;) {
        if (text.length > most) fail_unpacking(most, error);
        if (failed(error) || !content_reserve(&text, part.size, error))
            return error_context(error, "%s", path);
        text_append_n(&text, (const char *)part.data, part.size);
        stream_skip(stream, part.size);
    }
    *bytes = (Bytes){(const uint8_t *)text_string(&text), text.length};
    return !failed(error);
}

DataTable *table_read(Arena *arena, const char *path, TableOptions options, Error *error) {
    Bytes bytes;
    if (!(path_is_file(path) ? file_map : file_read)(arena, path, &bytes, error)) return NULL;
    if (stream_is_packed(bytes) && !zipfile_detect(bytes) && !unpack(arena, path, &bytes, error))
        return NULL;
    return table_parse(arena, bytes, path, options, error);
}

static const char *loose_name(Arena *arena, const char *name) {
    char *folded = (char *)utf8proc_NFKC_Casefold((const uint8_t *)name);
    char *loose = str_copy(arena, folded ? folded : name), *to = loose;
    free(folded);
    for (const char *at = loose; *at; at++)
        if (!strchr(" \t\r\n_-#", *at)) *to++ = *at;
    *to = '\0';
    return loose;
}

int table_index(const DataTable *table, const char *name) {
    int found = strings_index(table->names, name), count = 0;
    if (found >= 0) return found;
    Arena *arena = arena_new();
    const char *wanted = loose_name(arena, name);
    for (int i = 0; i < table->names.count; i++)
        if (str_equal(loose_name(arena, table->names.items[i]), wanted) && !count++) found = i;
    arena_free(arena);
    return count == 1 ? found : -1;
}

int table_require(const DataTable *table, const char *name, Error *error) {
    int index = table_index(table, name);
    if (index >= 0) return index;
    fail(error, ERROR_DATA, "%s has no column \"%s\"", table->name, name);
    hint_nearest(error, name, table->names);
    return -1;
}

bool table_is_row_index(const DataTable *table, int column) {
    const char *name = table->names.items[column];
    return table->columns[column].is_unnamed || str_starts_with(name, "Unnamed: ") ||
           str_starts_with(name, "__index_level_");
}

char *table_place(Arena *arena, const DataTable *table, int64_t row) {
    return str_format(arena, "%s%s%lld", table->name, table->line_word,
                      (long long)(table->lines ? table->lines[row] : row + 1));
}

DataTable table_places(Arena *arena, const DataTable *table) {
    size_t size = (size_t)table->row_count * sizeof *table->lines;
    return (DataTable){str_copy(arena, table->name), .line_word = table->line_word,
                       .lines = table->lines ? arena_copy(arena, table->lines, size) : NULL};
}

bool table_fail_cell(const DataTable *table, int64_t row, int column, const char *reason,
                     Error *error) {
    enum { LONGEST_SHOWN = 80 };
    Arena *arena = arena_new();
    const char *text = cell_text(arena, table_cell(table, row, column));
    size_t shown = utf8_valid_length((Bytes){(const uint8_t *)text, strnlen(text, LONGEST_SHOWN)});
    fail(error, ERROR_DATA, "%s: the column \"%s\" %s, %s", table_place(arena, table, row),
         table->names.items[column],
         *text ? str_format(arena, "holds \"%.*s\"", (int)shown, text) : "is empty", reason);
    arena_free(arena);
    return false;
}
