// Shapes a target's input, and uses what a reader has made of it.
#include "core/formats/binary.h"
#include "tests/fuzz/fuzzer.h"

#include <stdio.h>
#include <zlib.h>

#define MARK "\n@@"

InputFiles input_files(Arena *arena, Bytes input) {
    InputFiles files = {0};
    while (bytes_start_with(input, MARK, strlen(MARK))) {
        input = bytes_from(input, strlen(MARK));
        const uint8_t *end = memchr(input.data, '\n', input.size);
        if (!end) break;
        const char *name = input_text(arena, (Bytes){input.data, (size_t)(end - input.data)});
        input = bytes_from(input, (size_t)(end + 1 - input.data));
        end = memmem(input.data, input.size, MARK, strlen(MARK));
        size_t size = end ? (size_t)(end - input.data) : input.size;
        PUSH(arena, &files, (InputFile){name, {arena_copy(arena, input.data, size), size}});
        input = bytes_from(input, size);
    }
    return files;
}

Bytes input_file(InputFiles files, const char *name) {
    for (int i = 0; i < files.count; i++)
        if (str_equal(files.items[i].name, name)) return files.items[i].content;
    return (Bytes){0};
}

static void put(Text *text, uint64_t number, size_t size) {
    text_append_n(text, (const char *)&number, size);
}

// What an entry's two headers share. zipfile_write would wait for the disk.
static void put_stored_entry(Text *text, InputFile file) {
    put(text, 20, 2); // the version that it needs
    put(text, 0, 8);  // flags, method, time and date
    put(text, crc32_z(0, file.content.data, file.content.size), 4);
    put(text, file.content.size, 4);
    put(text, file.content.size, 4);
    put(text, strlen(file.name), 4); // and no extra field
}

Bytes input_zipped(Arena *arena, Bytes input) {
    InputFiles files = input_files(arena, input);
    if (!files.count) return input;
    Text zip = {arena}, directory = {arena};
    for (InputFile *file = files.items; file < files.items + files.count; file++) {
        text_append_n(&directory, "PK\1\2\24\0", 6);
        put_stored_entry(&directory, *file);
        put(&directory, 0, 2); // no comment
        put(&directory, 0, 8); // disk and attributes
        put(&directory, zip.length, 4);
        text_append(&directory, file->name);
        text_append(&zip, "PK\3\4");
        put_stored_entry(&zip, *file);
        text_append(&zip, file->name);
        text_append_n(&zip, (const char *)file->content.data, file->content.size);
    }
    size_t start = zip.length;
    text_append_n(&zip, directory.data, directory.length);
    text_append_n(&zip, "PK\5\6\0\0\0\0", 8);
    put(&zip, (uint64_t)files.count, 2);
    put(&zip, (uint64_t)files.count, 2);
    put(&zip, directory.length, 4);
    put(&zip, start, 6); // and no comment
    return (Bytes){arena_copy(arena, zip.data, zip.length), zip.length};
}

char *input_text(Arena *arena, Bytes input) {
    const char *text = input.size ? (const char *)input.data : "";
    return str_copy_n(arena, text, strnlen(text, input.size));
}

const char *input_save(const char *path, Bytes content) {
    remove(path); // some file systems flush a file that is cut and written again
    FILE *file = fopen(path, "w");
    INSIST(file);
    if (content.size) fwrite(content.data, 1, content.size, file);
    INSIST(fclose(file) == 0);
    return path;
}

void use_bytes(Bytes bytes) {
    enum { PIECE = 4096 };
    static uint8_t piece[PIECE];
    static void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    for (size_t at = 0; at < bytes.size; at += PIECE)
        copy(piece, bytes.data + at, (size_t)min_i64(PIECE, (int64_t)(bytes.size - at)));
}

void use_arrays(ArrayList arrays) {
    for (int i = 0; i < arrays.count; i++) {
        Array array = arrays.items[i].array;
        use_bytes(bytes_of_text(arrays.items[i].name));
        use_bytes((Bytes){array.data, (size_t)array_bytes(array)});
        if (shape_count(array.shape)) array_get(array, shape_count(array.shape) - 1);
    }
}

bool use_table(Arena *arena, const DataTable *table) {
    for (int i = 0; table && i < table->names.count; i++) {
        for (ColumnType type = COLUMN_AUTO; type <= COLUMN_TEXT; type++) {
            TableColumn column;
            if (!table_take(arena, table, i, type, &column, &(Error){0})) continue;
            for (int64_t row = 0; column.type == COLUMN_TEXT && row < table->row_count; row++)
                INSIST(column.codes[row] >= -1 && column.codes[row] < column.texts.count);
            if (column.type == COLUMN_DATE && table->row_count && !table_is_missing(&column, 0))
                date_text(column.numbers[0], true);
        }
    }
    return table;
}
