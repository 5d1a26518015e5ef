// What `kiln generate` does with a language model.
#pragma once

#include "cli/command.h"
#include "core/train/trained/trained.h"

// `count` texts for each prompt, or a conversation with the standard input.
bool generate_text(const Invocation *call, const Trained *trained, int64_t count, Error *error);
