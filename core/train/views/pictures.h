// Graph code that makes tensors fit to look at: float32 [N, 1 or 3, H, W], from 0 to 255.
#pragma once

#include "core/data/signature.h"
#include "core/graph/ops.h"

// Whether a field is a picture, or a mask with a class for each pixel.
bool field_is_pictorial(const SampleField *field);
// A batch of such a field's raw values. A mask is shown in its classes' colours, and a picture
// that is neither grey nor RGB by its first channel.
Tensor picture_of(const SampleField *field, Tensor raw);
// [N * count, ...]: each sample's pictures, one after another. Those of another size than the
// first are resized.
Tensor pictures_interleave(Tensor *pictures, int count);
// Lays out such groups in rows that suit a screen.
Image pictures_sheet(Arena *arena, Array pictures, int group);
