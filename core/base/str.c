// String helpers.
#include "core/base/str.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

bool str_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool str_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && str_equal(text + length - tail, suffix);
}

bool str_picks_path(const char *pattern, const char *path) {
    char start[1024];
    snprintf(start, sizeof start, "%s", path);
    while (fnmatch(pattern, start, 0) != 0) {
        char *dot = strrchr(start, '.');
        if (!dot) return false;
        *dot = '\0';
    }
    return true;
}

char *str_copy(Arena *arena, const char *text) {
    return str_copy_n(arena, text, strlen(text));
}

char *str_copy_n(Arena *arena, const char *text, size_t length) {
    return memcpy(arena_alloc(arena, length + 1), text, length);
}

static void reserve(Text *text, size_t extra) {
    if (text->length + extra < text->capacity) return;
    text->capacity = 2 * text->length + extra + 1;
    char *larger = arena_alloc(text->arena, text->capacity);
    if (text->length) memcpy(larger, text->data, text->length);
    text->data = larger;
}

static void append_formatted(Text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t length = (size_t)max_i64(vsnprintf(NULL, 0, format, again), 0);
    va_end(again);
    reserve(text, length);
    vsnprintf(text->data + text->length, length + 1, format, arguments);
    text->length += length;
}

char *str_format(Arena *arena, const char *format, ...) {
    Text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&text, format, arguments);
    va_end(arguments);
    return text.data;
}

char *str_join(Arena *arena, StringList parts, const char *separator) {
    Text text = {.arena = arena};
    reserve(&text, 0);
    for (int i = 0; i < parts.count; i++)
        text_printf(&text, "%s%s", i ? separator : "", parts.items[i]);
    return text.data;
}

const char *shell_word(Arena *arena, const char *text) {
    bool plain = text[0];
    for (const char *c = text; *c; c++)
        plain &= isalnum((unsigned char)*c) || strchr("/._-+=:,@", *c);
    if (plain) return text;
    Text quoted = {.arena = arena};
    text_append(&quoted, "'");
    for (const char *c = text; *c; c++)
        text_append_n(&quoted, *c == '\'' ? "'\\''" : c, *c == '\'' ? 4 : 1);
    text_append(&quoted, "'");
    return text_string(&quoted);
}

int strings_index(StringList list, const char *text) {
    for (int i = 0; i < list.count; i++)
        if (str_equal(list.items[i], text)) return i;
    return -1;
}

bool strings_contain(StringList list, const char *text) {
    return strings_index(list, text) >= 0;
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(StringList list) {
    if (list.count) qsort(list.items, (size_t)list.count, sizeof *list.items, compare_strings);
}

// FNV-1a. Random streams are named by it, so it is part of what makes a run repeatable.
uint64_t str_hash(const char *text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

ShortText bytes_text(int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    int unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    ShortText result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, value, units[unit]);
    return result;
}

void text_append(Text *text, const char *string) {
    text_append_n(text, string, strlen(string));
}

void text_append_n(Text *text, const char *bytes, size_t length) {
    reserve(text, length);
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_printf(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_formatted(text, format, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}

enum { LONGEST_NAME = 64, MOST_SUGGESTED = 3, MOST_LISTED = 24 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// Insertions, deletions, substitutions and swaps of neighbours, ignoring case.
static int edit_distance(const char *a, const char *b) {
    int rows = (int)strnlen(a, LONGEST_NAME), columns = (int)strnlen(b, LONGEST_NAME);
    int cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {0};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            int64_t best = i + j;
            if (i && j) {
                best = min_i64(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = min_i64(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = min_i64(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (int)best;
        }
    }
    return cost[rows][columns];
}

// A name that is part of the other, as `epochs` is of `num_epochs`, counts as two edits away.
static int name_distance(const char *typed, const char *known) {
    bool part = (strlen(typed) > 2 && strcasestr(known, typed)) ||
                (strlen(known) > 2 && strcasestr(typed, known));
    return (int)min_i64(edit_distance(typed, known), part ? 2 : LONGEST_NAME);
}

bool hint_nearest(Error *error, const char *name, StringList known) {
    Arena *arena = arena_new();
    int best = (int)max_i64(strlen(name) > 2 ? 2 : 1, (int64_t)strlen(name) / 3);
    StringList nearest = {0};
    for (int i = 0; i < known.count; i++) {
        int distance = name_distance(name, known.items[i]);
        if (distance > best) continue;
        if (distance < best) nearest.count = 0;
        best = distance;
        if (nearest.count < MOST_SUGGESTED) PUSH(arena, &nearest, known.items[i]);
    }
    if (nearest.count) {
        error_hint(error, "did you mean %s?", str_join(arena, nearest, " or "));
    } else if (known.count) {
        const char *more = known.count > MOST_LISTED ? ", ..." : "";
        known.count = (int)min_i64(known.count, MOST_LISTED);
        error_hint(error, "choose from %s%s", str_join(arena, known, ", "), more);
    }
    arena_free(arena);
    return false;
}
