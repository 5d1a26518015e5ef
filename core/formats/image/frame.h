// Brings a picture of any size to a fixed one, by torchvision's resizes and crops. The steps only
// move a *frame* over the picture, which is then resampled once, with Pillow's antialiasing
// filters.
#pragma once

#include "core/formats/image/image.h"
#include "core/formats/json.h"

typedef enum {
    FRAME_RESIZE, // to the size
    FRAME_COVER,  // the least resize that keeps the proportions and covers the size
    FRAME_CENTER_CROP,
    FRAME_RANDOM_CROP,
    FRAME_RANDOM_RESIZED_CROP,
} FrameStepType;

typedef enum { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT } PadMode;

// Pairs are {height, width}. A crop that is larger than the picture pads it.
typedef struct {
    FrameStepType type;
    int size[2];
    bool bicubic;
    int padding[2]; // of a random crop, as is the next
    PadMode pad_mode;
    double scale[2], ratio[2]; // of a random resized crop
} FrameStep;

enum { MOST_FRAME_STEPS = 8 };

typedef struct {
    int count;
    FrameStep steps[MOST_FRAME_STEPS];
} Framing;

// For steps that are not random. The first gives a new reference.
json_t *framing_to_json(const Framing *framing);
bool framing_from_json(const json_t *json, Framing *framing);

// Along one axis, the result's pixel i covers the picture from start + i * step, for `step`. What
// lies outside [low, high) is padding.
typedef struct {
    double start, step, low, high;
    int size;
    // If a resize took in padding: the ends of all that it resized, across which its filter
    // reaches.
    bool blends_padding;
    double canvas[2];
} FrameAxis;

typedef struct {
    FrameAxis axes[2];
    int source[2]; // the picture's size
    bool bicubic;
    PadMode pad_mode;
} Frame;

// Random steps draw from `key`.
Frame frame_place(const Framing *framing, int height, int width, uint64_t key);
// The frame that takes another's result back to where it lay in its picture.
Frame frame_invert(const Frame *frame);
// Whether some of the result lies outside the picture.
bool frame_is_padded(const Frame *frame);
// The share of each side of the picture that the frame's pixels need, at most 1.
double frame_detail(const Frame *frame);

// `image` is the picture, or a smaller copy of it. The result is [channels, height, width], or
// else, if `interleaved`, as an Image's pixels.
void frame_render(Arena *scratch, const Frame *frame, Image image, bool interleaved, uint8_t *to);
// For a mask whose four channels are an int32: the nearest one, or `fill` in constant padding.
void frame_render_labels(Arena *scratch, const Frame *frame, Image mask, int32_t fill, int32_t *to);

// Where a coordinate outside [0, size) reads from; -1 for the constant.
static inline int64_t pad_index(PadMode mode, int64_t index, int64_t size) {
    if (index >= 0 && index < size) return index;
    if (mode == PAD_CONSTANT) return -1;
    if (mode == PAD_EDGE || size == 1) return index < 0 ? 0 : size - 1;
    int64_t period = 2 * (size - 1), phase = (index % period + period) % period;
    return phase < size ? phase : period - phase;
}
