// Random numbers from SplitMix64's finaliser.
#include "core/base/random.h"

#include <math.h>

static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

uint64_t random_derive(uint64_t key, uint64_t salt) {
    const uint64_t golden = 0x9e3779b97f4a7c15;
    return mix(mix(key + golden) + (salt + 1) * golden);
}

double random_uniform(uint64_t key, uint64_t index) {
    return (double)(random_derive(key, index) >> 11) * 0x1p-53;
}

// Box-Muller, from the two halves of one draw.
float random_normal(uint64_t key, uint64_t index) {
    uint64_t bits = random_derive(key, index);
    float radius = sqrtf(-2 * logf(((float)(uint32_t)(bits >> 32) + 0.5F) * 0x1p-32F));
    return radius * cosf((float)(uint32_t)bits * (float)(2 * M_PI * 0x1p-32));
}

// A Feistel network permutes the next power of four; values past `count` go through it again.
int64_t random_permute(uint64_t key, int64_t index, int64_t count) {
    int half = 3; // narrower halves give visibly uneven permutations
    while (half < 31 && (INT64_C(1) << 2 * half) < count)
        half++;
    uint64_t mask = (UINT64_C(1) << half) - 1, value = (uint64_t)index;
    do {
        uint64_t left = value >> half, right = value & mask;
        for (uint64_t round = 0; round < 8; round++) {
            uint64_t next = (left + random_derive(key, right << 3 | round)) & mask;
            left = right;
            right = next;
        }
        value = left << half | right;
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}
