// Unpacks and decodes Parquet's pages. The numbers are those of parquet.thrift.
#include "core/formats/parquet/column.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"
#include "core/formats/gzip.h"
#include "core/formats/parquet/encodings.h"

#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

enum { UNCOMPRESSED, SNAPPY, GZIP, ZSTD = 6 };
enum { DATA_PAGE, DICTIONARY_PAGE = 2, DATA_PAGE_V2 };

enum { CHUNK_METADATA = 3 };
enum { CODEC = 4, VALUE_COUNT, DATA_OFFSET = 9, DICTIONARY_OFFSET = 11 };
enum { PAGE_TYPE = 1, SIZE, PACKED_SIZE, CRC, OF_DATA, OF_DICTIONARY = 7, OF_DATA_V2 };
enum { PAGE_COUNT = 1, ENCODING };
enum { V2_ENCODING = 4, V2_DEFINITION_BYTES, V2_REPETITION_BYTES, V2_IS_PACKED };

static bool fail_damaged(Error *error) {
    return fail(error, ERROR_DATA, "a page is damaged");
}

static inline uint64_t take_bits(Runs *runs) {
    const uint8_t *at = runs->packed.data + runs->bit / 8;
    size_t left = runs->packed.size - runs->bit / 8;
    uint64_t word;
    if (left >= sizeof word)
        memcpy(&word, at, sizeof word);
    else
        word = load_little_endian(at, (int)left);
    word >>= runs->bit % 8;
    runs->bit += (size_t)runs->width;
    return word & ((1ULL << runs->width) - 1);
}

static uint64_t next_in_runs(Runs *runs) {
    if (!runs->width) return 0;
    while (!runs->left && !runs->cursor.is_damaged) {
        uint64_t head = cursor_varint(&runs->cursor), count = (uint32_t)(head >> 1);
        // Some writers cut the last group short.
        int64_t size = min_i64((int64_t)count * runs->width, (int64_t)runs->cursor.rest.size);
        runs->packed = cursor_take(&runs->cursor, head & 1 ? (uint64_t)size : 0);
        runs->left = head & 1 ? (uint64_t)(8 * size / runs->width) : count;
        runs->value = head & 1 ? 0 : cursor_number(&runs->cursor, (runs->width + 7) / 8);
        runs->bit = 0;
    }
    if (runs->cursor.is_damaged) return 0;
    runs->left--;
    return runs->packed.size ? take_bits(runs) : runs->value;
}

static void fill_from_runs(Runs *runs, uint32_t *to, int count) {
    for (int i = 0; i < count;) {
        uint32_t first = to[i++] = (uint32_t)next_in_runs(runs);
        int more = runs->width ? (int)min_i64((int64_t)runs->left, count - i) : 0;
        Runs own = *runs; // which the stores cannot alias
        int end = i + more;
        for (; own.packed.size && i < end; i++)
            to[i] = (uint32_t)take_bits(&own);
        for (; i < end; i++)
            to[i] = first;
        runs->bit = own.bit;
        runs->left -= (uint64_t)more;
    }
}

static bool unpack(Arena *arena, int64_t codec, Bytes packed, int64_t size, Cursor *content,
                   Error *error) {
    static const char *const lacking[] = {[3] = "lzo", "brotli", "lz4", [7] = "lz4"};
    *content = (Cursor){packed};
    if (codec == UNCOMPRESSED || !packed.size) return true;
    if (codec == GZIP) return gzip_inflate(arena, packed, "a page", &content->rest, error);
    if (codec != SNAPPY && codec != ZSTD) {
        fail(error, ERROR_DATA, "it is compressed with %s, which kiln does not read",
             codec > 0 && codec < COUNT_OF(lacking) ? lacking[codec] : "an unknown method");
        return error_hint(error, "write it with compression=\"zstd\" or \"snappy\"");
    }
    size_t room = (size_t)size;
    if (size < 0 || size > INT32_MAX) return fail_damaged(error);
    if (room > most_inflated(packed.size)) return fail_unpacking(most_inflated(packed.size), error);
    char *data = content_alloc(arena, room, error);
    if (!data) return false;
    *content = (Cursor){{(const uint8_t *)data, room}};
    if (codec == ZSTD)
        room = ZSTD_decompress(data, room, packed.data, packed.size);
    else if (snappy_uncompress((const char *)packed.data, packed.size, data, &room) != SNAPPY_OK)
        return fail_damaged(error);
    return room == (size_t)size || fail_damaged(error);
}

