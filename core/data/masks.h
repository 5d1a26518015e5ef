// Masks: pictures whose pixels are classes.
#pragma once

#include "core/data/signature.h"
#include "core/graph/ops.h"
#include "core/registry/registry.h"

enum { MASK_VOID = -1, MASK_OUTSIDE = -2 }; // a pixel that has no class; one of padding

// How a mask's file is read.
typedef struct {
    IntList colors;  // 0xRRGGBB for each class; empty if pixels hold numbers
    IntList classes; // the class of each number from 0 up; empty if that is the number itself
    IntList ignored; // the numbers, or colours, of void pixels
} MaskCoding;

// The result has an int32 for each pixel, as four channels. Failures do not name the file.
bool mask_decode(Arena *arena, Bytes bytes, const MaskCoding *coding, Image *mask, Error *error);

// Colours are written as "#804080" or "804080".
bool mask_check_colors(const Instance *instance, const char *field, StringList texts, Error *error);
IntList mask_parse_colors(Arena *arena, StringList texts);
// 0xRRGGBB: from the list if it is long enough, else from the palette of Pascal VOC. Void is black.
int32_t mask_color(IntList colors, int64_t label);
// Colours `count` labels, into three planes.
void mask_paint(IntList colors, const int32_t *labels, int64_t count, uint8_t *to);
// The same in a graph: int32 [N, H, W] -> float32 [N, 3, H, W]. Labels from `classes` on are black.
Tensor mask_picture(IntList colors, int64_t classes, Tensor labels);
