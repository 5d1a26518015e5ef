// Cuts text into words by regular expressions, on PCRE2. Each pattern cuts the words of the one
// before into its matches and what lies between them.
#pragma once

#include "core/base/file.h"

#define GPT2_PATTERN \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

typedef LIST(struct pcre2_real_code_8 *) Splitter;

// Failures are ERROR_DATA.
bool splitter_add(Arena *arena, Splitter *splitter, const char *pattern, Error *error);

// One thread's use of a splitter.
typedef struct {
    Splitter splitter;
    struct pcre2_real_match_data_8 *match;
    bool (*visit)(void *context, Bytes word, Error *error);
    void *context;
} WordWalk;

// Give it all but `match`.
WordWalk word_walk_new(Arena *arena, WordWalk walk);
// The text must be UTF-8.
bool word_walk(const WordWalk *walk, Bytes text, Error *error);
