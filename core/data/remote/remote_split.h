// A split whose samples a data server has.
#pragma once

#include "core/data/remote/link.h"

Split *remote_split_new(Arena *arena, Link *link, const Signature *signature, SplitId id,
                        int64_t count);
