// Which tokenizer a config means: its own, else that of load_checkpoint_path, else the one that its
// data was prepared with. One that is learned from the data is kept in a cache.
#pragma once

#include "core/data/dataset.h"
#include "core/train/settings/settings.h"

// Unless `may_download`, a published tokenizer comes from the cache alone.
TokenizerSource tokenizer_source(Arena *arena, const Registry *registry, const Config *config,
                                 bool may_download);
// Downloads what that will need. `published` is the pinned name of a model, or NULL.
bool tokenizer_fetch(const Settings *settings, const char *published, Error *error);
// The tokenizer with the config's `chat_format`, if it has one.
const Tokenizer *tokenizer_with_format(Arena *arena, const Settings *settings,
                                       const Tokenizer *tokenizer, Error *error);
