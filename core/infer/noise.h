// The levels of noise in a diffusion, at each of which a sample x0 is alpha x0 + sigma noise.
#pragma once

#include "core/base/arena.h"

typedef enum { NOISE_LINEAR, NOISE_COSINE, NOISE_FLOW } NoiseSchedule;

typedef struct {
    double alpha, sigma;
} NoiseLevel;

// The level -1, which is a clean sample, is there too.
const NoiseLevel *noise_levels(Arena *arena, NoiseSchedule schedule, int count);

// From x, and a guess of x0, the next level is to_x0 x0 + to_x x + to_noise noise.
typedef struct {
    double to_x0, to_x, to_noise;
} Descent;

// DDPM's step adds fresh noise, and DDIM's none.
Descent noise_descent(NoiseLevel now, NoiseLevel next, bool adds_noise);
