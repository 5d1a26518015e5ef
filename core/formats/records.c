// Cuts JSON into records, or hands the file to the Parquet reader.
#include "core/formats/records.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"
#include "core/formats/parquet/parquet.h"
#include "core/formats/stream.h"

#include <fnmatch.h>

struct Records {
    const char *path;
    Parquet *parquet; // or else
    FileStream *stream;
    bool is_array, has_ended, can_go_on;
    int64_t position;
    json_t *latest;
};

bool records_detect(const char *path) {
    Arena *arena = arena_new();
    Bytes file;
    bool is_parquet = file_map(arena, path, &file, &(Error){0}) && parquet_detect(file);
    arena_free(arena);
    return is_parquet || fnmatch("*.@(json|jsonl|ndjson|parquet)?(.gz|.zst|.zstd)", path,
                                 FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

static void release(void *records) {
    json_decref(((Records *)records)->latest);
}

// Skips white space, but for the ends of JSON Lines. Sets `*next` to the byte after it, or to -1.
static bool peek_sign(Records *records, int *next, Error *error) {
    for (Bytes rest; stream_peek(records->stream, 1, &rest, error);) {
        *next = rest.size ? rest.data[0] : -1;
        if (*next != ' ' && *next != '\t' && *next != '\r' && *next != '\n') return true;
        records->position += *next == '\n' && !records->is_array;
        stream_skip(records->stream, 1);
    }
    return false;
}

static bool start_json(Arena *arena, Records *records, Error *error) {
    Bytes start;
    int sign;
    records->stream = stream_open(arena, records->path, error);
    if (!records->stream || !stream_peek(records->stream, 3, &start, error)) return false;
    if (bytes_start_with(start, "\xff\xfe", 2) || bytes_start_with(start, "\xfe\xff", 2)) {
        fail(error, ERROR_DATA, "%s is UTF-16", records->path);
        return error_hint(error, "save it as UTF-8");
    }
    if (bytes_start_with(start, "\xef\xbb\xbf", 3)) stream_skip(records->stream, 3);
    if (!peek_sign(records, &sign, error)) return false;
    records->is_array = sign == '[';
    if (records->is_array) records->position = 0;
    return true;
}

Records *records_open(Arena *arena, const char *path, StringList wanted, Error *error) {
    Records *records = NEW(arena, Records);
    records->path = path;
    arena_defer(arena, release, records);
    Bytes file;
    if (!file_map(arena, path, &file, error)) return NULL;
    if (!parquet_detect(file)) return start_json(arena, records, error) ? records : NULL;
    records->parquet = parquet_open(arena, file, wanted, error);
    if (!records->parquet) error_context(error, "%s", path);
    return records->parquet ? records : NULL;
}

// Integers stay integers, unless the record has one that is too large for that.
static json_t *parse(const Records *records, Bytes text, json_error_t *problem) {
    size_t flags =
        JSON_ALLOW_NUL | JSON_DECODE_ANY | (records->is_array ? JSON_DISABLE_EOF_CHECK : 0);
    json_t *value = json_loadb((const char *)text.data, text.size, flags, problem);
    if (value || json_error_code(problem) != json_error_numeric_overflow) return value;
    return json_loadb((const char *)text.data, text.size, flags | JSON_DECODE_INT_AS_REAL, problem);
}

static void refuse(const Records *records, Bytes text, const json_error_t *problem, Error *error) {
    size_t valid = utf8_valid_length(text);
    if (json_error_code(problem) == json_error_invalid_utf8 && valid < text.size)
        fail(error, ERROR_DATA, "byte %zu is not UTF-8", valid + 1);
    else
        fail(error, ERROR_DATA, "bad JSON: %s", problem->text);
    if (!records->is_array) error_hint(error, "each line must be one JSON object, in UTF-8");
}

// Tries with more and more of the file, until the record is whole.
static json_t *read_value(Records *records, Error *error) {
    Bytes text;
    for (size_t wanted = 1 << 16; stream_peek(records->stream, wanted, &text, error); wanted *= 2) {
        bool is_all = text.size < wanted;
        const uint8_t *end = records->is_array ? NULL : memchr(text.data, '\n', text.size);
        if (end) text.size = (size_t)(end - text.data);
        if (!json_check_size(text, error)) break;
        json_error_t problem = {0};
        json_t *value = end || is_all || records->is_array ? parse(records, text, &problem) : NULL;
        if (value) stream_skip(records->stream, end ? text.size + 1 : (size_t)problem.position);
        if (value) return value;
        if (end || is_all || (records->is_array && (size_t)problem.position + 16 < text.size)) {
            refuse(records, text, &problem, error);
            records->can_go_on = !records->is_array;
            if (records->can_go_on) stream_skip(records->stream, text.size + (end != NULL));
        } else if (wanted >= LONGEST_RECORD) {
            fail(error, ERROR_DATA, "the record is longer than %s",
                 bytes_text(LONGEST_RECORD).text);
        }
        if (failed(error)) break;
    }
    return NULL;
}

// Takes the `[` or `,` before a record, or the `]` after the last.
static bool enter_item(Records *records, int *sign, Error *error) {
    if (*sign == (records->position ? ',' : '[')) {
        stream_skip(records->stream, 1);
        if (!peek_sign(records, sign, error) || *sign != ']') return !failed(error);
    }
    if (*sign == ']') {
        stream_skip(records->stream, 1);
        records->has_ended = peek_sign(records, sign, error) && *sign < 0;
    }
    return records->has_ended ||
           fail(error, ERROR_DATA, "bad JSON: the file is not one whole array");
}

static json_t *next_json(Records *records, Error *error) {
    int sign;
    if (records->has_ended || !peek_sign(records, &sign, error)) return NULL;
    bool has_more =
        records->is_array ? enter_item(records, &sign, error) && !records->has_ended : sign >= 0;
    records->position += has_more;
    return has_more ? read_value(records, error) : NULL;
}

json_t *records_next(Records *records, Error *error) {
    json_decref(records->latest);
    records->position += records->parquet != NULL;
    records->can_go_on = false;
    records->latest =
        records->parquet ? parquet_next(records->parquet, error) : next_json(records, error);
    if (records->latest && !json_is_object(records->latest)) {
        fail(error, ERROR_DATA, "the record is no JSON object");
        records->can_go_on = true;
    }
    if (!failed(error)) return records->latest;
    if (!str_starts_with(error->message, records->path)) records_blame(records, error);
    return NULL;
}

bool records_can_go_on(const Records *records) {
    return records->can_go_on;
}

int64_t records_position(const Records *records) {
    return records->position;
}

const char *records_unit(const Records *records) {
    return records->parquet || records->is_array ? "row" : "line";
}

bool records_blame(const Records *records, Error *error) {
    return error_context(error, "%s, %s %lld", records->path, records_unit(records),
                         (long long)records->position);
}

json_t *record_find(const json_t *record, const char *const *keys) {
    for (; *keys; keys++) {
        json_t *value = json_object_get(record, *keys);
        if (value && !json_is_null(value)) return value;
    }
    return NULL;
}

bool records_fail_missing(json_t *record, const char *key, Error *error) {
    if (json_is_null(json_object_get(record, key)))
        return fail(error, ERROR_DATA, "the record's `%s` is null", key);
    Arena *arena = arena_new();
    StringList keys = {0};
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at))
        PUSH(arena, &keys, json_object_iter_key(at));
    fail(error, ERROR_DATA, "the record has no `%s`, only %s", key,
         keys.count ? str_join(arena, keys, ", ") : "nothing");
    arena_free(arena);
    return false;
}
