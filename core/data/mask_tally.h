// What a dataset's masks hold, taken together: how many classes, and what 255 means.
#pragma once

#include "core/data/masks.h"

typedef struct MaskTally MaskTally;

// Unless it `wants_all`, it is content once a mask shows a third class.
MaskTally *mask_tally_new(Arena *arena, bool wants_all);
// Whether it needs no more masks. The checks below then pass.
bool mask_tally_is_content(const MaskTally *tally);
// Any thread may add a mask.
void mask_tally_add(MaskTally *tally, const char *path, ImageInfo info, Image mask);

// Whether they hold 0, void and nothing else. The white of a 1-bit file fits with that.
bool mask_is_black_and_white(const MaskTally *tally);
// Fails if they leave nothing to tell apart. With `void_is_class`, void counts as one.
bool mask_check_variety(const MaskTally *tally, bool void_is_class, Error *error);
// How many classes they have. Fails if the labels look like shades.
bool mask_count_classes(const MaskTally *tally, int64_t *count, Error *error);
// For masks in which 255 was only guessed to be void: fails if it looks like an object.
bool mask_check_void(const MaskTally *tally, Error *error);
