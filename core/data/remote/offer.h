// What a server says to each request, with no socket and no thread: bytes in, bytes out.
//
//     Answer *answer = offer_answer(offer, arena, request);
//     answer_fill(answer, 0, answer->rows.count, &failure); // or in parts, on any threads
//     Bytes reply = answer_reply(answer, &failure);
#pragma once

#include "core/data/remote/message.h"

typedef struct {
    const Dataset *dataset;
    Bytes description;
    // Covers the description, and all of each split that is stored as arrays of up to 64 MiB. Of
    // others it covers a spread of samples, as training draws them; a change to a few can pass.
    Identity identity;
} Offer;

// Refuses, with ERROR_CONFIG, the datasets that have no samples of their own to serve. It needs
// only the config, so that nothing is started or downloaded for them.
bool offer_check_config(const Instance *dataset, DataNeeds needs, Error *error);
// Borrows the dataset.
const Offer *offer_make(Arena *arena, const Dataset *dataset, Error *error);

typedef struct {
    const Offer *offer;
    Arena *arena;
    const Split *split;
    SampleRows rows; // that are yet to be read into the reply; there may be none
    Bytes reply;
} Answer;

// Takes any bytes. The reply to a request that is not sound says what is wrong with it.
Answer *offer_answer(const Offer *offer, Arena *arena, Bytes request);
bool answer_fill(const Answer *answer, int64_t first, int64_t count, Error *failure);
// The samples, unless there was a failure.
Bytes answer_reply(const Answer *answer, const Error *failure);
