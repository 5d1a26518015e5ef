// TFRecord's framing: each record is its size, a checksum of that, its content, and a checksum of
// that.
#pragma once

#include "core/base/file.h"

// What is appended to `out` between the two is the content. The second takes the first's result.
size_t tfrecord_begin(Text *out);
void tfrecord_end(Text *out, size_t start);