// Of any type but BYTE_ARRAY, whose values begin with their own.
static uint64_t plain_size(const ParquetColumn *column) {
    switch (column->type) {
    case PARQUET_INT32:
    case PARQUET_FLOAT: return 4;
    case PARQUET_INT96: return 12;
    case PARQUET_FIXED_LEN_BYTE_ARRAY: return (uint32_t)max_i64(column->type_length, 1);
    default: return 8;
    }
}

static Bytes take_plain(const ParquetColumn *column, Cursor *cursor) {
    bool has_size = column->type == PARQUET_BYTE_ARRAY;
    return cursor_take(cursor, has_size ? cursor_number(cursor, 4) : plain_size(column));
}

static bool read_dictionary(ParquetColumn *column, Thrift header, Bytes body, Error *error) {
    ColumnState *state = &column->state;
    Cursor values;
    if (!unpack(state->chunk, state->codec, body, thrift_field(header, SIZE).number, &values,
                error))
        return false;
    int64_t count = thrift_field(thrift_field(header, OF_DICTIONARY), PAGE_COUNT).number;
    if (count < 0 || count > min_i64((int64_t)values.rest.size, INT32_MAX))
        return fail_damaged(error);
    state->dictionary.items = content_alloc(state->chunk, (uint64_t)count * sizeof(Bytes), error);
    if (!state->dictionary.items) return false;
    while (state->dictionary.count < count && !values.is_damaged)
        state->dictionary.items[state->dictionary.count++] = take_plain(column, &values);
    return !values.is_damaged || fail_damaged(error);
}

// A negative `size` says that the levels begin with their own.
static Runs take_levels(Cursor *cursor, int most, int64_t size) {
    uint64_t length = size >= 0 ? (uint64_t)size : most ? cursor_number(cursor, 4) : 0;
    return (Runs){{cursor_take(cursor, length)}, most ? 32 - __builtin_clz((unsigned)most) : 0};
}

static bool start_values(ParquetColumn *column, int64_t encoding, Error *error) {
    ColumnState *state = &column->state;
    Cursor *values = &state->values;
    bool is_indexed = encoding == PLAIN_DICTIONARY || encoding == RLE_DICTIONARY;
    if (values->is_damaged) return fail_damaged(error);
    state->has_runs = is_indexed || column->type == PARQUET_BOOLEAN;
    if (is_indexed) {
        int width = values->rest.size ? (int)cursor_number(values, 1) : 0;
        state->indices = (Runs){*values, width};
        return width <= 32 || fail_damaged(error);
    }
    if (encoding == PLAIN || (encoding == RLE && column->type == PARQUET_BOOLEAN)) {
        state->indices = encoding == RLE
                             ? take_levels(values, 1, -1)
                             : (Runs){.width = 1, 8 * values->rest.size, 0, values->rest};
        return true;
    }
    if (encoding < DELTA_BINARY_PACKED || encoding > BYTE_STREAM_SPLIT || state->has_runs) {
        fail(error, ERROR_DATA, "it has an encoding (%lld) that kiln does not read",
             (long long)encoding);
        return error_hint(error, "write it with pyarrow's usual settings");
    }
    *values = plain_values(state->page, encoding, *values, state->left_in_page,
                           column->type == PARQUET_BYTE_ARRAY ? 0 : plain_size(column));
    return !values->is_damaged || fail_damaged(error);
}

