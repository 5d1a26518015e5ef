// Compiles and runs the patterns.
#include "core/text/splitter.h"

#include "core/base/utf8.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define SPACES "\\t-\\r\\x{85}\\p{Z}"

// The definitions are written for Oniguruma. Its ^ and $ hold at each line, and its \s lacks
// PCRE2's U+180E.
static const char *spell_out_spaces(Arena *arena, const char *pattern) {
    Text text = {.arena = arena};
    bool in_class = false;
    for (const char *at = pattern; *at;) {
        size_t length = at[0] == '\\' && at[1] ? 2 : 1;
        if (str_starts_with(at, "\\s"))
            text_append(&text, in_class ? SPACES : "[" SPACES "]");
        else if (str_starts_with(at, "\\S") && !in_class)
            text_append(&text, "[^" SPACES "]");
        else
            text_append_n(&text, at, length);
        in_class = *at == '[' || (in_class && *at != ']');
        at += length;
    }
    return text_string(&text);
}

// X{1,3}+ is possessive to PCRE2 and tiktoken, and (X{1,3})+ to Oniguruma.
static bool repeats_a_count(const char *pattern) {
    for (const char *at = pattern; *at; at += at[0] == '\\' && at[1] ? 2 : 1) {
        size_t length = *at == '{' ? strspn(at + 1, "0123456789,") : 0;
        if (length && str_starts_with(at + 1 + length, "}+")) return true;
    }
    return false;
}

static void free_code(void *code) {
    pcre2_code_free(code);
}

bool splitter_add(Arena *arena, Splitter *splitter, const char *pattern, Error *error) {
    if (repeats_a_count(pattern))
        return fail(error, ERROR_DATA,
                    "the pattern has a + after a count in braces, which tokenizers and tiktoken "
                    "read differently; leave it out");
    int problem;
    size_t offset;
    pcre2_code *code = pcre2_compile(
        (PCRE2_SPTR)spell_out_spaces(arena, pattern), PCRE2_ZERO_TERMINATED,
        PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &problem, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(problem, message, sizeof message);
        return fail(error, ERROR_DATA, "the pattern is no regular expression: %s", message);
    }
    arena_defer(arena, free_code, code);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    PUSH(arena, splitter, code);
    return true;
}

static void free_match(void *match) {
    pcre2_match_data_free(match);
}

WordWalk word_walk_new(Arena *arena, WordWalk walk) {
    walk.match = pcre2_match_data_create(1, NULL);
    arena_defer(arena, free_match, walk.match);
    return walk;
}

static bool walk_from(const WordWalk *walk, int stage, Bytes text, Error *error) {
    if (!text.size) return true;
    if (stage == walk->splitter.count) return walk->visit(walk->context, text, error);
    const size_t *found = pcre2_get_ovector_pointer(walk->match);
    size_t at = 0;
    while (at < text.size) {
        int status = pcre2_match(walk->splitter.items[stage], text.data, text.size, at,
                                 PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, walk->match, NULL);
        if (status == PCRE2_ERROR_NOMATCH) break;
        if (status < 0 || found[0] < at || found[1] <= found[0])
            return fail(error, ERROR_DATA, "the tokenizer's pattern gives up on this text");
        Bytes gap = {text.data + at, found[0] - at};
        Bytes word = {text.data + found[0], found[1] - found[0]};
        at = found[1];
        if (!walk_from(walk, stage + 1, gap, error) || !walk_from(walk, stage + 1, word, error))
            return false;
    }
    return walk_from(walk, stage + 1, bytes_from(text, at), error);
}

bool word_walk(const WordWalk *walk, Bytes text, Error *error) {
    return walk_from(walk, 0, text, error);
}
