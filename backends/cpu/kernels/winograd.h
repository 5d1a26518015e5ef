// 3x3 and 5x5 convolutions of stride 1 by Winograd's method, which needs up to four times fewer
// products.
//
// The response is cut into tiles of 2x2 or 4x4 pixels. Transformed, a tile has 16 or 36 points, and
// at each point the convolution is one matrix product over channels. The points take several
// times the memory of what they came from, so only the smaller side's are ever stored whole: the
// filter's (winograd_tiles.c) or the image's (winograd_channels.c).
#pragma once

#include "backends/cpu/kernel.h"

// What an instruction's `method` points at.
typedef struct {
    Method method;
    const WinogradLoops *loops;
} WinogradMethod;

typedef struct {
    Kernel kernel;
    const WinogradLoops *loops;
    // A transposed convolution is a plain one by the mirrored filter, with its channels swapped.
    bool mirrored, makes_filter;
    int filter, response;    // operands; the image is the first
    int64_t inputs, outputs; // channels of the image and of the response
    int64_t padding[2], grid[2], tiles, points, taps;
    const float *zeros; // a pixel of either
} Winograd;

Winograd winograd_of(const Cpu *cpu, Arena *arena, const Instruction *instruction,
                     const WinogradLoops *loops);

// Each takes some of the channels of one tile to or from `points`. Pixels of the response that lie
// beyond its edge are written to `spare`.
void winograd_from_image(const Winograd *w, const View *views, int64_t tile, Range channels,
                         Points points);
void winograd_from_response(const Winograd *w, const View *views, int64_t tile, Range channels,
                            Points points);
void winograd_to_response(const Winograd *w, const View *views, int64_t tile, Range channels,
                          Points points, float *spare);

enum { FILTER_ROWS = 32 };

// Transforms at most FILTER_ROWS inputs by one panel of outputs into a packed B for each point.
// `spare` has room for winograd_spare_floats.
void winograd_from_filter(const Winograd *w, const View *filter, Range inputs, Range outputs,
                          Points points, float *spare);
int64_t winograd_spare_floats(const Winograd *w);

// An odd number of cache lines, so that the points of a tile fall into different sets.
static inline int64_t plane_of(int64_t floats) {
    return (ceil_div(floats, 16) | 1) * 16;
}

void winograd_adopt_by_tiles(const Winograd *w, Arena *arena, Instruction instruction,
                             Schedule *to);
void winograd_adopt_by_channels(const Winograd *w, Arena *arena, Instruction instruction,
                                Schedule *to);
