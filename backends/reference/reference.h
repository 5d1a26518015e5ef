// The back end that runs each op's plain, slow kernel. The others are tested against it.
#pragma once

#include "core/compile/device.h"

extern const Backend reference_backend;