// The first version packs the levels with the values, and the second leaves them outside.
static bool read_data(ParquetColumn *column, Thrift header, Bytes body, Error *error) {
    ColumnState *state = &column->state;
    bool is_second = thrift_field(header, PAGE_TYPE).number == DATA_PAGE_V2;
    Thrift page = thrift_field(header, is_second ? OF_DATA_V2 : OF_DATA);
    int64_t size = thrift_field(header, SIZE).number;
    Cursor rest = {body};
    if (!is_second && !unpack(state->page, state->codec, body, size, &rest, error)) return false;
    state->repetitions =
        take_levels(&rest, column->most_repetition,
                    is_second ? thrift_field(page, V2_REPETITION_BYTES).number : -1);
    state->definitions =
        take_levels(&rest, column->most_definition,
                    is_second ? thrift_field(page, V2_DEFINITION_BYTES).number : -1);
    state->values = rest;
    state->left_in_page = thrift_field(page, PAGE_COUNT).number;
    if (state->left_in_page < 0) return fail_damaged(error);
    Thrift is_packed = thrift_field(page, V2_IS_PACKED);
    if (is_second && (!is_packed.id || is_packed.number) && !rest.is_damaged && size >= 0 &&
        !unpack(state->page, state->codec, rest.rest, size - (int64_t)(body.size - rest.rest.size),
                &state->values, error))
        return false;
    return start_values(column, thrift_field(page, is_second ? V2_ENCODING : ENCODING).number,
                        error);
}

static bool read_page(ParquetColumn *column, Error *error) {
    ColumnState *state = &column->state;
    arena_free(state->page);
    state->page = arena_new();
    Thrift header = thrift_read_struct(state->page, &state->pages, error),
           crc = thrift_field(header, CRC);
    Bytes body = cursor_take(&state->pages, (uint64_t)thrift_field(header, PACKED_SIZE).number);
    if (state->pages.is_damaged ||
        (crc.id && (uint32_t)crc.number != crc32_z(0, body.data, body.size)))
        return fail_damaged(error);
    int64_t type = thrift_field(header, PAGE_TYPE).number;
    if (type == DICTIONARY_PAGE && state->dictionary.items) return fail_damaged(error);
    if (type == DICTIONARY_PAGE) read_dictionary(column, header, body, error);
    if (type == DATA_PAGE || type == DATA_PAGE_V2) read_data(column, header, body, error);
    file_release(body);
    return !failed(error);
}

static bool advance(ParquetColumn *column, Error *error) {
    ColumnState *state = &column->state;
    column->definition = column->repetition = -1;
    if (state->left_in_chunk <= 0 || failed(error)) return !failed(error);
    while (state->left_in_page <= 0)
        if (!read_page(column, error)) return false;
    state->left_in_chunk--;
    state->left_in_page--;
    int repetition = (int)next_in_runs(&state->repetitions);
    int definition = (int)next_in_runs(&state->definitions);
    if (state->repetitions.cursor.is_damaged || state->definitions.cursor.is_damaged ||
        definition > column->most_definition)
        return fail_damaged(error);
    column->repetition = repetition;
    column->definition = definition;
    return true;
}

void column_close(ParquetColumn *column) {
    arena_free(column->state.chunk);
    arena_free(column->state.page);
    column->state = (ColumnState){0};
}

static void open_chunk(ParquetColumn *column, Bytes file, Thrift chunk) {
    Thrift metadata = thrift_field(chunk, CHUNK_METADATA);
    int64_t start = thrift_field(metadata, DICTIONARY_OFFSET).number;
    if (start <= 0) start = thrift_field(metadata, DATA_OFFSET).number;
    column_close(column);
    column->state =
        (ColumnState){arena_new(), .pages = {file}, thrift_field(metadata, CODEC).number,
                      thrift_field(metadata, VALUE_COUNT).number};
    cursor_take(&column->state.pages, (uint64_t)start);
}

bool column_start(ParquetColumn *column, Bytes file, Thrift chunk, Error *error) {
    open_chunk(column, file, chunk);
    return advance(column, error);
}

static bool take_present(ParquetColumn *column, Bytes *values, int count) {
    static const uint8_t truths[] = {0, 1};
    ColumnState *state = &column->state;
    if (!state->has_runs && column->type != PARQUET_BYTE_ARRAY) {
        size_t size = plain_size(column);
        const uint8_t *data = cursor_take(&state->values, size * (size_t)count).data;
        for (int i = 0; i < count && !state->values.is_damaged; i++)
            values[i] = (Bytes){data + size * (size_t)i, size};
    } else if (!state->has_runs) {
        for (int i = 0; i < count; i++)
            values[i] = take_plain(column, &state->values);
    } else {
        uint32_t indices[PARQUET_BATCH];
        bool is_bool = column->type == PARQUET_BOOLEAN;
        fill_from_runs(&state->indices, indices, count);
        for (int i = 0; i < count; i++) {
            if (indices[i] >= (uint32_t)(is_bool ? 2 : state->dictionary.count)) return false;
            values[i] =
                is_bool ? (Bytes){truths + indices[i], 1} : state->dictionary.items[indices[i]];
        }
    }
    return !(state->has_runs ? state->indices.cursor : state->values).is_damaged;
}

