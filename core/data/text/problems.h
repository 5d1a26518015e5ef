// Conversations as problems for a model to answer: prompts, and what a reward may need to judge an
// answer. They are kept in memory.
#pragma once

#include "core/data/dataset.h"
#include "core/formats/sha256.h"

typedef struct {
    TokenList prompt;   // up to the start of the assistant's last turn
    const char *text;   // of the user's last message
    const char *answer; // the data's own; NULL if it has none
    const char *record; // as JSON
    const char *place;  // "train.jsonl, line 7"
} Problem;

typedef LIST(Problem) ProblemList;

struct Problems {
    ProblemList splits[SPLIT_COUNT];
    int64_t longest; // prompt
    int64_t bytes;
};

// Sets the problems and the signature of a dataset of conversations. Each prompt leaves room in
// `max_length` for the answer that the task needs.
bool problems_open(Dataset *dataset, Error *error);
// Of the training and validation splits.
void problems_hash(const Problems *problems, Sha256 *hash);
