// Picks and rewrites names.
#include "core/train/surgery/patterns.h"

#include "core/base/byte_map.h"
#include "core/base/utf8.h"
#include "core/config/value.h"

#include <fnmatch.h>

static const char *without_dot(Arena *arena, const char *text, size_t length) {
    return str_copy_n(arena, text, length - (length && text[length - 1] == '.'));
}

Pattern pattern_parse(Arena *arena, const char *option, const char *text) {
    const char *equals = strchr(text, '=');
    return (Pattern){option, text, without_dot(arena, text, strcspn(text, "=")),
                     equals ? without_dot(arena, equals + 1, strlen(equals + 1)) : NULL};
}

bool pattern_picks(Pattern pattern, const char *name) {
    return !*pattern.glob || str_picks_path(pattern.glob, name);
}

// The names, and the paths above them; shallow ones first.
static StringList all_paths(Arena *arena, StringList names) {
    StringList paths = {0};
    ByteMap seen = {arena};
    size_t *lengths = NEW_ARRAY(arena, size_t, names.count);
    for (bool grew = true; grew;) {
        grew = false;
        for (int i = 0; i < names.count; i++) {
            const char *name = names.items[i];
            if (!name[lengths[i]]) continue;
            lengths[i] += 1 + strcspn(name + lengths[i] + 1, ".");
            grew = true;
            Bytes path = {(const uint8_t *)name, lengths[i]};
            if (byte_map_add(&seen, path, paths.count)->value == paths.count)
                PUSH(arena, &paths, str_copy_n(arena, name, path.size));
        }
    }
    return paths;
}

bool pattern_check(Pattern pattern, StringList names, const char *owner, Error *error) {
    for (int i = 0; i < names.count; i++)
        if (pattern_picks(pattern, names.items[i])) return true;
    fail(error, ERROR_CONFIG, "--%s %s matches no tensor of %s", pattern.option, pattern.text,
         owner);
    Arena *arena = arena_new();
    Pattern deeper = {.glob = str_format(arena, "*.%s", pattern.glob)};
    for (int i = 0; i < names.count; i++)
        if (pattern_picks(deeper, names.items[i]))
            error_hint(error, "did you mean '%s'? That matches %s", deeper.glob, names.items[i]);
    const char *stem = pattern.glob + strspn(pattern.glob, "*.");
    size_t length = strlen(stem);
    while (length && strchr("*.", stem[length - 1]))
        length--;
    hint_nearest(error, str_copy_n(arena, stem, length), all_paths(arena, names));
    arena_free(arena);
    return false;
}

static int count_stars(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += *text == '*';
    return count;
}

bool pattern_check_stars(Pattern pattern, Error *error) {
    return !pattern.replacement || count_stars(pattern.replacement) <= count_stars(pattern.glob) ||
           fail(error, ERROR_CONFIG, "--%s %s has more stars after the = than before it",
                pattern.option, pattern.text);
}

// The longest start of `text` that the glob's part before the next star matches, such that the
// remainder of the glob matches the remainder of the text.
static size_t split(Arena *arena, const char *part, const char *remainder, const char *text) {
    size_t length = strlen(text);
    while (length && (fnmatch(remainder, text + length, 0) != 0 ||
                      fnmatch(part, str_copy_n(arena, text, length), 0) != 0))
        length--;
    return length;
}

// What each star of the glob stands for in a path that it matches.
static StringList captures(Arena *arena, const char *glob, const char *path) {
    StringList found = {0};
    for (const char *star; (star = strchr(glob, '*')); glob = star + 1) {
        path += split(arena, str_copy_n(arena, glob, (size_t)(star - glob)), star, path);
        size_t length = split(arena, "*", star + 1, path);
        PUSH(arena, &found, str_copy_n(arena, path, length));
        path += length;
    }
    return found;
}

const char *pattern_rename(Arena *arena, Pattern pattern, const char *name) {
    if (!pattern.replacement || !pattern_picks(pattern, name)) return name;
    Arena *scratch = arena_new();
    char *path = str_copy(scratch, *pattern.glob ? name : "");
    for (char *dot; fnmatch(pattern.glob, path, 0) != 0 && (dot = strrchr(path, '.'));)
        *dot = '\0';
    StringList parts = captures(scratch, pattern.glob, path);
    Text start = {.arena = scratch};
    int used = 0;
    for (const char *next = pattern.replacement; *next; next++) {
        if (*next == '*' && used < parts.count)
            text_append(&start, parts.items[used++]);
        else
            text_append_n(&start, next, 1);
    }
    const char *rest = name + strlen(path);
    rest += *path && *rest;
    const char *renamed = str_copy(arena, key_join(scratch, text_string(&start), rest));
    arena_free(scratch);
    return renamed;
}
