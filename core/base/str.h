// Strings: formatting into arenas, a growing text, and spelling hints.
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"

#include <string.h>

typedef LIST(const char *) StringList;

static inline bool str_equal(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

bool str_starts_with(const char *text, const char *prefix);
bool str_ends_with(const char *text, const char *suffix);
// Whether a glob matches a dotted path, or one above it.
bool str_picks_path(const char *pattern, const char *path);
char *str_copy(Arena *arena, const char *text);
char *str_copy_n(Arena *arena, const char *text, size_t length);
char *str_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
char *str_join(Arena *arena, StringList parts, const char *separator);
// The text as one word for a shell.
const char *shell_word(Arena *arena, const char *text);
// -1 if the list lacks it.
int strings_index(StringList list, const char *text);
bool strings_contain(StringList list, const char *text);
// By their bytes.
void strings_sort(StringList list);
uint64_t str_hash(const char *text);

// A short string returned by value, for use inside a call: printf("%s", bytes_text(n).text).
typedef struct {
    char text[96];
} ShortText;

// "512 B", "1.5 MiB", "24.0 GiB".
ShortText bytes_text(int64_t bytes);

// Text under construction: `Text text = {.arena = arena}`. `data` is NULL until the first append.
typedef struct {
    Arena *arena;
    char *data;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *string);
void text_append_n(Text *text, const char *bytes, size_t length);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
// The text so far, never NULL.
const char *text_string(const Text *text);

// Gives `error` the hint "did you mean A or B?" with the known names nearest to `name`. If none is
// near, the hint lists the known names. Returns false.
bool hint_nearest(Error *error, const char *name, StringList known);