static bool take_batch(ParquetColumn *column, Bytes *values, int count) {
    uint32_t levels[PARQUET_BATCH], full = (uint32_t)column->most_definition;
    int present = 0;
    Runs *runs = &column->state.definitions;
    // Most columns have no null, and say so in one run.
    if (!full || (!runs->packed.size && runs->value == full && runs->left >= (uint64_t)count)) {
        runs->left -= full ? (uint64_t)count : 0;
        return take_present(column, values, count);
    }
    fill_from_runs(runs, levels, count);
    for (int i = 0; i < count; i++)
        present += levels[i] == full;
    if (column->state.definitions.cursor.is_damaged || !take_present(column, values, present))
        return false;
    for (int i = count - 1; i >= present; i--)
        values[i] = levels[i] == full ? values[--present] : (Bytes){0};
    return true;
}

bool column_read_all(ParquetColumn *column, Bytes file, Thrift chunk, int64_t rows,
                     ParquetSink *sink, void *context, Error *error) {
    ColumnState *state = &column->state;
    Bytes values[PARQUET_BATCH];
    open_chunk(column, file, chunk);
    if (state->left_in_chunk != rows) fail(error, ERROR_DATA, "it has not one value for each row");
    while (rows > 0 && !failed(error)) {
        int count = (int)min_i64(min_i64(state->left_in_page, rows), PARQUET_BATCH);
        if (count <= 0) {
            read_page(column, error);
        } else if (take_batch(column, values, count) || fail_damaged(error)) {
            sink(context, values, count);
            state->left_in_page -= count;
            rows -= count;
        }
    }
    column_close(column);
    return !failed(error);
}

static json_t *to_json(int64_t type, Bytes bytes, Error *error) {
    static const DType numbers[] = {[PARQUET_INT32] = DTYPE_I32,
                                    [PARQUET_INT64] = DTYPE_I64,
                                    [PARQUET_FLOAT] = DTYPE_F32,
                                    [PARQUET_DOUBLE] = DTYPE_F64};
    if (type == PARQUET_INT32 || type == PARQUET_INT64 || type == PARQUET_FLOAT ||
        type == PARQUET_DOUBLE) {
        double value = array_get((Array){numbers[type], .data = (void *)bytes.data}, 0);
        int64_t whole;
        dtype_convert(&whole, DTYPE_I64, bytes.data, numbers[type], 1);
        return type <= PARQUET_INT64 ? json_integer(whole) : json_from_number(value);
    }
    size_t valid = utf8_valid_length(bytes);
    if (valid == bytes.size) return json_stringn_nocheck((const char *)bytes.data, bytes.size);
    fail(error, ERROR_DATA, "byte %zu of a value is not UTF-8", valid + 1);
    return json_null();
}

static json_t *take_value(ParquetColumn *column, Error *error) {
    ColumnState *state = &column->state;
    if (!state->has_runs) {
        Bytes value = take_plain(column, &state->values);
        if (!state->values.is_damaged) return to_json(column->type, value, error);
    } else {
        uint64_t index = next_in_runs(&state->indices);
        bool is_whole = !state->indices.cursor.is_damaged;
        if (is_whole && column->type == PARQUET_BOOLEAN) return json_boolean(index);
        if (is_whole && index < (uint64_t)state->dictionary.count)
            return to_json(column->type, state->dictionary.items[index], error);
    }
    fail_damaged(error);
    return json_null();
}

json_t *column_take(ParquetColumn *column, Error *error) {
    if (column->definition < 0) fail(error, ERROR_DATA, "it has too few values");
    bool is_present = column->definition == column->most_definition;
    json_t *value = is_present ? take_value(column, error) : json_null();
    advance(column, error);
    return value;
}
