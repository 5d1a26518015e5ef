// The component kind that says how a run gets its tokenizer.
#pragma once

#include "core/registry/registry.h"
#include "core/text/corpus.h"
#include "core/text/tokenizer.h"

typedef struct {
    Corpus corpus;
    bool may_download;
} TokenizerInput;

typedef struct {
    Component component;
    bool reads_corpus;
    Tokenizer *(*make)(Arena *arena, const Instance *instance, TokenizerInput input, Error *error);
} TokenizerType;

extern const Kind tokenizer_kind;
extern const void *const builtin_tokenizers[];
