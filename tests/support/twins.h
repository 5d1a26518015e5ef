// Other ranks that exist only in this one's mind: they say what it says, and hold what it holds.
#pragma once

#include "core/base/transport.h"

// Makes the test's process the first of `count` ranks, until it sets `own`.
Transport *join_twins(int count);
