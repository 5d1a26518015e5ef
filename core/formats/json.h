// JSON on jansson, with values that arenas own and errors that name their file.
#pragma once

#include "core/base/array.h"
#include "core/base/file.h"

#include <jansson.h>

// A parsed value takes about a hundred bytes, however few it has in the text.
enum { JSON_MOST_VALUES = 1 << 23 };
// In bytes, of a line of JSON or a row of Parquet.
enum { LONGEST_RECORD = 1 << 28 };

// Fails with ERROR_DATA if the first value in the text holds more, or more than fit the memory.
bool json_check_size(Bytes text, Error *error);

// Releases one reference to `value` when the arena is freed. Returns `value`, which may be NULL.
json_t *json_own(Arena *arena, json_t *value);

// Parses an object or array, which the arena owns. Repeated keys are refused. Failures are
// ERROR_DATA, and give `name` and the line.
json_t *json_parse(Arena *arena, Bytes bytes, const char *name, Error *error);
json_t *json_read_file(Arena *arena, const char *path, Error *error);

// The value on one line, or indented. Keys keep their order, and reals survive a round trip.
char *json_line(Arena *arena, const json_t *value);
char *json_indented(Arena *arena, const json_t *value);
// Writes the indented text and a line end, atomically.
bool json_write_file(const char *path, const json_t *value, Error *error);

// These return new references, as jansson's constructors do, and never NULL.
// JSON has no NaN or infinity: they become null.
json_t *json_from_number(double value);
json_t *json_from_numbers(const double *values, int count);
// Bytes that are not UTF-8, as in some paths, become U+FFFD. NULL becomes null.
json_t *json_from_text(const char *text);
json_t *json_from_strings(StringList strings);
json_t *json_from_shape(Shape shape);

// These return false if `value` is NULL or of another form.
bool json_to_strings(Arena *arena, const json_t *value, StringList *strings);
bool json_to_shape(const json_t *value, Shape *shape);
