// kiln check --lr-range.
#pragma once

#include "cli/command.h"
#include "core/train/lr_range.h"

// The bounds and the steps, from the options.
bool check_lr_options(const Invocation *call, RangeTest *test, Error *error);
// Runs the test, and prints its curve and what follows from it.
bool check_lr(const Invocation *call, const Setup *setup, RangeTest *test, Error *error);
