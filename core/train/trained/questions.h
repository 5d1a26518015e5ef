// Scores a language model on a file of questions: by the likeliest of several choices, or by the
// number that it works out, as in GSM8K.
#pragma once

#include "core/train/trained/trained.h"

// Takes the first `limit` questions, or all if that is 0. With `chats`, they are put in the model's
// chat format.
bool questions_score(const Trained *trained, const char *path, int64_t limit, bool chats,
                     Evaluation *results, Error *error);
