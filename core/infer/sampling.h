// Draws a token from logits, in the order of `transformers`: temperature, then top-k, then top-p.
#pragma once

#include "core/base/common.h"

typedef struct {
    double temperature; // 0 takes the first of the likeliest
    int64_t top_k;      // 0 for all
    double top_p;
} Sampling;

// `uniform` is in [0, 1), and the logits are finite.
int32_t sample_token(const float *logits, int32_t count, Sampling sampling, double uniform);
